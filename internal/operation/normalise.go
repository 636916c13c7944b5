package operation

import (
	"bytes"

	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/internal/chain"
)

var renamedTypes = map[string]string{
	"path_payment":              "path_payment_strict_receive",
	"manage_offer":              "manage_sell_offer",
	"create_passive_offer":      "create_passive_sell_offer",
	"bump_footprint_expiration": "extend_footprint_ttl",
}

// Normalise removes what differs between hosts and versions of Horizon for the
// same operation. Its result is fingerprinted, so it is part of the storage format.
func Normalise(op *canonical.Value) {
	if name, renamed := renamedTypes[string(op.Get("type").Bytes())]; renamed {
		op.Get("type").SetText(name)
	}
	if old := op.Get("ledgers_to_expire"); old != nil && op.Get("extend_to") == nil {
		op.Set("extend_to", *old)
		op.Remove(func(member *canonical.Value) bool { return string(member.Name()) == "ledgers_to_expire" })
	}
	op.Remove(func(member *canonical.Value) bool {
		switch string(member.Name()) {
		case "paging_token", "transaction_successful", "transaction":
			return true
		case "schemaVersion": // a null here is malformed, not absent
			return false
		}
		return normaliseMember(member)
	})
}

// normaliseMember normalises a member at every depth, and reports whether it is empty or redundant, and so is left out.
func normaliseMember(member *canonical.Value) (drop bool) {
	name := member.Name()
	switch member.Kind() {
	case canonical.Null:
		return true
	case canonical.Object:
		member.Remove(normaliseMember)
		return false
	case canonical.Array:
		items := member.Items()
		for i := range items {
			normaliseMember(&items[i])
		}
		return len(items) == 0
	case canonical.Number:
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

// Salvage keeps what identifies a record that has no canonical form.
func Salvage(payload *canonical.Value) *canonical.Value {
	kept := canonical.NewObject()
	for _, name := range [...]string{"id", "type", "created_at", "transaction_hash"} {
		kept.Set(name, canonical.NewString(payload.Get(name).Text()))
	}
	return &kept
}

// Anchor returns what identifies an operation's chain: its token, and its transaction's hash and time if it has them.
func Anchor(token int64, op *canonical.Value) chain.Anchor {
	a := chain.Anchor{Token: token}
	if a.ClosedAt.UnmarshalText(op.Get("created_at").Bytes()) == nil {
		a.TransactionHash = TransactionHash(op).Text()
	}
	return a
}

// TransactionHash returns the field that names an operation's transaction, or nil.
func TransactionHash(op *canonical.Value) *canonical.Value { return op.Get("transaction_hash") }

// ID returns the field that holds an operation's id, or nil.
func ID(op *canonical.Value) *canonical.Value { return op.Get("id") }

// Type returns the field that holds an operation's type, or nil.
func Type(op *canonical.Value) *canonical.Value { return op.Get("type") }

// Transaction gives what a payload keeps of an operation's transaction.
type Transaction interface {
	// Memo returns the memo's type, which is empty if there is none, and the memo as it is stored: escaped text, an id
	// in decimal, or a hash in hex.
	Memo() (kind, memo string, err error)
	// MergeAmount returns the amount that the account merge at an index moved.
	MergeAmount(index int) (amount string, ok bool)
}

// Attach adds the memo and a merge's amount to a normalised operation. What cannot be read is left out, and the
// operation is then undecodable.
func Attach(op *canonical.Value, token int64, t Transaction) {
	kept := canonical.NewObject()
	if kind, memo, err := t.Memo(); kind != "" {
		kept.Set("memo_type", canonical.NewString(kind))
		if err == nil {
			kept.Set("memo", canonical.NewString(memo))
		}
	}
	if Type(op).Is("account_merge") {
		if merged, ok := t.MergeAmount(chain.OperationIndex(token)); ok {
			kept.Set("merge_amount", canonical.NewString(merged))
		}
	}
	if len(kept.Items()) > 0 {
		op.Set("transaction", kept)
	}
}
