package horizon

import (
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/internal/chain"
	"github.com/tidemark/tidemark/internal/operation"
	"github.com/tidemark/tidemark/ledger"
)

// record is an operation as it was served, on its way to becoming an item.
type record struct {
	payload *canonical.Value
	token   int64 // zero if it has no valid one, and so no place on the chain
	failed  bool
	invalid *ledger.InvalidError
	joined  *transaction
}

// readRecord takes one operation from a page. A record that is JSON but not a
// valid operation is not an error: it comes back marked invalid.
func readRecord(parser *canonical.Parser, decoder *jsontext.Decoder) (record, error) {
	parser.Skip = "_links"
	payload, err := parser.Read(decoder)
	if payload == nil {
		return record{}, err
	}
	r := record{payload: payload, failed: payload.Get("transaction_successful").Is("false")}
	id, hasID := operation.ID(payload).Int()
	token, hasToken := payload.Get("paging_token").Int()
	if hasToken && token > 0 && (!hasID || chain.LedgerOf(id) == chain.LedgerOf(token)) {
		r.token = token
	}
	if joined := payload.Get("transaction"); joined != nil && err == nil {
		if json.Unmarshal(joined.Append(nil), &r.joined) != nil {
			r.joined = nil // it will be fetched
		}
	}

	kind := operation.Type(payload)
	if invalid, ok := errors.AsType[*canonical.Error](err); ok {
		r.invalid = (*ledger.InvalidError)(invalid)
	} else if !hasID || r.token != id || id == 0 {
		r.invalid = &ledger.InvalidError{Detail: "id and paging_token must be the same positive 64-bit number"}
	} else if kind.Kind() != canonical.String || len(kind.Bytes()) == 0 || len(kind.Bytes()) > 100 {
		r.invalid = &ledger.InvalidError{Detail: "type must be a name"}
	}
	if err != nil {
		r.payload = operation.Salvage(payload)
	}
	return r, nil
}

func (r *record) anchor() chain.Anchor { return operation.Anchor(r.token, r.payload) }

// transactionToken is the paging token of the record's transaction.
func (r *record) transactionToken() int64 { return chain.TransactionOf(r.token) }
