package config

import (
	"fmt"
	"os"
	"strings"
)

// Setting is a flag's value from the environment or the file.
type Setting struct {
	Value string
	// Origin names the place of the value, as an error should.
	Origin string
	// Reread returns the value as the files behind it have it now.
	Reread func() (string, error)
}

// place is where a key stands in the file, and its text before ${NAME} is replaced.
type place struct {
	line int
	text string
}

// FromEnvironment returns a flag's setting in TIDEMARK_<FLAG> or TIDEMARK_<FLAG>_FILE.
func FromEnvironment(flag string) (s Setting, err error) {
	name := "TIDEMARK_" + strings.ToUpper(keyOf(flag))
	s = Setting{Origin: name, Reread: func() (string, error) { return lookupEnv(name) }}
	if os.Getenv(name) == "" {
		s.Origin += "_FILE"
	}
	s.Value, err = lookupEnv(name)
	return s, err
}

// Setting returns the file's setting for a flag. Its value is empty if there is none.
func (f *File) Setting(flag string) (Setting, error) {
	at := f.places[keyOf(flag)]
	return Setting{
		Value:  f.flagValues()[flag],
		Origin: fmt.Sprintf("%s (line %d of %s)", keyOf(flag), at.line, f.name),
		Reread: func() (string, error) { return expand(at.text) },
	}, nil
}

func keyOf(flag string) string { return strings.ReplaceAll(flag, "-", "_") }

// Locate adds the file and the line to an error that begins with a key's path,
// such as "streams[0].name: …". A missing key gets the line of its parent.
func (f *File) Locate(err error) error {
	path, _, _ := strings.Cut(err.Error(), ": ")
	for ; path != ""; path = path[:max(strings.LastIndexAny(path, ".["), 0)] {
		if at, ok := f.places[path]; ok {
			return fmt.Errorf("%s: line %d: %w", f.name, at.line, err)
		}
	}
	return err
}
