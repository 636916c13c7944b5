// Package feed serves a stream's applied events in commit order, and delivers
// them to webhooks. The SQL function feed does the reading, so SQL, HTTP and
// webhooks agree on what a position means.
package feed

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/ledger"
)

// Event is an applied event with its place in the feed.
type Event struct {
	Stream        string         `json:"stream"`
	ResumeToken   string         `json:"resumeToken"` // reading after it gives the next event
	Position      int64          `json:"position"`
	OperationID   string         `json:"operationId"`
	PagingToken   int64          `json:"pagingToken,string"`
	Type          string         `json:"type"`
	SchemaVersion int64          `json:"schemaVersion"`
	Payload       jsontext.Value `json:"payload"`
}

// PositionError refuses a reader's position, rather than let it skip or repeat events.
type PositionError struct {
	// Status is as in HTTP: 400 malformed, 404 no such stream, 409 the position
	// names another event now, 410 pruned.
	Status  int
	Message string
}

func (e *PositionError) Error() string { return e.Message }

// pollInterval stands in for LISTEN, which a transaction pooler does not carry.
const pollInterval = 100 * time.Millisecond

// Read returns up to limit events after a resume token, or from the oldest for
// the empty token. If there are none it waits for some, at most for wait.
func Read(ctx context.Context, db ledger.DB, stream, after string, limit int, wait time.Duration) ([]Event, error) {
	deadline := time.Now().Add(wait)
	for {
		events, err := readPage(ctx, db, stream, after, limit)
		if err != nil || len(events) > 0 || !time.Now().Before(deadline) {
			return events, err
		}
		if err := awaitEvent(ctx, db, stream, after, deadline); err != nil {
			return nil, err
		}
	}
}

// tokenPosition is the position in the resume token $2, or null.
const tokenPosition = `substring($2 from '^[0-9]{1,18}')::bigint`

// awaitEvent returns when an event follows a token, or at the deadline. It leaves
// the cursor's row alone, which is slow to find while a backup keeps its old versions.
func awaitEvent(ctx context.Context, db ledger.DB, stream, after string, deadline time.Time) error {
	const query = `
		select coalesce(max(feed_position), 0) > coalesce(` + tokenPosition + `, 0)
		from tidemark.horizon_events where stream_name = $1 and feed_position is not null`
	for found := false; !found && time.Now().Before(deadline); {
		if err := retry.Sleep(ctx, pollInterval); err != nil {
			return err
		}
		if err := db.QueryRow(ctx, query, stream, after).Scan(&found); err != nil {
			return err
		}
	}
	return nil
}

// readPage adds up the events' sizes first, and asks the feed for only as many
// as reach [ledger.PageBytes]. So no more is read than is given.
func readPage(ctx context.Context, db ledger.DB, stream, after string, limit int) (events []Event, err error) {
	const query = `
		with start (position) as materialized (
			select coalesce(` + tokenPosition + `,
			                (select pruned_position from tidemark.horizon_cursors where stream_name = $1))
		), running (events, bytes) as (
			select row_number() over page, sum(octet_length(payload::text)) over page from tidemark.horizon_events
			where stream_name = $1 and feed_position > (table start) and feed_position <= (table start) + $3::int
			window page as (order by feed_position rows unbounded preceding)
		)
		select * from tidemark.feed($1, $2, coalesce((select events::int from running where bytes >= $4::int limit 1), $3))`
	e := Event{Stream: stream}
	fields := []any{&e.ResumeToken, &e.Position, &e.OperationID, &e.PagingToken, &e.Type, &e.SchemaVersion, (*[]byte)(&e.Payload)}
	rows := db.Query(ctx, query, stream, after, limit, ledger.PageBytes)
	_, err = pgx.ForEachRow(rows, fields, func() error {
		events = append(events, e)
		return nil
	})
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok {
		if status, ours := map[string]int{"TM400": 400, "TM404": 404, "TM409": 409, "TM410": 410}[pg.Code]; ours {
			return nil, &PositionError{status, pg.Message}
		}
	}
	return events, err
}

// Reader is a row of feed_readers. Pruning waits for each.
type Reader struct {
	Name    string `json:"name"`
	Backlog int64  `json:"backlog"`
	Problem string `json:"problem,omitzero"`
}

// Readers lists a stream's readers.
func Readers(ctx context.Context, db ledger.DB, stream string) ([]Reader, error) {
	const query = `
		select r.name, greatest(c.feed_position - greatest(r.position, c.pruned_position), 0), r.problem
		from tidemark.feed_readers r join tidemark.horizon_cursors c using (stream_name) where stream_name = $1 order by 1`
	return pgx.CollectRows(db.Query(ctx, query, stream), pgx.RowToStructByPos[Reader])
}
