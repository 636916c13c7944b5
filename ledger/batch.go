package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgtype/zeronull"
)

// Batch is one transaction's exclusive hold on a stream.
type Batch struct {
	Tx
	Cursor Cursor // changes are written by [Batch.Save]

	// Distrust makes [Batch.Judge] look up operations past the cursor too. Set it
	// after the unique key has refused a row.
	Distrust bool

	// Address is where the cursor row lies in its table, for the next [Reopen].
	Address pgtype.TID

	locked Cursor
}

// Open locks a stream's cursor row until tx ends. It fails with [ErrNoStream].
//
// The lock goes to the server behind the statements in first, if any, so that
// a writer's preamble costs no round trip of its own.
func Open(ctx context.Context, tx Tx, stream string, first *pgx.Batch) (*Batch, error) {
	return Reopen(ctx, tx, stream, first, pgtype.TID{})
}

// Reopen is [Open], but looks for the row at its last address first. While a
// backup holds a snapshot, Postgres keeps every old version of the row, and a
// search by name visits them all.
func Reopen(ctx context.Context, tx Tx, stream string, first *pgx.Batch, last pgtype.TID) (*Batch, error) {
	const (
		lock      = `select ` + cursorColumns + `, ctid from tidemark.horizon_cursors where stream_name = $1 `
		byName    = lock + `for no key update`
		byAddress = lock + `and ctid = $2 for no key update`
	)
	if first == nil {
		first = new(pgx.Batch)
	}
	b := &Batch{Tx: tx, Cursor: Cursor{Stream: stream}}
	var found bool
	scan := func(row pgx.Row) error {
		err := b.Cursor.scan(row, &b.Address)
		if found = err == nil; errors.Is(err, ErrNoStream) {
			return nil // pgx forgets what it knows of a batch's statements when one fails
		}
		return err
	}
	if last.Valid {
		first.Queue(byAddress, stream, last).QueryRow(scan)
	} else {
		first.Queue(byName, stream).QueryRow(scan)
	}
	err := tx.Send(ctx, first)
	if err == nil && !found {
		err = b.Cursor.scan(tx.QueryRow(ctx, byName, stream), &b.Address)
	}
	if err != nil {
		return nil, err
	}
	b.locked = b.Cursor
	return b, nil
}

// Changed reports whether the cursor differs from the row that was locked.
func (b *Batch) Changed() bool { return b.Cursor != b.locked }

// Row is an event with its place in the feed, which only an applied event has.
type Row struct {
	*Event
	FeedPosition int64
	feedDigest   int64
}

// Append gives an event the next place in the feed. The feed's digest takes the
// event in, so that a resume token stands for all the history before it.
func (b *Batch) Append(e *Event) Row {
	link := binary.BigEndian.AppendUint64(make([]byte, 0, 128), uint64(b.Cursor.FeedDigest))
	digest := sha256.Sum256(append(append(link, e.Fingerprint[:]...), e.OperationID...))
	b.Cursor.FeedPosition++
	b.Cursor.FeedDigest = int64(binary.BigEndian.Uint64(digest[:]))
	return Row{e, b.Cursor.FeedPosition, b.Cursor.FeedDigest}
}

func (r Row) status() Outcome {
	if r.FeedPosition > 0 {
		return Applied
	}
	return Quarantined
}

// Insert stores events that [Batch.Judge] found new.
func (b *Batch) Insert(ctx context.Context, rows []Row) error {
	const target = `tidemark.horizon_events
		(stream_name, operation_id, paging_token, schema_version, feed_position, feed_digest, type, status, contract_id,
		 fingerprint, payload)`
	return Copy(ctx, b.Tx, target, rows, func(out *Rows, r Row) {
		out.Row(11).Text(b.Cursor.Stream).Text(r.OperationID).Bigint(r.PagingToken).Bigint(r.SchemaVersion).
			BigintOrNull(r.FeedPosition).BigintOrNull(r.feedDigest).Text(r.Type).Text(string(r.status())).
			TextOrNull(r.ContractID).Bytes(r.Fingerprint[:]).Bytes(r.Payload)
	})
}

// Restate gives quarantined events a status, and for [Applied] their places in
// the feed.
func (b *Batch) Restate(ctx context.Context, rows []Row, status Outcome) error {
	const update = `
		update tidemark.horizon_events e
		set status = $2, feed_position = nullif(d.position, 0), feed_digest = nullif(d.digest, 0), recorded_at = now()
		from unnest($3::text[], $4::bigint[], $5::bigint[]) d (id, position, digest),
		     lateral (select ctid from tidemark.horizon_events where stream_name = $1 and operation_id = d.id limit 1) found
		where e.ctid = found.ctid and e.status = 'quarantined'`
	ids, positions, digests := make([]string, len(rows)), make([]int64, len(rows)), make([]int64, len(rows))
	for i, r := range rows {
		ids[i], positions[i], digests[i] = r.OperationID, r.FeedPosition, r.feedDigest
	}
	changed, err := b.Exec(ctx, update, b.Cursor.Stream, status, ids, positions, digests)
	if err == nil && changed != int64(len(rows)) {
		return fmt.Errorf("only %d of %d events are quarantined in the ledger", changed, len(rows))
	}
	return err
}

// Replace swaps the content of an event that was never applied.
func (b *Batch) Replace(ctx context.Context, e *Event) error {
	const update = `
		update tidemark.horizon_events set type = $3, schema_version = $4, payload = $5, fingerprint = $6
		where stream_name = $1 and operation_id = $2 and status = 'quarantined'`
	_, err := b.Exec(ctx, update, b.Cursor.Stream, e.OperationID, e.Type, e.SchemaVersion, e.Payload, e.Fingerprint[:])
	return err
}

// Save writes the cursor if it changed, behind the statements in first. If the
// feed grew, it also notifies the channel "<schema>_feed" with the stream's name.
func (b *Batch) Save(ctx context.Context, first *pgx.Batch) error {
	const update = `
		update tidemark.horizon_cursors
		set paging_token = $2, anchor_token = $3, anchor_hash = $4, anchor_closed_at = $5, ledger = $6, ledger_closed_at = $7,
		    ledger_hash = $8, start_token = $9, starts_at_oldest = $10, network = $11, feed_position = $12,
		    feed_digest = $13, updated_at = now()
		where ctid = coalesce(
			(select ctid from tidemark.horizon_cursors where stream_name = $1 and ctid = $14),
			(select ctid from tidemark.horizon_cursors where stream_name = $1)) -- this transaction has moved it
		returning ctid`
	if first == nil {
		first = new(pgx.Batch)
	}
	c := &b.Cursor
	if b.Changed() {
		first.Queue(update, c.Stream, c.Token, c.Anchor.Token, c.Anchor.TransactionHash, zeronull.Timestamptz(c.Anchor.ClosedAt),
			c.Ledger, zeronull.Timestamptz(c.LedgerClosedAt), c.LedgerHash, c.Start, c.StartsAtOldest, c.Network,
			c.FeedPosition, c.FeedDigest, b.Address).QueryRow(func(row pgx.Row) error { return row.Scan(&b.Address) })
	}
	if c.FeedPosition > b.locked.FeedPosition {
		first.Queue(`select pg_notify($1, $2)`, b.schema+"_feed", c.Stream)
	}
	if first.Len() == 0 {
		return nil
	}
	return b.Send(ctx, first)
}
