package main

import (
	"log"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/chain"
)

// These statements copy the seed, a history that is already committed. A copy's
// tokens are $1 lower than the seed's, and it has its own ids, hashes and
// fingerprints. For the last copy $1 is 0: that is the seed itself, which Horizon has.
const (
	copiedID   = `(operation_id::bigint - $1::bigint)::text`
	copiedHash = `case when $1 = 0 then transaction_hash else overlay(transaction_hash placing to_hex($1) from 1) end`

	keepSeed = `
		create table bench.seed_events as
			select e.*, payload->>'transaction_hash' as transaction_hash
			from tidemark.horizon_events e order by feed_position;
		create table bench.seed_transfers as select * from tidemark.transfers order by operation_id, leg;
		create table bench.seed_calls as select * from tidemark.contract_calls order by operation_id;
		truncate tidemark.horizon_events, tidemark.transfers, tidemark.contract_calls`

	copyEvents = `
		insert into tidemark.horizon_events (
			stream_name, operation_id, paging_token, schema_version, feed_position, recorded_at,
			type, status, fingerprint, payload)
		select stream_name, ` + copiedID + `, paging_token - $1, schema_version, feed_position + $2,
			now() - $3::interval, type, status, sha256(convert_to(copied.payload, 'UTF8')), copied.payload::json
		from bench.seed_events, lateral (
			select replace(replace(payload::text, operation_id, ` + copiedID + `), transaction_hash, ` + copiedHash + `)
			offset 0) copied (payload)`

	copyTransfers = `
		insert into tidemark.transfers (
			stream_name, operation_id, leg, from_account, to_account, to_muxed_id, asset, amount,
			memo_type, memo, memo_bytes, type, kind, transaction_hash, closed_at, paging_token, sent_asset, sent_amount)
		select stream_name, ` + copiedID + `, leg, from_account, to_account, to_muxed_id, asset, amount,
			memo_type, memo, memo_bytes, type, kind, ` + copiedHash + `, closed_at, paging_token - $1,
			sent_asset, sent_amount
		from bench.seed_transfers`

	copyCalls = `
		insert into tidemark.contract_calls (
			stream_name, operation_id, contract_id, function, schema_version, args, source_account,
			transaction_hash, closed_at)
		select stream_name, ` + copiedID + `, contract_id, function, schema_version, args, source_account,
			` + copiedHash + `, closed_at
		from bench.seed_calls`
)

// filledOver is the time over which the copies seem to have been recorded.
const filledOver = 100 * 24 * time.Hour

// fill puts copies of a committed history before it, until the event ledger has
// at least the given number of rows, and returns how many it has.
func (d *database) fill(seed history, rows int) int {
	copies, began := (rows+seed.ops-1)/seed.ops, time.Now()
	span := chain.FirstToken(seed.last+1) - chain.FirstToken(seed.first)
	shift := func(n int) int64 { return int64(copies-1-n) * span }
	d.exec(keepSeed)

	var group errgroup.Group
	eachCopy := func(insert func(n int)) {
		spawn(&group, func() {
			for n := range copies {
				insert(n)
			}
		})
	}
	eachCopy(func(n int) {
		d.exec(copyEvents, shift(n), n*seed.ops, filledOver/time.Duration(copies)*time.Duration(copies-n))
	})
	eachCopy(func(n int) {
		d.exec(copyTransfers, shift(n))
		d.exec(copyCalls, shift(n))
	})
	check(group.Wait())

	d.exec(`update tidemark.horizon_cursors set feed_position = $1, start_token = start_token - $2`,
		copies*seed.ops, shift(0))
	d.exec(`vacuum analyze tidemark.horizon_events, tidemark.transfers, tidemark.contract_calls`)
	log.Printf("   filled %s rows, %s MB, in %s",
		count(copies*seed.ops), count(d.bytesStored()/1e6), time.Since(began).Round(time.Second))
	return copies * seed.ops
}
