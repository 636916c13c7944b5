package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFile = 4 << 20

// readText returns a file's text without its byte order mark, with LF line ends.
func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close() //nolint:errcheck // nothing was written
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(encoding.Nop.NewDecoder())), maxFile+1))
	if len(text) > maxFile {
		return "", fmt.Errorf("%s is over the limit of 4 MiB", path)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n"), err
}

// Env returns an environment variable, or else the content of the file that
// NAME_FILE names. It is empty if neither is set.
func Env(name string) (string, error) {
	path := os.Getenv(name + "_FILE")
	if value := os.Getenv(name); value != "" || path == "" {
		return value, nil
	}
	text, err := readText(path)
	if text = strings.TrimSpace(text); err == nil && text == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	if err != nil {
		return "", fmt.Errorf("%s_FILE: %w", name, err)
	}
	return text, nil
}

var reference = regexp.MustCompile(`\$\{(\w+)\}`)

// expand replaces each ${NAME} by [Env]. An unset one is an error, since an
// empty key or URL would fail later and less clearly.
func expand(text string) (expanded string, err error) {
	expanded = reference.ReplaceAllStringFunc(text, func(match string) string {
		name := match[2 : len(match)-1]
		value, failed := Env(name)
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
	return filepath.Join(f.dir, name)
}

// textOrFile returns a key's text, or that of the file which its _file twin names.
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
