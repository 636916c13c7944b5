package operation

import (
	"strings"

	"github.com/tidemark/tidemark/internal/canonical"
)

// Diff lists the fields in which two payloads of one operation differ in what they say.
//
// A payload keeps whatever its source knew, so two sources may give one operation different fingerprints. These are no
// differences: a muxed field that an older Horizon leaves out, Horizon's stub for an unknown type, a transfer from
// or to an asset's issuer that another Horizon calls a mint or a burn, and whatever the excuse allows.
//
// Diff changes both values.
func Diff(stored, delivered *canonical.Value, excuse canonical.Excuse) []canonical.Difference {
	if Type(stored).Is(UnknownType) || Type(delivered).Is(UnknownType) {
		return nil
	}
	spellIssuersAlike(stored)
	spellIssuersAlike(delivered)
	return canonical.Diff(stored, delivered, func(path string, value, other *canonical.Value) bool {
		muxed := strings.HasSuffix(path, "_muxed") || strings.HasSuffix(path, "_muxed_id")
		return value == nil && muxed || excuse(path, value, other)
	})
}

// spellIssuersAlike turns each transfer from an asset's issuer into a mint, and
// each to it into a burn. In protocols 20 to 22, Horizon's settings decide which
// of the two it serves.
func spellIssuersAlike(op *canonical.Value) {
	changes := op.Get("asset_balance_changes").Items()
	for i := range changes {
		change, issuer := &changes[i], changes[i].Get("asset_issuer").Text()
		if !change.Get("type").Is("transfer") || issuer == "" {
			continue
		}
		kind, side := "mint", "from"
		switch fromIssuer, toIssuer := change.Get("from").Is(issuer), change.Get("to").Is(issuer); {
		case fromIssuer == toIssuer:
			continue
		case toIssuer:
			kind, side = "burn", "to"
		}
		change.Get("type").SetText(kind)
		change.Remove(func(member *canonical.Value) bool { return string(member.Name()) == side })
	}
}
