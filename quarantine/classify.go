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
	UnknownSchemaVersion Reason = "UNKNOWN_SCHEMA_VERSION"
	UnknownOperationType Reason = "UNKNOWN_OPERATION_TYPE"
	UnknownContractShape Reason = "UNKNOWN_CONTRACT_SHAPE"
	Undecodable          Reason = "UNDECODABLE"
	ProjectionFailed     Reason = "PROJECTION_FAILED"
	Held                 Reason = "HELD"
)

// Cause is a reason with its particulars. The zero value means that the event
// can be applied.
type Cause struct {
	Reason Reason
	Detail string
}

// ReadVersion returns an envelope's schemaVersion, which is 1 when absent. It
// refuses one that is malformed, or that a misspelt key contradicts.
func ReadVersion(event *ledger.Value) (int64, *ledger.InvalidError) {
	envelope := (*canonical.Value)(event)
	const key = "schemaVersion"
	version, given := int64(1), envelope.Get(key)
	if given != nil {
		var whole bool
		if version, whole = given.Int(); given.Kind() != canonical.Number || !whole || version < 1 {
			return 0, &ledger.InvalidError{Detail: fmt.Sprintf("schemaVersion must be a whole number from 1 to %d, or absent", math.MaxInt64)}
		}
	}
	members := envelope.Items()
	for i := range members {
		member := &members[i]
		name := member.Name()
		if member == given || !redact.IsVersionKey(name) {
			continue
		}
		if other, _ := member.Int(); other != version || member.Kind() != canonical.Number {
			return 0, &ledger.InvalidError{Detail: fmt.Sprintf("the version is ambiguous: write it as schemaVersion, not as %.40q", name)}
		}
	}
	return version, nil
}

// Classifier holds the versions that a deployment knows.
type Classifier struct {
	KnownVersions []int64
	Contracts     []Contract
}

// Envelope judges an event's schema version.
func (c *Classifier) Envelope(version int64) Cause {
	if slices.Contains(c.KnownVersions, version) {
		return Cause{}
	}
	return Cause{UnknownSchemaVersion, fmt.Sprintf("schema version %d is not in known_versions %v", version, c.KnownVersions)}
}

// Call finds the declaration that a call in some ledger matches. A call that
// needs none has neither a declaration nor a cause.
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
