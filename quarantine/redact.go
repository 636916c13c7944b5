package quarantine

import (
	"bytes"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/stellar/go-stellar-sdk/strkey"

	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/ledger"
)

// SecretNames are the keys whose values are always redacted.
var SecretNames = []string{
	"password", "passwd", "pwd", "secret", "secret_key", "secret_seed", "client_secret", "api_key", "x_api_key", "api_secret",
	"api_token", "private_key", "priv_key", "access_token", "refresh_token", "auth_token", "id_token", "session_token",
	"bearer_token", "authorization", "proxy_authorization", "cookie", "set_cookie", "mnemonic", "seed_phrase",
	"recovery_phrase", "passphrase", "credentials", "secret_access_key",
}

// EnvelopeKeys are the keys of a pushed event that Tidemark itself reads, and so cannot redact.
var EnvelopeKeys = []string{
	"contractId", "eventId", "sequence", "timestamp", "type", "payload", "schemaVersion", "network", "ledger",
}

// Redactor replaces secrets in pushed events with [Redacted].
type Redactor struct {
	names   map[string]bool // folded
	longest int
}

// NewRedactor returns a redactor for [SecretNames] and more. A name matches a
// key that is the name or whose last words are, in any letter case and with any
// separators: api_key matches apiKey and stripeApiKey, but not capi_key.
func NewRedactor(more ...string) Redactor {
	r := Redactor{names: map[string]bool{}}
	for _, name := range slices.Concat(SecretNames, more) {
		folded, _ := fold(nil, nil, []byte(name))
		r.names[string(folded)], r.longest = true, max(r.longest, len(folded))
	}
	return r
}

// fold appends a key's letters and digits to folded, in lower case, and appends
// to starts where each word but the first begins there. A word begins after a
// separator or a digit, and at the capital P of dbPassword and DBPassword.
func fold(folded []byte, starts []int, key []byte) ([]byte, []int) {
	var previous rune
	for len(key) > 0 {
		c, size := utf8.DecodeRune(key)
		key = key[size:]
		if unicode.IsLetter(c) || unicode.IsDigit(c) {
			next, _ := utf8.DecodeRune(key)
			capital := unicode.IsUpper(c) && (!unicode.IsUpper(previous) || unicode.IsLower(next))
			if len(folded) > 0 && (capital || !unicode.IsLetter(previous)) {
				starts = append(starts, len(folded))
			}
			folded = utf8.AppendRune(folded, unicode.ToLower(c))
		}
		previous = c
	}
	return folded, starts
}

// match reports whether a key is a secret name, or else ends in one. Of an
// event's outermost keys, the envelope's own never match by their ending, so
// that the name id leaves eventId alone.
func (r Redactor) match(key []byte, outermost bool) (whole, ending bool) {
	folded, starts := fold(make([]byte, 0, 64), make([]int, 0, 8), key)
	if r.names[string(folded)] {
		return true, false
	}
	for _, start := range starts {
		if len(folded)-start <= r.longest && r.names[string(folded[start:])] {
			return false, !outermost || !spellsVersion(key) && !slices.Contains(EnvelopeKeys, string(key))
		}
	}
	return false, false
}

// Covers reports whether the value of one of an event's outermost keys is redacted.
func (r Redactor) Covers(key string) bool {
	whole, ending := r.match([]byte(key), true)
	return whole || ending
}

// Redact changes an event in place, at every depth: values under secret names,
// and Stellar secret seeds inside any string. It returns false if a key itself
// holds a seed, which cannot be replaced without changing the event's shape.
func (r Redactor) Redact(v *ledger.Value) (clean bool) {
	pass := redaction{Redactor: r, endings: true}
	pass.walk((*canonical.Value)(v), true)
	return !pass.seedInKey
}

// RedactWholeKeys is [Redactor.Redact] without the keys that only end in a
// secret name, and reports whether it left any of those. It gives the form of
// [ledger.Event.WholeKeyFingerprint].
func (r Redactor) RedactWholeKeys(v *ledger.Value) (clean, left bool) {
	pass := redaction{Redactor: r}
	pass.walk((*canonical.Value)(v), true)
	return !pass.seedInKey, pass.metEnding
}

// redaction is one pass over an event.
type redaction struct {
	Redactor
	endings              bool // also redact the keys that end in a secret name
	seedInKey, metEnding bool
}

func (p *redaction) walk(v *canonical.Value, outermost bool) {
	if v.Kind() == canonical.String && findSeed(v.Bytes()) >= 0 {
		v.SetText(Scrub(v.Text()))
	}
	items := v.Items()
	for i := range items {
		item := &items[i]
		var whole, ending bool
		if v.Kind() == canonical.Object {
			whole, ending = p.match(item.Name(), outermost)
			p.metEnding = p.metEnding || ending
			p.seedInKey = p.seedInKey || findSeed(item.Name()) >= 0
		}
		if whole || ending && p.endings {
			item.SetText(Redacted)
		} else {
			p.walk(item, false)
		}
	}
}

const seedLength = 56

// HasSeed reports whether text holds a Stellar secret seed.
func HasSeed(text string) bool { return findSeed([]byte(text)) >= 0 }

// Scrub replaces each Stellar secret seed in text.
func Scrub(text string) string {
	var clean []byte
	rest := []byte(text)
	for at := findSeed(rest); at >= 0; at = findSeed(rest) {
		clean, rest = append(append(clean, rest[:at]...), Redacted...), rest[at+seedLength:]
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

// Redacted stands in a pushed event where a secret was.
const Redacted = "[REDACTED]"
