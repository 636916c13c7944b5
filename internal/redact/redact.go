// Package redact takes secrets out of pushed events, and Stellar secret seeds out of any text that is stored or shown.
package redact

import (
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/tidemark/tidemark/internal/canonical"
)

// Placeholder stands where a secret was.
const Placeholder = "[REDACTED]"

// SecretNames are the keys whose values are always redacted.
var SecretNames = []string{
	"password", "passwd", "pwd", "secret", "secret_key", "secret_seed", "client_secret", "api_key", "x_api_key",
	"api_secret", "api_token", "private_key", "priv_key", "access_token", "refresh_token", "auth_token", "id_token",
	"session_token", "bearer_token", "authorization", "proxy_authorization", "cookie", "set_cookie", "mnemonic",
	"seed_phrase", "recovery_phrase", "passphrase", "credentials", "secret_access_key",
}

// Redactor replaces secrets in pushed events with [Placeholder].
type Redactor struct {
	names   map[string]bool // in the form that fold gives
	longest int             // the length of the longest of them
}

// New returns a redactor for [SecretNames] and more. A name matches a
// key that is the name or whose last words are, in any letter case and with any
// separators: api_key matches apiKey and stripeApiKey, but not capi_key.
func New(more ...string) Redactor {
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
			return false, !outermost || !IsVersionKey(key) && !slices.Contains(EnvelopeKeys, string(key))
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
func (r Redactor) Redact(v *canonical.Value) (clean bool) {
	pass := redaction{Redactor: r, endings: true}
	pass.walk(v, true)
	return !pass.seedInKey
}

// RedactWholeKeys is [Redactor.Redact] without the keys that only end in a secret name, and reports whether it left
// any of those. An event's WholeKeyFingerprint is the hash of the result.
func (r Redactor) RedactWholeKeys(v *canonical.Value) (clean, left bool) {
	pass := redaction{Redactor: r}
	pass.walk(v, true)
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
			item.SetText(Placeholder)
		} else {
			p.walk(item, false)
		}
	}
}
