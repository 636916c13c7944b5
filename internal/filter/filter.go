// Package filter chooses the operations that a stream keeps.
package filter

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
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

// Narrows says in which ways f keeps less than an older filter.
func (f Filter) Narrows(old Filter) (ways []string) {
	for _, list := range []struct {
		key      string
		now, old []string
	}{{"types", f.Types, old.Types}, {"assets", f.Assets, old.Assets}, {"contracts", f.Contracts, old.Contracts}} {
		dropped := slices.DeleteFunc(slices.Clone(list.old), func(value string) bool { return slices.Contains(list.now, value) })
		switch {
		case len(list.now) == 0:
		case len(list.old) == 0:
			ways = append(ways, fmt.Sprintf("only the %s %s", list.key, strings.Join(list.now, ", ")))
		case len(dropped) > 0:
			ways = append(ways, fmt.Sprintf("no longer the %s %s", list.key, strings.Join(dropped, ", ")))
		}
	}
	if f.WatchedAccounts && !old.WatchedAccounts {
		ways = append(ways, "only watched accounts")
	}
	return ways
}

// ErrEmptyWatchList stops a stream that would otherwise pass over everything.
var ErrEmptyWatchList = errors.New("the watch list is empty; add accounts with `tidemark watch add`, or insert them into watched_accounts")

// Subject is an operation that could be read, as a payload and decoded.
type Subject struct {
	Payload *ledger.Value
	Event   *projection.Event
}

// Match says whether an operation passes a filter.
type Match int

// The matches.
const (
	NoMatch Match = iota
	Matches
	ByIssuer // its only watched party is the issuer of what it mints, burns or claws back
)

// Match reports which of the operations pass.
//
// It reads the watch list now, after Horizon has served them. So it sees every
// account that was committed before their ledgers closed.
func (f Filter) Match(ctx context.Context, db ledger.DB, stream string, operations []Subject) ([]Match, error) {
	matches := make([]Match, len(operations))
	for i, op := range operations {
		if (f.Types == nil || slices.Contains(f.Types, op.Event.Type)) &&
			(f.Assets == nil || f.namesAsset(op)) &&
			(f.Contracts == nil || f.namesContract(op.Event)) {
			matches[i] = Matches
		}
	}
	if !f.WatchedAccounts {
		return matches, nil
	}

	watched := map[string]bool{}
	var candidates []string
	for i, op := range operations {
		if matches[i] != NoMatch {
			op.findParty(func(address []byte) bool {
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
		if matches[i] != NoMatch {
			matches[i] = op.Involves(watched)
		}
	}
	return matches, err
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
