package quarantine

import (
	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/internal/redact"
	"github.com/tidemark/tidemark/ledger"
)

// Redactor takes secrets out of JSON, as the listener does with each pushed event before it stores it.
type Redactor struct{ rules redact.Redactor }

// NewRedactor returns a redactor for the usual names of secrets, such as password, api_key, access_token and mnemonic,
// and for more names of the caller's. docs/configuration.md in the repository lists the usual ones.
//
// A name matches a key that is the name or whose last words are, in any letter case and with any separators: api_key
// matches apiKey and stripeApiKey, but not capi_key.
func NewRedactor(more ...string) Redactor { return Redactor{redact.New(more...)} }

// Redact changes v in place, at every depth. It writes "[REDACTED]" in place of each value under a secret name, and of
// each Stellar secret seed inside a string. It returns false if a key itself holds a seed, which cannot be replaced
// without changing the event's shape; such an event must not be stored.
func (r Redactor) Redact(v *ledger.Value) (clean bool) { return r.rules.Redact((*canonical.Value)(v)) }
