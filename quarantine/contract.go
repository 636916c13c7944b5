package quarantine

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/stellar/go-stellar-sdk/strkey"

	"github.com/tidemark/tidemark/internal/redact"
)

// Contract declares the versions of a contract's functions. Horizon's records carry no version, so the types of a
// call's arguments select it.
type Contract struct {
	// ID is the contract's C address.
	ID string `json:"id"`
	// Calls has a declaration for each version of each function. A call of such a function must match one.
	Calls []Declaration `json:"calls"`
	// QuarantineUndeclared also quarantines the calls of functions that are not in Calls. By default they are applied,
	// with no version and with unnamed arguments.
	QuarantineUndeclared bool `json:"quarantine_undeclared,omitzero"`
}

// Declaration is one version of one function.
type Declaration struct {
	// Function is the function's name.
	Function string `json:"function"`
	// Version is a number of your choice, from 1. Projections are given it with each call that matches.
	Version int64 `json:"version"`
	// FromLedger is the first ledger whose calls can match; zero means every ledger. It tells apart two versions that
	// take the same types.
	FromLedger uint32 `json:"from_ledger,omitzero"`
	// Args lists all the function's arguments, in order.
	Args []Parameter `json:"args"`
}

// Parameter is a declared argument.
type Parameter struct {
	// Name is the name by which projections find the argument. It has only letters, digits and underscores.
	Name string `json:"name"`
	// Type is a kind of ScVal, which is one of bool, void, error, u32, i32, u64, i64, timepoint, duration, u128, i128,
	// u256, i256, bytes, string, symbol, vec, map, address, contract_instance, ledger_key_contract_instance,
	// ledger_key_nonce and executable_tag. It may also be option<kind>, which matches that kind or void, or any, which
	// matches everything.
	Type string `json:"type"`
}

// kind returns the type without its option<>.
func (p Parameter) kind() (kind string, optional bool) {
	if inner, ok := strings.CutPrefix(p.Type, "option<"); ok && strings.HasSuffix(inner, ">") {
		return strings.TrimSuffix(inner, ">"), true
	}
	return p.Type, false
}

func (p Parameter) takes(argType string) bool {
	kind, optional := p.kind()
	return kind == argType || kind == "any" || optional && argType == "void"
}

// overlaps reports whether some argument would match both parameters.
func (p Parameter) overlaps(other Parameter) bool {
	kind, optional := other.kind()
	return kind == "any" || p.takes(kind) || optional && p.takes("void")
}

func (d *Declaration) takes(argTypes []string) bool {
	return slices.EqualFunc(d.Args, argTypes, Parameter.takes)
}

var word = regexp.MustCompile(`^\w+$`)

// Validate checks the contract's address and declarations, and that no call could match two of them equally well.
// Kinds lists the types that a [Parameter] may have. The listener does this for each contract in its configuration.
func (c *Contract) Validate(kinds []string) error {
	if !strkey.IsValidContractAddress(c.ID) {
		return fmt.Errorf("id: %q is no contract address (C…)", redact.Scrub(c.ID))
	}
	for i, d := range c.Calls {
		if err := d.validate(kinds, c.Calls[:i]); err != nil {
			return fmt.Errorf("calls[%d]: %w", i, err)
		}
	}
	return nil
}

func (d *Declaration) validate(kinds []string, earlier []Declaration) error {
	if !word.MatchString(d.Function) {
		return fmt.Errorf("function: %q is no function's name", d.Function)
	}
	if d.Version < 1 {
		return fmt.Errorf("version: takes a whole number from 1, not %d", d.Version)
	}
	for i, p := range d.Args {
		if kind, _ := p.kind(); kind != "any" && !slices.Contains(kinds, kind) {
			return fmt.Errorf("args: %q is no type; use %s, option<type> or any", p.Type, strings.Join(kinds, ", "))
		}
		repeated := slices.ContainsFunc(d.Args[:i], func(q Parameter) bool { return q.Name == p.Name })
		if !word.MatchString(p.Name) || repeated {
			return fmt.Errorf("args: %q must be a word, and name one argument only", p.Name)
		}
	}
	for _, other := range earlier {
		switch {
		case other.Function != d.Function:
		case other.Version == d.Version:
			return fmt.Errorf("version %d of %s is declared twice", d.Version, d.Function)
		case other.FromLedger == d.FromLedger && slices.EqualFunc(other.Args, d.Args, Parameter.overlaps):
			return fmt.Errorf("versions %d and %d of %s take the same arguments; give the later one a from_ledger",
				other.Version, d.Version, d.Function)
		}
	}
	return nil
}
