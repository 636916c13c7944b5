package quarantine

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/stellar/go-stellar-sdk/strkey"

	"github.com/tidemark/tidemark/internal/redact"
)

// Contract declares the versions of a contract's functions. Horizon's records
// carry no version, so the types of a call's arguments select it.
type Contract struct {
	ID    string        `json:"id"`
	Calls []Declaration `json:"calls"`

	// QuarantineUndeclared stops calls of other functions from passing as plain calls.
	QuarantineUndeclared bool `json:"quarantine_undeclared,omitzero"`
}

// Declaration is one version of one function.
type Declaration struct {
	Function   string      `json:"function"`
	Version    int64       `json:"version"`
	FromLedger uint32      `json:"from_ledger,omitzero"` // tells apart versions of one shape
	Args       []Parameter `json:"args"`
}

// Parameter is a declared argument. Its type is a kind of ScVal such as i128,
// option<kind> for that kind or void, or any.
type Parameter struct {
	Name string `json:"name"`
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

func (p Parameter) overlaps(other Parameter) bool {
	kind, optional := other.kind()
	return kind == "any" || p.takes(kind) || optional && p.takes("void")
}

func (d *Declaration) takes(argTypes []string) bool {
	return slices.EqualFunc(d.Args, argTypes, Parameter.takes)
}

var word = regexp.MustCompile(`^\w+$`)

// Validate checks the declarations against the known kinds of argument, and
// that no call can match two of them.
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
		if !word.MatchString(p.Name) || slices.ContainsFunc(d.Args[:i], func(q Parameter) bool { return q.Name == p.Name }) {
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
