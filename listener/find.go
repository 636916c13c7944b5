package listener

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/watch"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/quarantine"
)

// NotReached is the status of an operation that lies ahead of a stream's cursor.
const NotReached ledger.Outcome = "not_reached"

// Fate is what became of one operation in one stream.
type Fate struct {
	Stream      string `json:"stream"`
	OperationID string `json:"operationId"`

	// Status is that of the ledger's row. Without one it is rejected,
	// passed_over or not_reached, and Note may say more.
	Status ledger.Outcome `json:"status"`
	Note   string         `json:"note,omitzero"`

	Type         string                `json:"type,omitzero"`
	FeedPosition int64                 `json:"feedPosition,omitzero"`
	RecordedAt   time.Time             `json:"recordedAt,omitzero"`
	Fingerprint  ledger.Fingerprint    `json:"fingerprint,omitzero"`
	Payload      jsontext.Value        `json:"payload,omitzero"`
	Memo         string                `json:"memo,omitzero"`
	Transfers    []projection.Transfer `json:"transfers,omitempty"`
	Entry        *quarantine.Entry     `json:"entry,omitzero"`
	Rejections   []ledger.Rejection    `json:"rejections,omitempty"`
}

// Found is the result of a search.
type Found struct {
	Kind  string `json:"kind"` // operation, transaction or account
	Fates []Fate `json:"fates"`
	// Notes say how far the search reached, where that is not the whole ledger.
	Notes []string `json:"notes"`
}

// The ledger has no index on hashes or accounts, which would slow every commit.
// Horizon has, so a search asks it for ids, and reads only the newest events itself.
const (
	searchedEvents = 100_000
	mostFound      = 100
)

var transactionHash = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)

// Find looks for an operation id, a transaction hash or an address in every stream.
func (l *Listener) Find(ctx context.Context, query string) (Found, error) {
	found := Found{Kind: "operation"}
	if query = strings.TrimSpace(query); query == "" || len(query) > 1000 || quarantine.HasSeed(query) || ledger.Escape([]byte(query)) != query {
		return found, fault.Usage("search for an operation id, a transaction hash or an address, and never for a secret seed")
	}
	if address, err := watch.ParseAddress(query); err == nil {
		found.Kind, query = "account", address
	} else if transactionHash.MatchString(query) {
		found.Kind, query = "transaction", strings.ToLower(query)
	}

	cursors, err := ledger.ReadCursors(ctx, l.db.DB)
	if err != nil {
		return found, err
	}
	for _, cursor := range cursors {
		ids := []string{query}
		if found.Kind != "operation" {
			if ids, err = l.search(ctx, cursor, query, &found); err != nil {
				return found, err
			}
		}
		for _, id := range ids {
			fate, err := l.fateOf(ctx, cursor.Stream, id)
			if err != nil {
				return found, err
			}
			if fate.Status != "" {
				found.Fates = append(found.Fates, fate)
			}
		}
	}
	return found, nil
}

// search returns the ids of the newest operations that name a hash or an address.
func (l *Listener) search(ctx context.Context, cursor ledger.Cursor, text string, found *Found) ([]string, error) {
	ids, asked := l.askHorizon(ctx, cursor, text)
	if found.Kind == "account" || len(ids) == 0 { // Horizon's index lacks contracts' arguments, and what it has pruned
		stored, err := l.searchNewest(ctx, cursor, text)
		if err != nil {
			return nil, err
		}
		ids = append(ids, stored...)
	}
	slices.SortFunc(ids, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(b, a)) }) // newest first
	switch ids = slices.Compact(ids); {
	case len(ids) >= mostFound:
		found.Notes = append(found.Notes, "In stream "+cursor.Stream+", only the newest 100 operations are shown.")
	case !asked && cursor.FeedPosition-cursor.PrunedPosition > searchedEvents:
		found.Notes = append(found.Notes, "In stream "+cursor.Stream+", only the newest 100,000 events were searched, since Horizon could not be asked.")
	}
	return ids[:min(len(ids), mostFound)], nil
}

