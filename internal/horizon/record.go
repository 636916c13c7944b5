package horizon

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/ledger"
)

// record is an operation as it was served, on its way to becoming an item.
type record struct {
	payload *ledger.Value
	token   int64 // zero if it has no sound one, and so no place on the chain
	failed  bool
	invalid *ledger.InvalidError
	joined  *transaction
}

// readRecord takes one operation from a page. A record that is JSON but no
// sound operation is not an error: it comes back marked invalid.
func readRecord(parser *ledger.Parser, decoder *jsontext.Decoder) (record, error) {
	parser.Skip = "_links"
	payload, err := parser.Read(decoder)
	if payload == nil {
		return record{}, err
	}
	r := record{payload: payload, failed: payload.Get("transaction_successful").Is("false")}
	id, hasID := payload.Get("id").Int()
	token, hasToken := payload.Get("paging_token").Int()
	if hasToken && token > 0 && (!hasID || LedgerOf(id) == LedgerOf(token)) {
		r.token = token
	}
	if joined := payload.Get("transaction"); joined != nil && err == nil {
		if json.Unmarshal(joined.Append(nil), &r.joined) != nil {
			r.joined = nil // it will be fetched
		}
	}

	if invalid, ok := errors.AsType[*ledger.InvalidError](err); ok {
		r.invalid = invalid
	} else if !hasID || r.token != id || id == 0 {
		r.invalid = &ledger.InvalidError{Detail: "id and paging_token must be the same positive 64-bit number"}
	} else if kind := payload.Get("type"); kind.Kind() != ledger.String || len(kind.Bytes()) == 0 || len(kind.Bytes()) > 100 {
		r.invalid = &ledger.InvalidError{Detail: "type must be a name"}
	}
	if err != nil {
		r.payload = salvage(payload)
	}
	return r, nil
}

// salvage keeps what identifies a record that has no canonical form.
func salvage(payload *ledger.Value) *ledger.Value {
	kept := ledger.NewObject()
	for _, name := range [...]string{"id", "type", "created_at", "transaction_hash"} {
		kept.Set(name, ledger.NewString(payload.Get(name).Text()))
	}
	return &kept
}

func (r *record) anchor() ledger.Anchor {
	a := ledger.Anchor{Token: r.token}
	if a.ClosedAt.UnmarshalText(r.payload.Get("created_at").Bytes()) == nil {
		a.TransactionHash = r.payload.Get("transaction_hash").Text()
	}
	return a
}

// transactionToken is the paging token of the record's transaction.
func (r *record) transactionToken() int64 { return r.token &^ 4095 }

// fill normalises the record's payload and fills in the item's envelope.
func (r *record) fill(item *commit.Item) {
	item.PagingToken, item.Invalid = r.token, r.invalid
	if r.invalid != nil {
		id := r.payload.Get("id").Bytes()
		item.OperationID = string(bytes.ToValidUTF8(id[:min(len(id), 100)], nil))
		return
	}
	normalise(r.payload)
	item.OperationID, item.Type = strconv.FormatInt(r.token, 10), r.payload.Get("type").Text()
}

var renamedTypes = map[string]string{
	"path_payment":              "path_payment_strict_receive",
	"manage_offer":              "manage_sell_offer",
	"create_passive_offer":      "create_passive_sell_offer",
	"bump_footprint_expiration": "extend_footprint_ttl",
}

// normalise removes what differs between hosts and versions of Horizon for the
// same operation. Its result is fingerprinted, so it is part of the storage format.
func normalise(op *ledger.Value) {
	if name, renamed := renamedTypes[string(op.Get("type").Bytes())]; renamed {
		op.Get("type").SetText(name)
	}
	if old := op.Get("ledgers_to_expire"); old != nil && op.Get("extend_to") == nil {
		op.Set("extend_to", *old)
		op.Remove(func(member *ledger.Value) bool { return string(member.Name()) == "ledgers_to_expire" })
	}
	op.Remove(func(member *ledger.Value) bool {
		switch string(member.Name()) {
		case "paging_token", "transaction_successful", "transaction":
			return true
		case "schemaVersion": // a null here is malformed, not absent
			return false
		}
		return tidy(member)
	})
}

// tidy normalises a member at every depth, and reports whether it says nothing.
func tidy(member *ledger.Value) (empty bool) {
	name := member.Name()
	switch member.Kind() {
	case ledger.Null:
		return true
	case ledger.Object:
		member.Remove(tidy)
		return false
	case ledger.Array:
		items := member.Items()
		for i := range items {
			tidy(&items[i])
		}
		return len(items) == 0
	case ledger.Number:
		switch string(name) {
		case "id", "offer_id", "bump_to", "extend_to", "rel_before":
			member.SetText(member.Text())
		}
	}
	if bytes.HasSuffix(name, []byte("_muxed_id")) {
		member.SetText(member.Text())
		// Horizon leaves an id of 0 out wherever an M address shows it.
		return member.Is("") || member.Is("0") && string(name) != "destination_muxed_id"
	}
	return member.Is("") || string(name) == "abs_before_epoch" || string(name) == "destination_muxed_id_type"
}
