package redact

import (
	"bytes"

	"github.com/stellar/go-stellar-sdk/strkey"
)

const seedLength = 56

// HasSeed reports whether text holds a Stellar secret seed.
func HasSeed(text string) bool { return findSeed([]byte(text)) >= 0 }

// Scrub replaces each Stellar secret seed in text with [Placeholder].
func Scrub(text string) string {
	var clean []byte
	rest := []byte(text)
	for at := findSeed(rest); at >= 0; at = findSeed(rest) {
		clean, rest = append(append(clean, rest[:at]...), Placeholder...), rest[at+seedLength:]
	}
	return string(append(clean, rest...))
}

// findSeed returns where the first seed with a good checksum begins, in either
// letter case, or -1.
func findSeed(text []byte) int {
	if len(text) < seedLength {
		return -1
	}
	run := 0 // base32 characters that end at i
	for i, c := range text {
		if lower := c | ' '; (lower < 'a' || lower > 'z') && (c < '2' || c > '7') {
			run = 0
			continue
		}
		run++
		if run < seedLength {
			continue
		}
		start := i + 1 - seedLength
		if second := text[start+1] | ' '; text[start]|' ' == 's' && second >= 'a' && second <= 'd' &&
			strkey.IsValidEd25519SecretSeed(string(bytes.ToUpper(text[start:i+1]))) {
			return start
		}
	}
	return -1
}
