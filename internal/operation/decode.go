// Package operation is the one place that knows the fields of an operation's payload, whose form is Horizon's JSON:
// how to normalise it, and what transfers, call, parties and assets it holds.
package operation

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/stellar/go-stellar-sdk/strkey"

	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/projection"
)

// Types holds Horizon's name for each type_i that this build reads.
var Types = [...]string{
	"create_account", "payment", "path_payment_strict_receive", "manage_sell_offer", "create_passive_sell_offer",
	"set_options", "change_trust", "allow_trust", "account_merge", "inflation", "manage_data", "bump_sequence",
	"manage_buy_offer", "path_payment_strict_send", "create_claimable_balance", "claim_claimable_balance",
	"begin_sponsoring_future_reserves", "end_sponsoring_future_reserves", "revoke_sponsorship", "clawback",
	"clawback_claimable_balance", "set_trust_line_flags", "liquidity_pool_deposit", "liquidity_pool_withdraw",
	"invoke_host_function", "extend_footprint_ttl", "restore_footprint",
}

// UnknownType is the type of the stub that a Horizon serves for an operation newer than itself.
const UnknownType = "unknown"

// ErrUnknownType reports an operation that this build, or the Horizon that
// served it, is too old to read.
var ErrUnknownType = errors.New("unknown operation type")

// Decode fills an event from the operation's own fields, which is all that a filter needs. [DecodeTransaction] does the
// rest. When it fails, the event keeps what could be read.
func Decode(e *projection.Event, op *canonical.Value) error {
	d := decoder{event: e}
	e.SourceAccount = d.text(op, "source_account")
	if err := checkType(e, op); err != nil {
		return err
	}

	switch e.Type {
	case "payment", "path_payment_strict_receive", "path_payment_strict_send":
		d.add(projection.Transfer{Kind: "transfer", From: d.text(op, "from"), To: d.text(op, "to"),
			ToMuxedID: d.muxedID(op, "to_muxed"), Asset: d.asset(op), Amount: d.amount(op, "amount")})
		if e.Type != "payment" {
			e.Transfers[0].SentAsset, e.Transfers[0].SentAmount = spent(op)
		}
	case "create_account":
		d.add(projection.Transfer{Kind: "transfer", From: d.text(op, "funder"), To: d.text(op, "account"),
			Asset: "native", Amount: d.amount(op, "starting_balance")})
	case "account_merge":
		d.add(projection.Transfer{Kind: "transfer", From: d.text(op, "account"), To: d.text(op, "into"),
			ToMuxedID: d.muxedID(op, "into_muxed"), Asset: "native"})
	case "clawback":
		d.add(projection.Transfer{Kind: "clawback", From: d.text(op, "from"),
			Asset: d.asset(op), Amount: d.amount(op, "amount")})
	case "invoke_host_function":
		// A constructor's parameters can look like a call's, so only the kind of host function tells them apart.
		if strings.HasSuffix(d.text(op, "function"), "InvokeContract") {
			d.call(op.Get("parameters").Items())
		}
		d.balanceChanges(op.Get("asset_balance_changes"))
	}

	e.TransactionHash = d.text(op, "transaction_hash")
	if e.ClosedAt.UnmarshalText(op.Get("created_at").Bytes()) != nil {
		d.fail("created_at is missing or no time")
	}
	return d.err
}

// DecodeTransaction completes a decoded event with what only its transaction tells: the memo, and a merge's amount.
// [Decode] must have succeeded.
func DecodeTransaction(e *projection.Event, op *canonical.Value) error {
	d, transaction := decoder{event: e}, op.Get("transaction")
	if e.Type == "account_merge" {
		merged := d.amount(transaction, "merge_amount")
		e.Transfers[0].Amount, e.Transfers[0].SentAmount = merged, merged
	}
	d.memo(transaction)
	return d.err
}

// checkType fails unless this build knows the operation's type, by both its number and its name.
func checkType(e *projection.Event, op *canonical.Value) error {
	number, ok := op.Get("type_i").Int()
	switch {
	case !ok:
		return errors.New("type_i is missing or no whole number")
	case e.Type == UnknownType:
		return fmt.Errorf("%w %d, of which Horizon served only a stub; replay it with %s from a newer Horizon",
			ErrUnknownType, number, fault.Refetch)
	case number < 0 || number >= int64(len(Types)) || Types[number] != e.Type:
		return fmt.Errorf("%w %d (%q); upgrade Tidemark and replay it", ErrUnknownType, number, e.Type)
	}
	return nil
}

