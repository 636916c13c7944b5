package operation

import (
	"strconv"
	"strings"

	"github.com/stellar/go-stellar-sdk/strkey"

	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/projection"
)

// Operation is an operation that could be read: its payload, and the event that [Decode] filled from it.
type Operation struct {
	Payload *canonical.Value
	Event   *projection.Event
}

// Role is the part that an account has in an operation.
type Role int

// The roles.
const (
	NoRole Role = iota
	Party       // the source, a sender, a receiver or a claimant
	Issuer      // only the issuer of what is minted, burnt or clawed back
)

// RoleOf calls wanted with each address in the operation until it returns true, and returns that address's role. The
// parties come first, under their plain and their muxed addresses, and then the issuers.
func (op Operation) RoleOf(wanted func(address []byte) bool) Role {
	members := op.Payload.Items()
	for i := range members {
		switch member := &members[i]; string(member.Name()) {
		case "source_account", "source_account_muxed", "from", "from_muxed", "to", "to_muxed",
			"account", "account_muxed", "into", "into_muxed", "funder", "funder_muxed", "claimant", "claimant_muxed":
			if wanted(member.Bytes()) {
				return Party
			}
		case "claimants":
			for _, claimant := range member.Items() {
				if wanted(claimant.Get("destination").Bytes()) {
					return Party
				}
			}
		case "asset_balance_changes":
			for _, t := range op.Event.Transfers {
				if t.Kind != "mint" && wanted([]byte(t.From)) || t.Kind != "burn" && wanted([]byte(t.To)) ||
					t.ToMuxedID != "" && wanted(muxedReceiver(t)) {
					return Party
				}
			}
		}
	}
	for _, t := range op.Event.Transfers {
		if _, issuer, issued := strings.Cut(t.Asset, ":"); issued && t.Kind != "transfer" && wanted([]byte(issuer)) {
			return Issuer
		}
	}
	return NoRole
}

// muxedReceiver returns the M address of a transfer's receiver, or nil if the receiver is no G account.
func muxedReceiver(t projection.Transfer) []byte {
	var account strkey.MuxedAccount
	id, _ := strconv.ParseUint(t.ToMuxedID, 10, 64) // checked when it was decoded
	account.SetID(id)
	if account.SetAccountID(t.To) != nil {
		return nil
	}
	address, _ := account.Address()
	return []byte(address)
}

// InFeedOf reports whether an operation names the account in a role that puts it in Horizon's feed of that account.
func InFeedOf(account string, value *canonical.Value) bool {
	switch string(value.Name()) {
	case "source_account", "from", "to", "account", "funder", "into", "trustor", "destination", "sponsored_id":
		return value.Is(account)
	}
	items := value.Items()
	for i := range items {
		if InFeedOf(account, &items[i]) {
			return true
		}
	}
	return false
}
