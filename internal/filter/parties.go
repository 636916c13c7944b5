package filter

import (
	"strconv"
	"strings"

	"github.com/stellar/go-stellar-sdk/strkey"

	"github.com/tidemark/tidemark/projection"
)

// Involves reports whether one of the accounts is a party to the operation.
func (op Subject) Involves(accounts map[string]bool) Match {
	return op.findParty(func(address []byte) bool { return accounts[string(address)] })
}

// findParty calls wanted for the source, senders, receivers and claimants, under
// their plain and their muxed addresses, and then for issuers, until it returns true.
func (op Subject) findParty(wanted func(address []byte) bool) Match {
	members := op.Payload.Items()
	for i := range members {
		switch member := &members[i]; string(member.Name()) {
		case "source_account", "source_account_muxed", "from", "from_muxed", "to", "to_muxed", "account", "account_muxed",
			"into", "into_muxed", "funder", "funder_muxed", "claimant", "claimant_muxed":
			if wanted(member.Bytes()) {
				return Matches
			}
		case "claimants":
			for _, claimant := range member.Items() {
				if wanted(claimant.Get("destination").Bytes()) {
					return Matches
				}
			}
		case "asset_balance_changes":
			for _, t := range op.Event.Transfers {
				if t.Kind != "mint" && wanted([]byte(t.From)) || t.Kind != "burn" && wanted([]byte(t.To)) ||
					t.ToMuxedID != "" && wanted(muxedReceiver(t)) {
					return Matches
				}
			}
		}
	}
	for _, t := range op.Event.Transfers {
		if _, issuer, issued := strings.Cut(t.Asset, ":"); issued && t.Kind != "transfer" && wanted([]byte(issuer)) {
			return ByIssuer
		}
	}
	return NoMatch
}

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
