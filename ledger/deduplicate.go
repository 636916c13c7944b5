package ledger

import "github.com/tidemark/tidemark/internal/canonical"

// Deduplicator decides whether events are new to a stream, by the rules in the package's overview. It does not touch
// the database: [Claim] and the listener lock the stream, tell it what is stored, and act on its answers. The zero
// value is an empty stream that takes events in any order.
type Deduplicator struct {
	// Stored holds, by operation id, the first deliveries of the events that will be checked. Only the Fingerprint and
	// the Payload are read. The Payload is nil if it was pruned.
	Stored map[string]Event

	// InOrder rejects as stale a new event whose paging token is not past Cursor.
	InOrder bool
	// Cursor is the greatest paging token that the stream has passed.
	Cursor int64
	// PrunedThrough is the paging token up to which events were deleted. If InOrder is set, those are passed over.
	PrunedThrough int64

	// Diff lists the differences that make two payloads a conflict. If it is nil, every difference does.
	Diff func(stored, delivered []byte) ([]Difference, error)
}

// Verdict is a [Deduplicator]'s answer. The zero value means that the event is new.
type Verdict struct {
	Outcome Outcome // [Duplicate], [Rejected], or [PassedOver] for a pruned event
	Refusal Refusal // why it is rejected; nil for the other outcomes
}

// New reports whether the event is not in the event ledger, and may enter it.
func (v Verdict) New() bool { return v.Outcome == "" }

// Check decides one delivery. It adds a new event to Stored and advances Cursor, so a second delivery of it is no
// longer new. It fails only if two payloads cannot be compared.
func (d *Deduplicator) Check(e *Event) (Verdict, error) {
	first, found := d.Stored[e.OperationID]
	switch {
	case found:
		return d.compare(&first, e)
	case d.InOrder && e.PagingToken <= d.PrunedThrough:
		return Verdict{Outcome: PassedOver}, nil
	case d.InOrder && e.PagingToken <= d.Cursor:
		return Verdict{Rejected, &StaleError{e.OperationID, d.Cursor}}, nil
	}
	if d.Stored == nil {
		d.Stored = map[string]Event{}
	}
	d.Stored[e.OperationID], d.Cursor = *e, max(d.Cursor, e.PagingToken)
	return Verdict{}, nil
}

// compare decides whether a second delivery of an id is a duplicate or a conflict.
func (d *Deduplicator) compare(first, again *Event) (Verdict, error) {
	sameOlderForm := again.WholeKeyFingerprint != Fingerprint{} && first.Fingerprint == again.WholeKeyFingerprint
	if first.Fingerprint == again.Fingerprint || sameOlderForm {
		return Verdict{Outcome: Duplicate}, nil
	}
	conflict := &ConflictError{OperationID: again.OperationID}
	if first.Payload == nil {
		return Verdict{Rejected, conflict}, nil
	}
	diff := d.Diff
	if diff == nil {
		diff = diffExactly
	}
	differences, err := diff(first.Payload, again.Payload)
	if err != nil || len(differences) == 0 {
		return Verdict{Outcome: Duplicate}, err
	}
	for _, difference := range differences {
		conflict.Fields = append(conflict.Fields, difference.Path)
	}
	return Verdict{Rejected, conflict}, nil
}

func diffExactly(stored, delivered []byte) (differences []Difference, err error) {
	a, b, err := canonical.ParseBoth(stored, delivered)
	if err != nil {
		return nil, err
	}
	for _, difference := range canonical.Diff(a, b, nil) {
		differences = append(differences, Difference(difference))
	}
	return differences, nil
}
