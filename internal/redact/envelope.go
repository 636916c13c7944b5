package redact

// EnvelopeKeys are the keys of a pushed event that Tidemark itself reads, and so cannot redact.
var EnvelopeKeys = []string{
	"contractId", "eventId", "sequence", "timestamp", "type", "payload", "schemaVersion", "network", "ledger",
}

// IsVersionKey reports whether a key is schemaVersion in any case and with any
// separators. It sees each key of each event, so it allocates nothing.
func IsVersionKey(key []byte) bool {
	rest := "schemaversion"
	for _, c := range key {
		switch lower := c | ' '; {
		case (lower < 'a' || lower > 'z') && (c < '0' || c > '9'):
		case rest == "" || lower != rest[0]:
			return false
		default:
			rest = rest[1:]
		}
	}
	return rest == ""
}
