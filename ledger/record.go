package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"
)

// Record is an event as the ledger holds it.
type Record struct {
	Event
	Status       Outcome // Applied, Quarantined or Discarded
	FeedPosition int64
	RecordedAt   time.Time
}

const selectRecords = `
	select operation_id, paging_token, type, schema_version, contract_id, payload, fingerprint, status, feed_position, recorded_at
	from tidemark.horizon_events where stream_name = $1 `

// PageBytes ends a page early when its payloads are large. So only an empty
// page proves that no more follow.
const PageBytes = 16 << 20

func readRecords(ctx context.Context, db DB, query string, args ...any) (records []Record, err error) {
	var r Record
	fields := []any{&r.OperationID, &r.PagingToken, &r.Type, &r.SchemaVersion, (*zeronull.Text)(&r.ContractID), &r.Payload,
		&r.Fingerprint, (*string)(&r.Status), (*zeronull.Int8)(&r.FeedPosition), &r.RecordedAt}
	_, err = pgx.ForEachRow(db.Query(ctx, query, args...), fields, func() error {
		records = append(records, r)
		return nil
	})
	return records, err
}

// Find returns those of the operations that are in the ledger.
func Find(ctx context.Context, db DB, stream string, operationIDs ...string) ([]Record, error) {
	const query = `select r.* from unnest($2::text[]) d (id), lateral (` + selectRecords + `and operation_id = d.id limit 1) r`
	return readRecords(ctx, db, query, stream, operationIDs)
}

// Fitting returns how many of the first operations make a page of at most [PageBytes], and at least one.
func Fitting(ctx context.Context, db DB, stream string, operationIDs []string) (n int, err error) {
	const query = `
		select coalesce((
			select greatest(place - 1, 1) from (
				select place, sum((select octet_length(payload::text) from tidemark.horizon_events
				                   where stream_name = $1 and operation_id = d.id))
				              over (order by place rows unbounded preceding) as bytes
				from unnest($2::text[]) with ordinality d (id, place)) running
			where bytes > $3::int limit 1), cardinality($2))`
	err = db.QueryRow(ctx, query, stream, operationIDs, PageBytes).Scan(&n)
	return n, err
}

// Page selects records in order of paging token, and of id among equals.
type Page struct {
	AfterToken int64
	AfterID    string // if set, records at AfterToken with a greater id are included
	Through    int64  // the last token
	Limit      int
}

// Next returns the page that follows a record.
func (p Page) Next(last *Event) Page {
	p.AfterToken, p.AfterID = last.PagingToken, last.OperationID
	return p
}

// readPage returns the records of a page that also meet a condition. It adds up
// their sizes first, and stops there at [PageBytes], so no more is read than sent.
func readPage(ctx context.Context, db DB, stream string, p Page, condition string, args ...any) ([]Record, error) {
	const (
		inPage  = ` and paging_token between $2 and $4 and (paging_token > $2 or $3 <> '' and operation_id > $3)`
		inOrder = ` order by paging_token, operation_id `
	)
	fitting := `
		select n from (
			select row_number() over page as n, sum(size) over page as bytes
			from (select octet_length(payload::text) as size from tidemark.horizon_events
			      where stream_name = $1 ` + condition + inPage + inOrder + `limit $5) sizes
			window page as (rows unbounded preceding)) running
		where bytes >= $6::int limit 1`
	query := selectRecords + condition + inPage + inOrder + `limit coalesce((` + fitting + `), $5)`
	return readRecords(ctx, db, query, append([]any{stream, p.AfterToken, p.AfterID, p.Through, p.Limit, PageBytes}, args...)...)
}

// Read returns a page of a stream's records.
func Read(ctx context.Context, db DB, stream string, p Page) ([]Record, error) {
	return readPage(ctx, db, stream, p, "")
}

// History returns a page of a contract's applied pushed events.
func History(ctx context.Context, db DB, stream, contractID string, p Page) ([]Record, error) {
	return readPage(ctx, db, stream, p, `and contract_id = $7 and status = 'applied'`, contractID)
}
