package store

import (
	"context"
	"crypto/sha256"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tidemark/tidemark/internal/postgres"
)

// Whoever can push must not be able to fill the disk with rejections.
const (
	MaxPushedRejections      = 10_000   // rows for each code; the oldest give way
	MaxPushedRejectedPayload = 32 << 10 // bytes; a longer payload is not kept
)

// Rejection is a row of event_rejections.
type Rejection struct {
	OperationID, Code, Detail string
	Fingerprint               [sha256.Size]byte
	Payload                   []byte // nil if the delivery could not be read

	// These are set only by [Rejections].
	ID, Count               int64
	Stream, Kind            string
	FirstSeenAt, LastSeenAt time.Time
	StoredPayload           []byte // of a conflict, unless it was pruned
}

// Reject records rejections. One that was seen before has its count raised.
func (s *LockedStream) Reject(ctx context.Context, refused []Rejection) error {
	const (
		record = `
			insert into tidemark.event_rejections as r
				(stream_name, operation_id, code, fingerprint, detail, payload, count)
			select $1, id, code, fingerprint, min(detail), min(payload)::json, count(*)
			from unnest($2::text[], $3::text[], $4::bytea[], $5::text[], $6::text[])
			     d (id, code, fingerprint, detail, payload)
			group by id, code, fingerprint
			on conflict (stream_name, operation_id, code, fingerprint)
			do update set count = r.count + excluded.count, last_seen_at = now()`
		trim = `
			delete from tidemark.event_rejections
			where stream_name = $1 and code = $2 and id <= (
				select id from tidemark.event_rejections where stream_name = $1 and code = $2
				order by id desc offset $3 limit 1)`
	)
	if len(refused) == 0 {
		return nil
	}
	pushed := s.Cursor.Kind == "pushed"
	var ids, codes, details []string
	var fingerprints, payloads [][]byte
	seen := map[string]bool{}
	for _, r := range refused {
		fingerprint, payload := r.Fingerprint, r.Payload
		if payload == nil {
			fingerprint = sha256.Sum256([]byte(r.Detail))
		} else if pushed && len(payload) > MaxPushedRejectedPayload {
			payload = nil
		}
		ids, codes, details = append(ids, r.OperationID), append(codes, r.Code), append(details, r.Detail)
		fingerprints, payloads = append(fingerprints, fingerprint[:]), append(payloads, payload)
		seen[r.Code] = true
	}

	var statements pgx.Batch
	statements.Queue(record, s.Cursor.Stream, ids, codes, fingerprints, details, payloads)
	if pushed {
		for code := range seen {
			statements.Queue(trim, s.Cursor.Stream, code, MaxPushedRejections)
		}
	}
	return s.Send(ctx, &statements)
}

// RejectionQuery selects rejections. Zero fields select everything.
type RejectionQuery struct {
	Stream, Code, OperationID string
	Before                    int64 // the id at which the previous page ended
	Limit                     int
}

// Rejections lists rejections, newest first.
func Rejections(ctx context.Context, db postgres.DB, q RejectionQuery) ([]Rejection, error) {
	const query = `
		select r.id, r.stream_name, r.operation_id, r.code, r.detail, r.count, r.first_seen_at, r.last_seen_at,
		       r.payload, (select kind from tidemark.horizon_cursors where stream_name = r.stream_name),
		       (select payload from tidemark.horizon_events
		        where stream_name = r.stream_name and operation_id = r.operation_id and r.code = 'EVENT_ID_CONFLICT')
		from tidemark.event_rejections r
		where ($1 = '' or r.stream_name = $1) and ($2 = '' or r.code = $2) and ($3 = '' or r.operation_id = $3)
		  and ($4::bigint = 0 or r.id < $4)
		order by r.id desc limit nullif($5::int, 0)`
	rows := db.Query(ctx, query, q.Stream, q.Code, q.OperationID, q.Before, q.Limit)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (r Rejection, err error) {
		err = row.Scan(&r.ID, &r.Stream, &r.OperationID, &r.Code, &r.Detail, &r.Count, &r.FirstSeenAt, &r.LastSeenAt,
			&r.Payload, &r.Kind, &r.StoredPayload)
		return r, err
	})
}
