// Package filter chooses the operations that a stream keeps.
package filter

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/stellar/go-stellar-sdk/strkey"

	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/quarantine"
)

// Filter keeps an operation that passes each test that is set. Within a list,
// one match is enough.
type Filter struct {
	Types     []string `json:"types,omitempty" yaml:"types"`
	Assets    []string `json:"assets,omitempty" yaml:"assets"`       // native, or CODE:ISSUER
	Contracts []string `json:"contracts,omitempty" yaml:"contracts"` // called, or party to a balance change

	// WatchedAccounts asks for a party that is in the table watched_accounts.
	WatchedAccounts bool `json:"watched_accounts,omitzero" yaml:"watched_accounts"`
}

// IsZero reports whether the filter keeps everything.
func (f Filter) IsZero() bool {
	return len(f.Types)+len(f.Assets)+len(f.Contracts) == 0 && !f.WatchedAccounts
}

// Sorted returns the same filter with its lists in order, so that it can be compared.
func (f Filter) Sorted() Filter {
	for _, list := range []*[]string{&f.Types, &f.Assets, &f.Contracts} {
		*list = slices.Compact(slices.Sorted(slices.Values(*list)))
	}
	return f
}

var assetCode = regexp.MustCompile(`^[A-Za-z0-9]{1,12}$`)

// Validate refuses a value that could never match.
func (f Filter) Validate() error {
	for _, name := range f.Types {
		if !slices.Contains(projection.OperationTypes[:], name) {
			return fmt.Errorf("types: %q is no operation type; use %s", name, strings.Join(projection.OperationTypes[:], ", "))
		}
	}
	for _, asset := range f.Assets {
		code, issuer, _ := strings.Cut(asset, ":")
		if asset != "native" && (!assetCode.MatchString(code) || !strkey.IsValidEd25519PublicKey(issuer)) {
			return fmt.Errorf("assets: %q is no asset; write native or CODE:ISSUER", quarantine.Scrub(asset))
		}
	}
	for _, id := range f.Contracts {
		if !strkey.IsValidContractAddress(id) {
			return fmt.Errorf("contracts: %q is no contract address (C…)", quarantine.Scrub(id))
		}
	}
	return nil
}

// ErrEmptyWatchList stops a stream that would otherwise pass over everything.
var ErrEmptyWatchList = errors.New("the watch list is empty; add accounts with `tidemark watch add`, or insert them into watched_accounts")

// Subject is an operation that could be read, as a payload and decoded.
type Subject struct {
	Payload *ledger.Value
	Event   *projection.Event
}

// Keeps reports which of the operations pass.
//
// It reads the watch list now, after Horizon has served them. So it sees every
// account that was committed before their ledgers closed.
func (f Filter) Keeps(ctx context.Context, db ledger.DB, stream string, operations []Subject) ([]bool, error) {
	keeps := make([]bool, len(operations))
	for i, op := range operations {
		keeps[i] = (f.Types == nil || slices.Contains(f.Types, op.Event.Type)) &&
			(f.Assets == nil || f.namesAsset(op)) &&
			(f.Contracts == nil || f.namesContract(op.Event))
	}
	if !f.WatchedAccounts {
		return keeps, nil
	}

	watched := map[string]bool{}
	var candidates []string
	for i, op := range operations {
		if keeps[i] {
			op.anyParty(func(address []byte) bool {
				if _, seen := watched[string(address)]; !seen {
					candidates = append(candidates, string(address))
					watched[candidates[len(candidates)-1]] = false
				}
				return false
			})
		}
	}
	const query = `
		select account from tidemark.watched_accounts where stream_name = $1 and account = any($2)
		union all select '' where (select min(account) from tidemark.watched_accounts where stream_name = $1) is null`
	var account string
	_, err := pgx.ForEachRow(db.Query(ctx, query, stream, candidates), []any{&account}, func() error {
		if account == "" {
			return retry.Permanent(ErrEmptyWatchList)
		}
		watched[account] = true
		return nil
	})
	for i, op := range operations {
		keeps[i] = keeps[i] && op.Involves(watched)
	}
	return keeps, err
}

func (f Filter) namesContract(e *projection.Event) bool {
	return slices.Contains(f.Contracts, e.Contract()) || slices.ContainsFunc(e.Transfers, func(t projection.Transfer) bool {
		return slices.Contains(f.Contracts, t.From) || slices.Contains(f.Contracts, t.To)
	})
}

// namesAsset looks at what is moved, paid with, offered, trusted, pooled or made claimable.
func (f Filter) namesAsset(op Subject) bool {
	listed := func(asset string) bool { return slices.Contains(f.Assets, asset) }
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

// Involves reports whether one of the accounts is a party to the operation.
func (op Subject) Involves(accounts map[string]bool) bool {
	return op.anyParty(func(address []byte) bool { return accounts[string(address)] })
}

// anyParty calls match for the source, senders, receivers and claimants, under
// their plain and their muxed addresses, until it returns true.
func (op Subject) anyParty(match func(address []byte) bool) bool {
	members := op.Payload.Items()
	for i := range members {
		switch member := &members[i]; string(member.Name()) {
		case "source_account", "source_account_muxed", "from", "from_muxed", "to", "to_muxed", "account", "account_muxed",
			"into", "into_muxed", "funder", "funder_muxed", "claimant", "claimant_muxed":
			if match(member.Bytes()) {
				return true
			}
		case "claimants":
			for _, claimant := range member.Items() {
				if match(claimant.Get("destination").Bytes()) {
					return true
				}
			}
		case "asset_balance_changes":
			for _, t := range op.Event.Transfers {
				if match([]byte(t.From)) || match([]byte(t.To)) || t.ToMuxedID != "" && match(muxedReceiver(t)) {
					return true
				}
			}
		}
	}
	return false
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
