package listener_test

import (
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/internal/redact"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
)

func TestAKeyThatEndsInASecretNameIsRedacted(t *testing.T) {
	b := newFixture(t, 0)
	l := b.Listener(takingPushes(listener.Push{Redact: []string{"tax_id"}}))
	wantPushed(b, l, ledger.Applied, envelopeOf(1, `"payload":{
		"db_password":1, "stripeApiKey":1, "DBPassword":1, "AWS_SECRET_ACCESS_KEY":1, "s3secret":1, "X-Auth-Token":1,
		"payer.taxID":1, "stripeAPIKey":1,
		"token":1, "signer_key":1, "valid_token":1, "password_hint":1, "syntax_id":1, "topsecret":1}`))
	b.WantRows(
		`select key from tidemark.horizon_events, json_each_text(payload->'payload') where value <> '[REDACTED]'`,
		"password_hint",
		"signer_key",
		"syntax_id",
		"token",
		"topsecret",
		"valid_token",
	)
}

func TestASecretNameNeverRedactsTheEnvelopeByItsEnding(t *testing.T) {
	b := newFixture(t, 0)
	l := b.Listener(takingPushes(listener.Push{Redact: []string{"id", "version"}}))
	const members = `"schemaVersion":1,"schema_version":1,"userId":1,"payload":{"id":1,"orderId":1}`
	wantPushed(b, l, ledger.Applied, envelopeOf(1, members))
	b.WantRows(`select key from tidemark.horizon_events, json_each_text(payload) where value like '%[REDACTED]%'`,
		"payload", "userId")
}

func TestAnEventStoredWithOnlyWholeKeysRedactedStaysADuplicate(t *testing.T) {
	b := newFixture(t, 0)
	l := b.Listener(takingPushes(listener.Push{}))
	const members = `"payload":{"db_password":{"pwd":%q,"user":"app"},"amount":%d}`
	event := envelopeOf(1, fmt.Sprintf(members, "hunter2", 1))
	wantPushed(b, l, ledger.Applied, event)
	b.WantRows(`select payload#>>'{payload,db_password}' from tidemark.horizon_events`, redact.Placeholder)

	earlier, err := ledger.NewEvent("", 0, "", envelopeOf(1, fmt.Sprintf(members, redact.Placeholder, 1)))
	b.Must(err)
	b.Exec(`update tidemark.horizon_events set payload = $1, fingerprint = $2`, earlier.Payload, earlier.Fingerprint[:])
	wantPushed(b, l, ledger.Duplicate, event)

	_, err = l.Prune(t.Context(), listener.PushedStream, 0, ledger.Intent{Reason: "test"}, false)
	b.Must(err)
	b.WantRows(`select encode(fingerprint, 'hex') from tidemark.pruned_events`, earlier.Fingerprint.String())
	wantPushed(b, l, ledger.Duplicate, event)
	wantPushed(b, l, ledger.Rejected, envelopeOf(1, fmt.Sprintf(members, "hunter2", 2)))
}
