package testbed

import (
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/internal/simulator"
)

// WantExactlyOnce fails the test unless a stream with the default projections
// holds just these operations: applied, in a feed without gaps, and with the
// transfers and calls that the chain says they have.
func (b *Fixture) WantExactlyOnce(stream string, operations []simulator.Operation) {
	b.Helper()
	var events, positions, transfers, calls []string
	for i, op := range operations {
		events = append(events, fmt.Sprintf("%d|%s|applied|t", op.ID, op.Type))
		positions = append(positions, fmt.Sprint(i+1))
		memo := op.Memo.Value
		if op.Memo.Type == "text" {
			memo = hex.EncodeToString([]byte(memo))
		}
		for leg, t := range op.Legs {
			transfers = append(transfers, strings.Join([]string{
				fmt.Sprint(op.ID), fmt.Sprint(leg), t.From, t.To, t.ToMuxedID, t.Asset, t.Amount,
				op.Memo.Type, memo, op.TransactionHash, fmt.Sprint(op.ClosedAt.Unix()),
			}, "|"))
		}
		if op.Call != nil {
			calls = append(calls, fmt.Sprintf("%d|%s|%s|%s", op.ID, op.Call.Contract, op.Call.Function, op.Source))
		}
	}
	b.wantSame("events", events, b.Rows(`
		select operation_id, type, status, fingerprint = sha256(convert_to(payload::text, 'UTF8'))
		from tidemark.horizon_events where stream_name = $1 order by paging_token`, stream))
	b.wantSame("feed positions", positions, b.Rows(`
		select feed_position from tidemark.horizon_events where stream_name = $1 order by 1`, stream))
	b.wantSame("transfers", transfers, b.Rows(`
		select operation_id, leg, from_account, to_account, to_muxed_id, asset, amount, nullif(memo_type, 'none'),
		       coalesce(encode(memo_bytes, 'hex'), memo), transaction_hash, extract(epoch from closed_at)::bigint
		from tidemark.transfers where stream_name = $1 order by operation_id::bigint, leg`, stream))
	b.wantSame("calls", calls, b.Rows(`
		select operation_id, contract_id, function, source_account
		from tidemark.contract_calls where stream_name = $1 order by operation_id::bigint`, stream))
}

func (b *Fixture) wantSame(what string, want, got []string) {
	b.Helper()
	for i := range min(len(want), len(got)) {
		if want[i] != got[i] {
			b.Errorf("%s differ first at row %d of %d:\n got %s\nwant %s", what, i, len(want), got[i], want[i])
			return
		}
	}
	if len(want) != len(got) {
		b.Errorf("there are %d %s, want %d", len(got), what, len(want))
	}
}

// Snapshot returns a digest of the event ledger, the built-in projections, the cursors
// and the quarantine, which changes if any row is written, even with the same values.
func (b *Fixture) Snapshot() string {
	b.Helper()
	var digests []string
	const digestOf = `select md5(string_agg(xmin::text || t::text, '' order by t::text)) from tidemark.%s t`
	for _, table := range []string{
		"horizon_events", "horizon_cursors", "transfers", "contract_calls", "bonds", "identities", "event_quarantine",
	} {
		digests = append(digests, b.Rows(fmt.Sprintf(digestOf, table))...)
	}
	return strings.Join(digests, " ")
}
