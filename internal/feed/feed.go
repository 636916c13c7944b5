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

	"github.com/tidemark/tidemark/internal/postgres"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/internal/store"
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

// PositionError refuses a reader's feed position, rather than let it skip or repeat events.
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
func Read(ctx context.Context, db postgres.DB, stream, after string, limit int, wait time.Duration) ([]Event, error) {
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

// awaitEvent returns when an event follows a token, or at the deadline.
func awaitEvent(ctx context.Context, db postgres.DB, stream, after string, deadline time.Time) (err error) {
	for found := false; !found && time.Now().Before(deadline); {
		if err := retry.Sleep(ctx, pollInterval); err != nil {
			return err
		}
		if found, err = store.FeedHasMore(ctx, db, stream, after); err != nil {
			return err
		}
	}
	return nil
}

func readPage(ctx context.Context, db postgres.DB, stream, after string, limit int) (events []Event, err error) {
	e := Event{Stream: stream}
	fields := []any{
		&e.ResumeToken, &e.Position, &e.OperationID, &e.PagingToken, &e.Type, &e.SchemaVersion, (*[]byte)(&e.Payload),
	}
	rows := store.QueryFeed(ctx, db, stream, after, limit)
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

// ReadersTable is the table that this package writes. Its rows belong to one chain.
const ReadersTable = "feed_readers"

// Reader is a row of feed_readers. Pruning waits for each.
type Reader struct {
	Name    string
	Backlog int64
	Problem string
}

// Readers lists a stream's readers.
func Readers(ctx context.Context, db postgres.DB, stream string) ([]Reader, error) {
	const query = `
		select r.name, greatest(c.feed_position - greatest(r.position, c.pruned_position), 0), r.problem
		from tidemark.feed_readers r join tidemark.horizon_cursors c using (stream_name)
		where stream_name = $1 order by 1`
	return pgx.CollectRows(db.Query(ctx, query, stream), pgx.RowToStructByPos[Reader])
}
