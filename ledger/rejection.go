package ledger

import (
	"context"
	"crypto/sha256"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"
)

// Whoever can push must not be able to fill the disk with rejections.
const (
	MaxPushedRejections      = 10_000   // rows for each code; the oldest give way
	MaxPushedRejectedPayload = 32 << 10 // bytes; a longer payload is not kept
)

// Refused is a delivery with the reason why it was rejected. An invalid one
// may lack an id or a payload.
type Refused struct {
	*Event
	Refusal Refusal
}

// Reject records rejections. One that was seen before has its count raised.
func (b *Batch) Reject(ctx context.Context, refused []Refused) error {
	const (
		record = `
			insert into tidemark.event_rejections as r (stream_name, operation_id, code, fingerprint, detail, payload, count)
			select $1, id, code, fingerprint, min(detail), min(payload)::json, count(*)
			from unnest($2::text[], $3::text[], $4::bytea[], $5::text[], $6::text[]) d (id, code, fingerprint, detail, payload)
			group by id, code, fingerprint
			on conflict (stream_name, operation_id, code, fingerprint)
			do update set count = r.count + excluded.count, last_seen_at = now()`
		trim = `
			delete from tidemark.event_rejections
			where stream_name = $1 and code = $2 and id <= (
				select id from tidemark.event_rejections where stream_name = $1 and code = $2 order by id desc offset $3 limit 1)`
	)
	if len(refused) == 0 {
		return nil
	}
	pushed := b.Cursor.Kind == PushedStream
	var ids, codes, details []string
	var fingerprints, payloads [][]byte
	seen := map[Code]bool{}
	for _, r := range refused {
		fingerprint, payload := r.Fingerprint, r.Payload
		if payload == nil {
			fingerprint = sha256.Sum256([]byte(r.Refusal.Error()))
		} else if pushed && len(payload) > MaxPushedRejectedPayload {
			payload = nil
		}
		ids, codes, details = append(ids, r.OperationID), append(codes, string(r.Refusal.Code())), append(details, r.Refusal.Error())
		fingerprints, payloads = append(fingerprints, fingerprint[:]), append(payloads, payload)
		seen[r.Refusal.Code()] = true
	}

	var statements pgx.Batch
	statements.Queue(record, b.Cursor.Stream, ids, codes, fingerprints, details, payloads)
	if pushed {
		for code := range seen {
			statements.Queue(trim, b.Cursor.Stream, code, MaxPushedRejections)
		}
	}
	return b.Send(ctx, &statements)
}

// Rejection is a row of event_rejections.
type Rejection struct {
	ID          int64          `json:"id,string"`
	Stream      string         `json:"stream"`
	OperationID string         `json:"operationId"`
	Code        Code           `json:"code"`
	Detail      string         `json:"detail"`
	Count       int64          `json:"count"`
	FirstSeenAt time.Time      `json:"firstSeenAt"`
	LastSeenAt  time.Time      `json:"lastSeenAt"`
	Payload     jsontext.Value `json:"payload,omitzero"`
	Differences []Difference   `json:"differences,omitempty"` // of a conflict, while both payloads are kept
}

// RejectionQuery selects rejections. Zero fields select everything.
type RejectionQuery struct {
	Stream      string
	Code        Code
	OperationID string
	Before      int64 // the id at which the previous page ended
	Limit       int
}

// Rejections lists rejections, newest first.
func Rejections(ctx context.Context, db DB, q RejectionQuery) ([]Rejection, error) {
	const query = `
		select r.id, r.stream_name, r.operation_id, r.code, r.detail, r.count, r.first_seen_at, r.last_seen_at, r.payload,
		       (select kind from tidemark.horizon_cursors where stream_name = r.stream_name),
		       (select payload from tidemark.horizon_events
		        where stream_name = r.stream_name and operation_id = r.operation_id and r.code = 'EVENT_ID_CONFLICT')
		from tidemark.event_rejections r
		where ($1 = '' or r.stream_name = $1) and ($2 = '' or r.code = $2) and ($3 = '' or r.operation_id = $3)
		  and ($4::bigint = 0 or r.id < $4)
		order by r.id desc limit nullif($5::int, 0)`
	rows := db.Query(ctx, query, q.Stream, q.Code, q.OperationID, q.Before, q.Limit)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (r Rejection, err error) {
		var kind StreamKind
		var first []byte
		err = row.Scan(&r.ID, &r.Stream, &r.OperationID, &r.Code, &r.Detail, &r.Count, &r.FirstSeenAt, &r.LastSeenAt,
			(*[]byte)(&r.Payload), &kind, &first)
		if err == nil && first != nil && r.Payload != nil {
			r.Differences, err = Diff(kind, first, r.Payload)
		}
		return r, err
	})
}
