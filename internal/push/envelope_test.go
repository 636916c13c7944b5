package push_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/keypair"

	"github.com/tidemark/tidemark/internal/classify"
	"github.com/tidemark/tidemark/internal/push"
	"github.com/tidemark/tidemark/internal/redact"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/quarantine"
)

const sound = `{"contractId":"c","eventId":"e","sequence":1,` +
	`"timestamp":"2026-01-01T00:00:00Z","type":"bond","payload":{}}`

var seed = keypair.Root("a test").Seed()

func admit(t *testing.T, body string) *classify.Item {
	t.Helper()
	validator := push.Validator{
		Rules: &classify.Rules{
			Kind:       ledger.PushedStream,
			Classifier: quarantine.Classifier{KnownVersions: []int64{1}},
		},
		Redactor: redact.New(),
	}
	item, err := validator.Admit([]byte(body), func() ([]string, error) { return []string{"testnet"}, nil })
	if err != nil {
		t.Fatal(err)
	}
	return item
}

// edits turn the sound event into others, with the start of their problem.
var edits = []struct{ old, new, problem string }{
	{`"2026-01-01T00:00:00Z"`, `1767225600`, ""},
	{`{}`, `{"password":{"a":1},"note":"x $SEED"},"network":"testnet","ledger":7,"other":null`, ""},
	{`:1,`, `:1e3,"schemaVersion":2,`, ""},
	{`"c"`, `" "`, "contractId must"},
	{`"c"`, `"` + strings.Repeat("c", 257) + `"`, "contractId must"},
	{`"e"`, `7`, "eventId must"},
	{`"e"`, `"a\u0000"`, "eventId must"},
	{`"e"`, `"id-$SEED"`, "eventId holds a secret seed"},
	{`:1,`, `:"1",`, "sequence must"},
	{`:1,`, `:9223372036854775808,`, "sequence must"},
	{`T00:00:00Z`, ``, "timestamp must"},
	{`"bond"`, `null`, "type must"},
	{`{}`, `"text"`, "payload must"},
	{`{}`, `{"$SEED":1}`, "a key holds a secret seed"},
	{`{}`, `{},"ledger":-1`, "ledger must"},
	{`{}`, `{},"network":"public"`, "network must"},
	{`{}`, `{"password":"x"`, "the body is not JSON"},
}

func TestTheValidatorNamesTheFieldAtFault(t *testing.T) {
	for _, edit := range edits {
		item := admit(t, strings.ReplaceAll(strings.Replace(sound, edit.old, edit.new, 1), "$SEED", seed))
		if (item.Invalid == nil) != (edit.problem == "") || !strings.HasPrefix(item.Problem(), edit.problem) {
			t.Errorf("%s: got %q, want %q", edit.new, item.Problem(), edit.problem)
		}
	}
}

func TestOperationIDsAreUnambiguous(t *testing.T) {
	seen := map[string]bool{}
	for _, names := range [][2]string{{"a:b", "c"}, {"a", "b:c"}, {"a%3Ab", "c"}, {"a", "b:c:1"}} {
		body := strings.Replace(sound, `"c","eventId":"e"`, fmt.Sprintf(`%q,"eventId":%q`, names[0], names[1]), 1)
		id := admit(t, body).OperationID
		if seen[id] {
			t.Errorf("%q got the id %s of another event", names, id)
		}
		seen[id] = true
	}
}

// Whatever comes, the item holds no secret. A valid one is JSON to a second
// parser too, and white space does not change its fingerprint.
func FuzzAdmit(f *testing.F) {
	for _, edit := range edits {
		f.Add(strings.Replace(sound, edit.old, edit.new, 1))
	}
	f.Fuzz(func(t *testing.T, template string) {
		body := strings.ReplaceAll(template, "$SEED", seed)
		item := admit(t, body)
		kept := fmt.Sprint(item.OperationID, item.ContractID, item.Type, item.Problem(), string(item.Payload))
		if strings.Contains(kept, seed) {
			t.Fatalf("the seed is in %s", kept)
		}
		if item.Payload != nil {
			decoder, tree := json.NewDecoder(bytes.NewReader(item.Payload)), any(nil)
			decoder.UseNumber()
			err := decoder.Decode(&tree)
			if err != nil || hasPassword(tree) || item.Fingerprint != sha256.Sum256(item.Payload) {
				t.Fatalf("%s is unredacted, or has another fingerprint: %v", item.Payload, err)
			}
		}
		if item.Invalid != nil {
			return
		}
		var spaced bytes.Buffer
		if err := json.Indent(&spaced, []byte(strings.TrimPrefix(body, "\uFEFF")), "", " "); err != nil {
			t.Fatalf("a body that is not JSON was admitted: %v", err)
		}
		again := admit(t, spaced.String())
		if spaced.Len() <= push.MaxEvent &&
			(again.Fingerprint != item.Fingerprint || again.OperationID != item.OperationID ||
				again.Cause != item.Cause) {
			t.Fatalf("with white space it became %s: %s", again.Payload, again.Problem())
		}
	})
}

func hasPassword(tree any) (found bool) {
	switch tree := tree.(type) {
	case []any:
		for _, element := range tree {
			found = found || hasPassword(element)
		}
	case map[string]any:
		for key, member := range tree {
			found = found || hasPassword(member) || strings.ToLower(key) == "password" && member != redact.Placeholder
		}
	}
	return found
}
