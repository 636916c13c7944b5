// Package filter chooses the operations that a stream keeps.
package filter

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/stellar/go-stellar-sdk/strkey"

	"github.com/tidemark/tidemark/internal/operation"
	"github.com/tidemark/tidemark/internal/redact"
)

// Filter keeps an operation that passes each test that is set. Within a list,
// one match is enough.
type Filter struct {
	Types     []string `json:"types,omitempty"`
	Assets    []string `json:"assets,omitempty"`    // native, or CODE:ISSUER
	Contracts []string `json:"contracts,omitempty"` // called, or party to a balance change

	// WatchedAccounts asks for a party that is in the table watched_accounts.
	WatchedAccounts bool `json:"watched_accounts,omitzero"`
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
		if !slices.Contains(operation.Types[:], name) {
			return fmt.Errorf("types: %q is no operation type; use %s", name, strings.Join(operation.Types[:], ", "))
		}
	}
	for _, asset := range f.Assets {
		code, issuer, _ := strings.Cut(asset, ":")
		if asset != "native" && (!assetCode.MatchString(code) || !strkey.IsValidEd25519PublicKey(issuer)) {
			return fmt.Errorf("assets: %q is no asset; write native or CODE:ISSUER", redact.Scrub(asset))
		}
	}
	for _, id := range f.Contracts {
		if !strkey.IsValidContractAddress(id) {
			return fmt.Errorf("contracts: %q is no contract address (C…)", redact.Scrub(id))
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
		stillListed := func(value string) bool { return slices.Contains(list.now, value) }
		dropped := slices.DeleteFunc(slices.Clone(list.old), stillListed)
		switch {
		case len(list.now) == 0: // no list keeps everything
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

// WatchList returns which of some addresses are on a stream's watch list.
type WatchList func(ctx context.Context, addresses []string) (map[string]bool, error)

// Match says whether an operation passes a filter, and whether it does so only through a watched issuer.
type Match int

// The matches.
const (
	NoMatch Match = iota
	Matches
	ByIssuer // its only watched party is the issuer of what it mints, burns or claws back
)

// Match reports which of the operations pass.
//
// It asks the watch list now, after the operations were served. So it sees every account that was added before their
// ledgers closed.
func (f Filter) Match(ctx context.Context, list WatchList, operations []operation.Operation) ([]Match, error) {
	matches := make([]Match, len(operations))
	for i, op := range operations {
		if (f.Types == nil || slices.Contains(f.Types, op.Event.Type)) &&
			(f.Assets == nil || op.NamesAsset(f.Assets)) &&
			(f.Contracts == nil || op.NamesContract(f.Contracts)) {
			matches[i] = Matches
		}
	}
	if !f.WatchedAccounts {
		return matches, nil
	}

	// Collect every address of the operations that are left, so that one query serves them all.
	seen := map[string]bool{}
	var addresses []string
	for i, op := range operations {
		if matches[i] != NoMatch {
			op.RoleOf(func(address []byte) bool {
				if !seen[string(address)] {
					addresses = append(addresses, string(address))
					seen[addresses[len(addresses)-1]] = true
				}
				return false
			})
		}
	}
	watched, err := list(ctx, addresses)
	for i, op := range operations {
		if matches[i] != NoMatch {
			matches[i] = Involves(op, watched)
		}
	}
	return matches, err
}

// Involves reports whether one of the accounts has a part in an operation.
func Involves(op operation.Operation, accounts map[string]bool) Match {
	switch op.RoleOf(func(address []byte) bool { return accounts[string(address)] }) {
	case operation.Party:
		return Matches
	case operation.Issuer:
		return ByIssuer
	}
	return NoMatch
}