func (l *Listener) askHorizon(ctx context.Context, cursor ledger.Cursor, text string) (ids []string, answered bool) {
	s, err := l.stream(cursor.Stream)
	if err != nil {
		return nil, false
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	for _, host := range s.hosts {
		if tokens, answered := host.Locate(ctx, text, mostFound); answered {
			for _, token := range tokens {
				ids = append(ids, strconv.FormatInt(token, 10))
			}
			return ids, true
		}
	}
	return nil, false
}

// searchNewest reads the newest quarantined events, then the feed backwards until it has enough.
func (l *Listener) searchNewest(ctx context.Context, cursor ledger.Cursor, text string) (ids []string, err error) {
	const (
		step        = 5000
		quarantined = `
			select e.operation_id from (
				select operation_id from tidemark.event_quarantine
				where stream_name = $1 and resolved_at is null order by paging_token desc limit $3) q,
			lateral (select operation_id, payload from tidemark.horizon_events
			         where stream_name = $1 and operation_id = q.operation_id limit 1) e
			where strpos(payload::text collate "C", $2) > 0`
		applied = `
			select operation_id from tidemark.horizon_events
			where stream_name = $1 and feed_position between $3 and $4 and strpos(payload::text collate "C", $2) > 0`
	)
	ids, err = pgx.CollectRows(l.db.Query(ctx, quarantined, cursor.Stream, text, step), pgx.RowTo[string])
	enough, floor := len(ids)+mostFound, max(cursor.FeedPosition-searchedEvents, cursor.PrunedPosition)
	for last := cursor.FeedPosition; err == nil && last > floor && len(ids) < enough; last -= step {
		ids, err = pgx.AppendRows(ids, l.db.Query(ctx, applied, cursor.Stream, text, last-step+1, last), pgx.RowTo[string])
	}
	return ids, err
}

// fateOf leaves the status empty if the stream has nothing to say of the id.
func (l *Listener) fateOf(ctx context.Context, stream, id string) (Fate, error) {
	db, fate := l.db.DB, Fate{Stream: stream, OperationID: id}
	cursor, err := ledger.ReadCursor(ctx, db, stream)
	if err != nil {
		return fate, err
	}
	if fate.Rejections, err = ledger.Rejections(ctx, db, ledger.RejectionQuery{Stream: stream, OperationID: id, Limit: 10}); err != nil {
		return fate, err
	}
	records, err := ledger.Find(ctx, db, stream, id)
	if err != nil || len(records) == 0 {
		fate.explainAbsence(cursor)
		return fate, err
	}

	r := records[0]
	fate.Status, fate.Type, fate.FeedPosition, fate.RecordedAt = r.Status, r.Type, r.FeedPosition, r.RecordedAt
	fate.Fingerprint, fate.Payload = r.Fingerprint, r.Payload
	item, _ := (&commit.Rules{Kind: cursor.Kind}).Restore(new(ledger.Parser), r.Event, true)
	if item.Problem() == "" {
		fate.Memo, fate.Transfers = item.Memo.Text, item.Transfers
	}
	if r.Status == ledger.Quarantined {
		entries, err := quarantine.Of(ctx, db, stream, id)
		if err != nil || len(entries) == 0 {
			return fate, err
		}
		fate.Entry = &entries[0]
	}
	return fate, nil
}

func (f *Fate) explainAbsence(cursor ledger.Cursor) {
	token, err := strconv.ParseInt(f.OperationID, 10, 64)
	switch {
	case len(f.Rejections) > 0:
		f.Status = ledger.Rejected
	case err != nil || token < 1<<32 || cursor.Kind != ledger.HorizonStream || cursor.Retired:
	case token > cursor.Token && uint32(token>>32) > cursor.Ledger:
		f.Status, f.Note = NotReached, "It lies ahead of the cursor."
	case token <= cursor.Start:
		f.Status, f.Note = ledger.PassedOver, "It lies before the stream's start."
	case token <= cursor.PrunedToken:
		f.Status, f.Note = ledger.PassedOver, "This part of the ledger was pruned, so it may have been applied."
	default:
		f.Status, f.Note = ledger.PassedOver, "The cursor has passed it: it was filtered out, lies in a gap, failed or does not exist."
	}
}
