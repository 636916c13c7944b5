package quarantine

import (
	"bytes"
	"strings"
	"unicode"

	"github.com/stellar/go-stellar-sdk/strkey"

	"github.com/tidemark/tidemark/ledger"
)

// SecretNames are the keys whose values are always redacted.
var SecretNames = []string{
	"password", "passwd", "pwd", "secret", "secret_key", "secret_seed", "client_secret", "api_key", "x_api_key", "api_secret",
	"api_token", "private_key", "priv_key", "access_token", "refresh_token", "auth_token", "id_token", "session_token",
	"bearer_token", "authorization", "proxy_authorization", "cookie", "set_cookie", "mnemonic", "seed_phrase",
	"recovery_phrase", "passphrase", "credentials", "secret_access_key",
}

// Redactor replaces secrets in pushed events with [ledger.Redacted].
type Redactor struct {
	names map[string]bool
}

// NewRedactor returns a redactor for [SecretNames] and more. A name matches a
// whole key, in any letter case and with any separators.
func NewRedactor(more ...string) Redactor {
	r := Redactor{names: map[string]bool{}}
	for _, names := range [][]string{SecretNames, more} {
		for _, name := range names {
			r.names[foldName(name)] = true
		}
	}
	return r
}

func foldName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// Covers reports whether the value of a key is redacted.
func (r Redactor) Covers(key string) bool { return r.names[foldName(key)] }

// Redact changes v in place, at every depth: values under secret names, and
// Stellar secret seeds inside any string. It returns false if a key itself
// holds a seed, which cannot be replaced without changing the event's shape.
func (r Redactor) Redact(v *ledger.Value) (clean bool) {
	if v.Kind() == ledger.String && findSeed(v.Bytes()) >= 0 {
		v.SetText(Scrub(v.Text()))
	}
	clean = true
	items := v.Items()
	for i := range items {
		item := &items[i]
		if v.Kind() == ledger.Object && r.Covers(string(item.Name())) {
			item.SetText(ledger.Redacted)
		} else if !r.Redact(item) || findSeed(item.Name()) >= 0 {
			clean = false
		}
	}
	return clean
}

const seedLength = 56

// HasSeed reports whether text holds a Stellar secret seed.
func HasSeed(text string) bool { return findSeed([]byte(text)) >= 0 }

// Scrub replaces each Stellar secret seed in text.
func Scrub(text string) string {
	var clean []byte
	rest := []byte(text)
	for at := findSeed(rest); at >= 0; at = findSeed(rest) {
		clean, rest = append(append(clean, rest[:at]...), ledger.Redacted...), rest[at+seedLength:]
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
		if run++; run < seedLength {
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
