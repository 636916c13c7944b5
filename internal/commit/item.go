// Package commit is the one path by which events enter the database.
//
// Live operations, catch-up, pushes, backfill and replay all become [Item]s,
// which [Rules] classify and a [Writer] commits in batches:
//
//	lock the cursor → judge → apply or quarantine → advance the cursor
//
// Nothing in a transaction waits for any network but that to Postgres.
package commit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/filter"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/quarantine"
)

// Item is one delivery of an event.
type Item struct {
	projection.Event
	Invalid *ledger.InvalidError // if set, the event may be incomplete
	Cause   quarantine.Cause     // why this deployment cannot project it
	Result  Result               // set by a commit

	entry *quarantine.Entry // the one that is being replayed

	keptForIssuer bool // the watch list keeps it only for the issuer of what it mints, burns or claws back
}

// UnwantedWhenRead reports whether the stream passed the operation at a time
// when its filter did not count issuers as parties. It is then not amiss that
// the ledger lacks it.
func (item *Item) UnwantedWhenRead(cursor ledger.Cursor) bool {
	return item.keptForIssuer && item.PagingToken <= cursor.IssuersAfter
}

// Result is what became of an item.
type Result struct {
	Outcome ledger.Outcome
	Refusal ledger.Refusal    // when rejected
	Entry   *quarantine.Entry // when quarantined
}

// Size estimates the memory that an item holds.
func (item *Item) Size() int {
	const overhead, perArg, perTransfer = 500, 400, 300
	size := overhead + len(item.Payload) + perTransfer*len(item.Transfers)
	if item.Call != nil {
		size += 2*len(item.Payload) + perArg*len(item.Call.Args)
	}
	return size
}

// Problem says why the item cannot be projected.
func (item *Item) Problem() string {
	if item.Invalid != nil {
		return item.Invalid.Detail
	}
	return item.Cause.Detail
}

// readable reports whether a filter can tell what the item is about.
func (item *Item) readable() bool { return item.Invalid == nil && readable(item.Cause.Reason) }

func readable(r quarantine.Reason) bool {
	return r != quarantine.UnknownSchemaVersion && r != quarantine.UnknownOperationType && r != quarantine.Undecodable
}

// Rules is how this process treats one stream.
type Rules struct {
	Stream      string
	Kind        ledger.StreamKind
	Account     string // whose own feed the stream follows, if any
	Filter      filter.Filter
	Classifier  quarantine.Classifier
	Projections []projection.Projection
	Retired     []string // names of projections
	Limits      quarantine.Limits
}

// Classify reads an item's payload and decides whether it is valid and can be
// projected. It is the only classifier, whichever way the event came.
func (r *Rules) Classify(item *Item, payload *ledger.Value) {
	item.Event, item.Cause = projection.Event{Event: item.Event.Event}, quarantine.Cause{}
	if item.Invalid != nil {
		return
	}
	if item.SchemaVersion, item.Invalid = quarantine.ReadVersion(payload); item.Invalid != nil {
		return
	}
	var err error
	if r.Kind == ledger.HorizonStream {
		err = item.DecodeOperation(payload)
	}
	switch item.Cause = r.Classifier.Envelope(item.SchemaVersion); {
	case item.Cause.Reason != "":
	case errors.Is(err, projection.ErrUnknownType):
		item.Cause = quarantine.Cause{Reason: quarantine.UnknownOperationType, Detail: err.Error()}
	case err != nil:
		item.Cause = quarantine.Cause{Reason: quarantine.Undecodable, Detail: err.Error()}
	case item.Call != nil && len(r.Classifier.Contracts) > 0:
		item.Cause = r.nameArguments(item.Call, item.Ledger())
	}
}

func (r *Rules) nameArguments(call *projection.Call, ledgerSequence uint32) quarantine.Cause {
	types := make([]string, len(call.Args))
	for i, arg := range call.Args {
		types[i] = arg.Type
	}
	declaration, cause := r.Classifier.Call(call.ContractID, call.Function, types, ledgerSequence)
	if declaration != nil {
		call.Version = declaration.Version
		for i, parameter := range declaration.Args {
			call.Args[i].Name = parameter.Name
		}
	}
	return cause
}

// Restore makes an item of an event from the ledger, under today's rules. An
// applied event's schema version was known once, and counts as known still.
// The payload is valid until the parser is reset.
func (r *Rules) Restore(parser *ledger.Parser, stored ledger.Event, applied bool) (*Item, *ledger.Value) {
	item := &Item{Event: projection.Event{Event: stored}}
	payload, err := parser.ParseStored(stored.Payload)
	item.Invalid, _ = errors.AsType[*ledger.InvalidError](err)
	if applied && !slices.Contains(r.Classifier.KnownVersions, stored.SchemaVersion) {
		knowing := *r
		knowing.Classifier.KnownVersions = []int64{stored.SchemaVersion}
		r = &knowing
	}
	r.Classify(item, payload)
	return item, payload
}

// Keeps reports which classified items pass the stream's filter, and, if only
// is not nil, involve one of those accounts. What cannot be read is always kept.
func (r *Rules) Keeps(ctx context.Context, db ledger.DB, items []*Item, payloads []*ledger.Value, only map[string]bool) ([]bool, error) {
	subjects := make([]filter.Subject, len(items))
	for i, item := range items {
		subjects[i] = filter.Subject{Payload: payloads[i], Event: &item.Event}
	}
	matches, err := r.Filter.Match(ctx, db, r.Stream, subjects)
	keeps := make([]bool, len(items))
	for i, item := range items {
		chosen := only == nil || subjects[i].Involves(only) != filter.NoMatch
		keeps[i] = !item.readable() || matches[i] != filter.NoMatch && chosen
		item.keptForIssuer = item.readable() && matches[i] == filter.ByIssuer
	}
	return keeps, err
}

// Scope returns how far an unresolved event holds others back.
func (r *Rules) Scope() quarantine.Scope {
	scope := quarantine.NoHolds
	for _, p := range r.Projections {
		switch p.Order {
		case projection.Strict:
			return quarantine.WholeStream
		case projection.PerKey:
			scope = quarantine.SameKey
		}
	}
	return scope
}

// BatchSize is how many events are enough for a commit. Ordered projections may
// need a call for each, and the cursor stays locked meanwhile.
func (r *Rules) BatchSize() int {
	if r.Scope() != quarantine.NoHolds {
		return 150
	}
	return 8000
}

func (r *Rules) shortestTimeout() time.Duration {
	shortest := projection.DefaultTimeout
	for _, p := range r.Projections {
		shortest = min(shortest, cmp.Or(p.Timeout, projection.DefaultTimeout))
	}
	return shortest
}

// Ordered returns the names of the projections that depend on order.
func (r *Rules) Ordered() (names []string) {
	for _, p := range r.Projections {
		if p.Order != projection.AnyOrder {
			names = append(names, p.Name)
		}
	}
	return names
}