// decoder reads fields and remembers the first that it could not.
type decoder struct {
	event *projection.Event
	err   error
}

func (d *decoder) fail(format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf(format, args...)
	}
}

func (d *decoder) add(t projection.Transfer) {
	t.Leg, t.SentAsset, t.SentAmount = len(d.event.Transfers), t.Asset, t.Amount
	d.event.Transfers = append(d.event.Transfers, t)
}

func (d *decoder) text(object *canonical.Value, field string) string {
	const longest = 256
	v := object.Get(field)
	if v.Kind() != canonical.String || len(v.Bytes()) > longest {
		d.fail("%s is missing or no short text", field)
		return ""
	}
	return v.Text()
}

func (d *decoder) optionalText(object *canonical.Value, field string) string {
	if object.Get(field) == nil {
		return ""
	}
	return d.text(object, field)
}

func (d *decoder) asset(object *canonical.Value) string {
	if object.Get("asset_type").Is("native") {
		return "native"
	}
	return d.text(object, "asset_code") + ":" + d.text(object, "asset_issuer")
}

// spent reads what a path payment cost its sender. Old records may not say. That is no
// error, and both results are then empty.
func spent(op *canonical.Value) (asset string, amount projection.Amount) {
	var d decoder
	asset, amount = "native", d.amount(op, "source_amount")
	if !op.Get("source_asset_type").Is("native") {
		asset = d.text(op, "source_asset_code") + ":" + d.text(op, "source_asset_issuer")
	}
	if d.err != nil {
		return "", ""
	}
	return asset, amount
}

func (d *decoder) amount(object *canonical.Value, field string) projection.Amount {
	const decimals, widest = 7, 32 // an i128 has 39 digits
	text := object.Get(field).Text()
	whole, fraction, _ := strings.Cut(text, ".")
	if whole == "" || len(whole) > widest || len(fraction) > decimals || !allDigits(whole) || !allDigits(fraction) {
		d.fail("%s is missing or no amount", field)
		return ""
	}
	if len(fraction) < decimals {
		text = whole + "." + fraction + strings.Repeat("0", decimals-len(fraction))
	}
	return projection.Amount(text)
}

func allDigits(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

// muxedID reads the id from the M address itself, because Horizon leaves the
// id's own field out when it is 0.
func (d *decoder) muxedID(object *canonical.Value, field string) string {
	address := d.optionalText(object, field)
	if address == "" {
		return d.uint64(object, field+"_id")
	}
	account, err := strkey.DecodeMuxedAccount(address)
	if err != nil {
		d.fail("%s is no muxed address", field)
		return ""
	}
	return strconv.FormatUint(account.ID(), 10)
}

func (d *decoder) uint64(object *canonical.Value, field string) string {
	text := d.optionalText(object, field)
	if text == "" {
		return ""
	}
	if _, err := strconv.ParseUint(text, 10, 64); err != nil {
		d.fail("%s is no 64-bit id", field)
	}
	return text
}

func (d *decoder) balanceChanges(list *canonical.Value) {
	if list != nil && list.Kind() != canonical.Array {
		d.fail("asset_balance_changes is no list")
	}
	for _, change := range list.Items() {
		t := projection.Transfer{
			Kind: d.text(&change, "type"), From: d.optionalText(&change, "from"), To: d.optionalText(&change, "to"),
			ToMuxedID: d.uint64(&change, "destination_muxed_id"),
			Asset:     d.asset(&change), Amount: d.amount(&change, "amount"),
		}
		_, issuer, _ := strings.Cut(t.Asset, ":")
		switch t.Kind {
		case "transfer":
		case "mint":
			t.From = issuer
		case "burn":
			t.To = issuer
		case "clawback":
			t.To = ""
		default:
			d.fail("a balance change has the unknown type %q", t.Kind)
		}
		d.add(t)
	}
}

func (d *decoder) memo(transaction *canonical.Value) {
	memo := &d.event.Memo
	memo.Type = "none"
	if transaction.Get("memo_type") == nil {
		return
	}
	memo.Type, memo.Text = d.text(transaction, "memo_type"), d.text(transaction, "memo")
	switch memo.Type {
	case "text":
		memo.Bytes = canonical.Unescape(memo.Text)
	case "id":
		d.uint64(transaction, "memo")
	case "hash", "return":
		var err error
		if memo.Bytes, err = hex.DecodeString(memo.Text); err != nil {
			d.fail("the memo is no hash")
		}
	default:
		d.fail("the memo has the unknown type %q", memo.Type)
	}
}
