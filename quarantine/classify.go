package quarantine

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/internal/redact"
	"github.com/tidemark/tidemark/ledger"
)

// Reason is why an event is in quarantine.
type Reason string

// The reasons.
const (
	UnknownSchemaVersion Reason = "UNKNOWN_SCHEMA_VERSION" // its schemaVersion is not among the known versions
	UnknownOperationType Reason = "UNKNOWN_OPERATION_TYPE" // this build does not know the operation's type
	UnknownContractShape Reason = "UNKNOWN_CONTRACT_SHAPE" // the call matches none of its contract's declarations
	Undecodable          Reason = "UNDECODABLE"            // the operation's fields cannot be read
	ProjectionFailed     Reason = "PROJECTION_FAILED"      // a projection rejected it, or failed because of it
	Held                 Reason = "HELD"                   // an ordered projection needs an earlier event first
)

// Cause says why an event must be quarantined. The zero value means that it can be applied.
type Cause struct {
	Reason Reason // the kind of problem
	Detail string // the problem in words, for an operator
}

// ReadVersion returns the schemaVersion at the top level of an event, or 1 if there is none. It refuses a version that
// is not a whole number from 1, and one that a misspelt key such as schema_version contradicts.
func ReadVersion(event *ledger.Value) (int64, *ledger.InvalidError) {
	envelope := (*canonical.Value)(event)
	const key = "schemaVersion"
	version, given := int64(1), envelope.Get(key)
	if given != nil {
		number, whole := given.Int()
		if given.Kind() != canonical.Number || !whole || number < 1 {
			detail := fmt.Sprintf("schemaVersion must be a whole number from 1 to %d, or absent", math.MaxInt64)
			return 0, &ledger.InvalidError{Detail: detail}
		}
		version = number
	}
	members := envelope.Items()
	for i := range members {
		member := &members[i]
		name := member.Name()
		if member == given || !redact.IsVersionKey(name) {
			continue
		}
		if other, _ := member.Int(); other != version || member.Kind() != canonical.Number {
			detail := fmt.Sprintf("the version is ambiguous: write it as schemaVersion, not as %.40q", name)
			return 0, &ledger.InvalidError{Detail: detail}
		}
	}
	return version, nil
}

// Classifier decides whether an event has a version that the deployment knows.
type Classifier struct {
	KnownVersions []int64    // the schema versions that may be applied; if it is empty, none may
	Contracts     []Contract // calls of any other contract need no declaration
}

// Envelope returns the zero Cause if a version from [ReadVersion] is known, and otherwise [UnknownSchemaVersion].
func (c *Classifier) Envelope(version int64) Cause {
	if slices.Contains(c.KnownVersions, version) {
		return Cause{}
	}
	detail := fmt.Sprintf("schema version %d is not in known_versions %v", version, c.KnownVersions)
	return Cause{UnknownSchemaVersion, detail}
}

// Call returns the declaration that a contract call matches, given the types of its arguments and the ledger that it
// is in. If several match, it is the one with the greatest FromLedger. If the function is declared and none matches,
// the cause is [UnknownContractShape]. A call that needs no declaration has neither a declaration nor a cause.
func (c *Classifier) Call(contractID, function string, argTypes []string, ledgerSequence uint32) (*Declaration, Cause) {
	i := slices.IndexFunc(c.Contracts, func(contract Contract) bool { return contract.ID == contractID })
	if i < 0 {
		return nil, Cause{}
	}
	contract := &c.Contracts[i]

	var best *Declaration
	declared := false
	for i := range contract.Calls {
		d := &contract.Calls[i]
		if d.Function != function {
			continue
		}
		declared = true
		if d.FromLedger <= ledgerSequence && d.takes(argTypes) && (best == nil || d.FromLedger > best.FromLedger) {
			best = d
		}
	}
	if best != nil || !declared && !contract.QuarantineUndeclared {
		return best, Cause{}
	}
	return nil, Cause{UnknownContractShape, fmt.Sprintf("%s(%s) in ledger %d matches no declared version",
		function, strings.Join(argTypes, ", "), ledgerSequence)}
}
