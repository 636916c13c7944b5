package canonical

import (
	"encoding/hex"
	"strings"
	"unicode/utf8"
)

const escapeMark = string(utf8.RuneError)

// Escape turns any bytes into text that Postgres can hold. A NUL, a byte that
// is not UTF-8, and each byte of U+FFFD itself become U+FFFD and two hex
// digits. All other text is unchanged, and [Unescape] gives the bytes back.
func Escape(raw []byte) string { return string(appendEscaped(nil, raw)) }

func appendEscaped(dst, raw []byte) []byte {
	for len(raw) > 0 {
		r, size := utf8.DecodeRune(raw)
		if r == 0 || r == utf8.RuneError {
			size = 1
			dst = hex.AppendEncode(append(dst, escapeMark...), raw[:1])
		} else {
			dst = append(dst, raw[:size]...)
		}
		raw = raw[size:]
	}
	return dst
}

// Unescape reverses [Escape].
func Unescape(text string) []byte {
	raw := make([]byte, 0, len(text))
	for {
		before, after, found := strings.Cut(text, escapeMark)
		raw = append(raw, before...)
		if !found {
			return raw
		}
		if b, err := hex.DecodeString(after[:min(2, len(after))]); err == nil && len(b) == 1 {
			raw, text = append(raw, b[0]), after[2:]
		} else {
			raw, text = append(raw, escapeMark...), after
		}
	}
}
