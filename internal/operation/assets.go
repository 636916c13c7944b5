package operation

import (
	"slices"

	"github.com/tidemark/tidemark/projection"
)

// NamesAsset reports whether one of the assets is moved, paid with, offered, trusted, pooled or made claimable.
func (op Operation) NamesAsset(assets []string) bool {
	listed := func(asset string) bool { return slices.Contains(assets, asset) }
	if slices.ContainsFunc(op.Event.Transfers, func(t projection.Transfer) bool { return listed(t.Asset) }) {
		return true
	}
	for _, field := range [...]string{"asset", "source_asset", "selling_asset", "buying_asset", "trustline_asset"} {
		asset := op.Payload.Get(field).Text()
		if kind := op.Payload.Get(field + "_type"); kind.Is("native") {
			asset = "native"
		} else if kind != nil {
			asset = op.Payload.Get(field+"_code").Text() + ":" + op.Payload.Get(field+"_issuer").Text()
		}
		if listed(asset) {
			return true
		}
	}
	for _, field := range [...]string{"reserves_max", "reserves_min"} {
		for _, reserve := range op.Payload.Get(field).Items() {
			if listed(reserve.Get("asset").Text()) {
				return true
			}
		}
	}
	return false
}

// NamesContract reports whether one of the contracts is called, or sends or receives in a transfer.
func (op Operation) NamesContract(contracts []string) bool {
	if slices.Contains(contracts, op.Event.Contract()) {
		return true
	}
	return slices.ContainsFunc(op.Event.Transfers, func(t projection.Transfer) bool {
		return slices.Contains(contracts, t.From) || slices.Contains(contracts, t.To)
	})
}
