package ledger

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Verdict is what the ledger says of a delivery. The zero value means that the
// event is new, and is for the caller to apply or quarantine.
type Verdict struct {
	Outcome Outcome // Duplicate, Rejected, or PassedOver for a pruned operation
	Refusal Refusal // set when Rejected
}

// New reports whether the event is not in the ledger and may enter it.
func (v Verdict) New() bool { return v.Outcome == "" }

// Judge decides each delivery against the ledger and those before it in the
// list. It writes nothing. With backfill, a new operation behind the cursor is
// admitted and not stale; ask [Backfillable] first.
//
// Operations past the locked cursor cannot be in the ledger, so catching up
// costs no look-up.
func (b *Batch) Judge(ctx context.Context, events []*Event, backfill bool) ([]Verdict, error) {
	verdicts := make([]Verdict, len(events))
	ordered := b.Cursor.Kind != PushedStream
	if b.Cursor.Kind == HorizonStream && !b.Distrust && ascendFrom(b.Cursor.Token, events) {
		return verdicts, nil
	}
	known, err := b.lookUp(ctx, events)
	if err != nil {
		return nil, err
	}
	reached := b.Cursor.Token
	for i, e := range events {
		first, found := known[e.OperationID]
		switch {
		case found:
			if verdicts[i], err = b.Cursor.Kind.compare(first, e); err != nil {
				return nil, err
			}
		case ordered && e.PagingToken <= b.Cursor.PrunedToken && !backfill:
			verdicts[i].Outcome = PassedOver
		case ordered && e.PagingToken <= reached && !backfill:
			verdicts[i] = Verdict{Rejected, &StaleError{e.OperationID, reached}}
		default:
			known[e.OperationID] = stored{e.Fingerprint, e.Payload}
			reached = max(reached, e.PagingToken)
		}
	}
	return verdicts, nil
}

func ascendFrom(token int64, events []*Event) bool {
	for _, e := range events {
		if e.PagingToken <= token {
			return false
		}
		token = e.PagingToken
	}
	return true
}

// stored is an event's first delivery.
type stored struct {
	fingerprint Fingerprint
	payload     []byte // nil when pruned, or when the fingerprints show it is not needed
}

func (kind StreamKind) compare(first stored, e *Event) (Verdict, error) {
	redactedLess := e.WholeKeyFingerprint != Fingerprint{} && first.fingerprint == e.WholeKeyFingerprint
	if first.fingerprint == e.Fingerprint || redactedLess {
		return Verdict{Outcome: Duplicate}, nil
	}
	conflict := &ConflictError{OperationID: e.OperationID}
	if first.payload != nil {
		differences, err := Diff(kind, first.payload, e.Payload)
		if err != nil || len(differences) == 0 {
			return Verdict{Outcome: Duplicate}, err
		}
		for _, d := range differences {
			conflict.Fields = append(conflict.Fields, d.Path)
		}
	}
	return Verdict{Rejected, conflict}, nil
}

// lookUp finds the events' first deliveries, and fetches a payload only where
// the fingerprint differs. LIMIT keeps the plan to one index probe an event,
// whatever the statistics of a fast-growing table say.
func (b *Batch) lookUp(ctx context.Context, events []*Event) (map[string]stored, error) {
	const (
		inLedger = `
			select d.id, e.fingerprint, case when e.fingerprint <> d.fingerprint then e.payload end
			from unnest($2::text[], $3::bytea[]) d (id, fingerprint),
			     lateral (select * from tidemark.horizon_events where stream_name = $1 and operation_id = d.id limit 1) e`
		pruned = `
			union all
			select operation_id, fingerprint, null from tidemark.pruned_events where stream_name = $1 and operation_id = any($2)`
	)
	query := inLedger
	if b.Cursor.PrunedPosition > 0 && b.Cursor.Kind != HorizonStream {
		query += pruned
	}
	ids, fingerprints := make([]string, len(events)), make([][]byte, len(events))
	for i, e := range events {
		ids[i], fingerprints[i] = e.OperationID, e.Fingerprint[:]
	}
	known := make(map[string]stored, len(events))
	var id string
	var row stored
	_, err := pgx.ForEachRow(b.Query(ctx, query, b.Cursor.Stream, ids, fingerprints), []any{&id, &row.fingerprint, &row.payload}, func() error {
		if known[id].payload == nil {
			known[id] = row
		}
		return nil
	})
	return known, err
}
