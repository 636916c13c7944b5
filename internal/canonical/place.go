package canonical

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// shownPath matches as much of a JSON pointer as an error may show: an event's
// place in a batch, its own key, and a key of its payload. Deeper keys may be
// part of a secret's value, and a long one may be a seed.
var shownPath = regexp.MustCompile(`^((?:/events/\d+)?(?:/payload)?(?:/[\w.-]{1,40})?)(?:/|$)`)

// place describes a byte's place in a JSON text, and repeats no value.
func place(data []byte, offset int64, pointer jsontext.Pointer) string {
	before := data[:min(offset, int64(len(data)))]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	text := fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(line)+1)
	if path := shownPath.FindStringSubmatch(string(pointer)); path != nil && path[1] != "" {
		text += ", in " + path[1]
	}
	return text
}

// commonMistakes are the usual ways to write something that is nearly JSON. Each is known by the text at the fault.
var commonMistakes = []struct {
	text *regexp.Regexp
	hint string
}{
	{regexp.MustCompile(`^(?i)[-+]?(nan|inf)`), "JSON has no NaN or Infinity, so send null or a string"},
	{regexp.MustCompile(`^(True|False|None|TRUE|FALSE|NULL|undefined)`), "write true, false or null"},
	{regexp.MustCompile(`^['‘’“”]`), "text takes straight double quotes"},
	{regexp.MustCompile(`^,\s*[}\]]`), "no comma may follow the last item"},
	{regexp.MustCompile(`^(//|/\*|#)`), "JSON has no comments"},
	{regexp.MustCompile(`^[\t\r\n]`), `a tab or a line break in a string is written \t or \n`},
}

// NotJSON turns a decoder's error for data into one that says where the fault
// is. Unlike the decoder's own, it repeats none of the text, which may be a secret.
func NotJSON(data []byte, err error) *Error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return &Error{"the body is not JSON: it is empty"}
	}
	detail := "the body is not JSON at " + place(data, syntax.ByteOffset, syntax.JSONPointer)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return &Error{detail + ": it ends too soon"}
	}
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		return &Error{detail + ": it is in UTF-16, and must be in UTF-8"}
	}
	at := min(int(syntax.ByteOffset), len(data))
	inWord := at > 0 && (data[at-1] == 'n' || data[at-1] == '-') // the decoder stops a byte into nan and -Infinity
	for _, mistake := range commonMistakes {
		if mistake.text.Match(data[at:]) || inWord && mistake.text.Match(data[at-1:]) {
			return &Error{detail + ": " + mistake.hint}
		}
	}
	return &Error{detail}
}
