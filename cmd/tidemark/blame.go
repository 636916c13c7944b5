package main

import (
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/internal/fault"
)

// flagOrCommand matches a flag's name, or a whole command in backquotes. Such a
// command is advice for the user to type, so the flags in it must be left alone.
var flagOrCommand = regexp.MustCompile("`[^`]*`|--[a-z][a-z-]*")

// nameOrigins replaces each flag in a message by the variable or the file's key
// that gave its value, if one did.
func (a *app) nameOrigins(message string) string {
	return flagOrCommand.ReplaceAllStringFunc(message, func(match string) string {
		if setting, ok := a.settings[strings.TrimPrefix(match, "--")]; ok {
			return setting.Origin
		}
		return match
	})
}

// blameSetting points an error that begins with a key's path at the flag that
// overrode that key, or else at the key's line in the file.
func (a *app) blameSetting(err error) error {
	path, problem, _ := strings.Cut(err.Error(), ": ")
	switch {
	case path == "schema":
		return fault.Usage("--schema %s", problem)
	case a.Network != "" && (path == "network" || strings.HasSuffix(path, "].network")):
		return fault.Usage("--network %s", problem)
	case path == "streams[0].name" && a.file.Streams == nil:
		return fault.Usage("--stream %s", problem)
	}
	return fault.Usage("%w", a.file.Locate(err))
}

var unknownCommand = regexp.MustCompile(`^unknown command "(.*)" for "`)

// explainRefusal adds a hint to cobra's refusal of a command line: the
// nearest command if a name was mistyped, and else where the help is.
func explainRefusal(command *cobra.Command, err error) error {
	if found := unknownCommand.FindStringSubmatch(err.Error()); found != nil {
		if strings.ContainsAny(found[1], "@/=") { // likely a URL, which may hold a secret, so do not repeat it
			return fault.Usage("an argument has no flag before it; see `%s --help`", command.CommandPath())
		}
		for distance := range 3 {
			command.SuggestionsMinimumDistance = distance
			if names := command.SuggestionsFor(found[1]); len(names) > 0 {
				meant := command.CommandPath() + " " + names[0]
				return fault.Usage("unknown command %q; did you mean `%s`?", found[1], meant)
			}
		}
	}
	return fault.Usage("%w; see `%s --help`", err, command.CommandPath())
}
