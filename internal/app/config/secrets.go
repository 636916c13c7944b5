package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFile = 4 << 20

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readText returns a file's text without its byte order mark, with LF line ends.
// Its errors leave out the path, where a secret is easily put by mistake.
func readText(path string) (string, error) {
	var data []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		decoded := transform.NewReader(file, unicode.BOMOverride(encoding.Nop.NewDecoder()))
		data, err = io.ReadAll(io.LimitReader(decoded, maxFile+1))
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	text := lineEnds.Replace(string(data))
	switch {
	case err != nil:
		return "", fmt.Errorf("the file cannot be read: %w", err)
	case len(data) > maxFile:
		return "", errors.New("the file is over the limit of 4 MiB")
	case strings.TrimSpace(text) == "":
		return "", errors.New("the file is empty")
	}
	isBinary := func(line string) bool { return !utf8.ValidString(line) || strings.Contains(line, "\x00") }
	if line := firstLine(text, isBinary); line > 0 {
		return "", fmt.Errorf("line %d is not plain text in UTF-8; save the file as that", line)
	}
	return text, nil
}

// firstLine returns the number of the first line that matches, or 0.
func firstLine(text string, matches func(string) bool) int {
	return slices.IndexFunc(strings.Split(text, "\n"), matches) + 1
}

// lookupEnv returns an environment variable, or else the content of the file that
// NAME_FILE names. It is empty if neither is set.
func lookupEnv(name string) (string, error) {
	path := os.Getenv(name + "_FILE")
	if value := os.Getenv(name); value != "" || path == "" {
		return value, nil
	}
	if text, ok := piped.Load(path); ok {
		return text.(string), nil
	}
	text, err := readText(path)
	if err != nil {
		return "", fmt.Errorf("%s_FILE: %w", name, err)
	}
	text = strings.TrimSpace(text)
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		piped.Store(path, text)
	}
	return text, nil
}

// piped keeps what [lookupEnv] has read from each pipe or terminal, where a second read would block or find nothing.
var piped sync.Map

var reference = regexp.MustCompile(`\$\{(\w+)\}`)

// expand replaces each ${NAME} by [lookupEnv]. An unset one is an error, since an
// empty key or URL would fail later and less clearly.
func expand(text string) (expanded string, err error) {
	// Otherwise text such as ${TOKEN:-x} would be left as it is, and become the token.
	if strings.Count(text, "${") > len(reference.FindAllStringIndex(text, -1)) {
		return "", errors.New("a variable is written ${NAME}, with no default")
	}
	expanded = reference.ReplaceAllStringFunc(text, func(match string) string {
		name := match[2 : len(match)-1]
		value, failed := lookupEnv(name)
		if failed == nil && value == "" {
			failed = fmt.Errorf("the environment sets neither %s nor %[1]s_FILE", name)
		}
		err = errors.Join(err, failed)
		return value
	})
	return expanded, err
}

func (f *File) path(name string) string {
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(f.name), name)
}

// textOrFile returns a key's text, or the content of the file that the key's _file variant names.
func (f *File) textOrFile(key, text, name string) (string, error) {
	if name == "" {
		return text, nil
	}
	if text != "" {
		return "", fmt.Errorf("%s: give it or %[1]s_file, not both", key)
	}
	text, err := readText(f.path(name))
	if err != nil {
		return "", fmt.Errorf("%s_file: %w", key, err)
	}
	return text, nil
}
