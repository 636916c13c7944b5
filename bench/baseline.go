package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/stellar/go-stellar-sdk/clients/horizonclient"
	"github.com/stellar/go-stellar-sdk/protocols/horizon/base"
	"github.com/stellar/go-stellar-sdk/protocols/horizon/operations"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/chain"
)

// baselines are this program's subcommands, so that each is a process of its own.
var baselines = map[string]func(ctx context.Context, args []string){
	"per-event": onSDK(writeEach),
	"batched":   onSDK(writePage),
	"limit":     copyRows,
}

const pageSize = 200

const (
	baselineSchema = `
		create schema bench;
		create table bench.cursors (stream_name text primary key, paging_token bigint not null);
		insert into bench.cursors values ('default', 0);
		create table bench.events (
			stream_name text collate "C", operation_id text collate "C", paging_token bigint not null,
			type text not null, fingerprint bytea not null, payload json not null,
			primary key (stream_name, operation_id));
		create table bench.transfers (
			stream_name text collate "C", operation_id text collate "C", from_account text, to_account text,
			asset text not null, amount numeric not null, transaction_hash text not null,
			closed_at timestamptz not null, primary key (stream_name, operation_id))`

	lockCursor     = `select paging_token from bench.cursors where stream_name = 'default' for update`
	advanceCursor  = `update bench.cursors set paging_token = greatest(paging_token, $1) where stream_name = 'default'`
	findEvent      = `select fingerprint from bench.events where stream_name = 'default' and operation_id = $1`
	insertEvent    = `insert into bench.events values ('default', $1, $2, $3, $4, $5) on conflict do nothing`
	insertTransfer = `insert into bench.transfers values ('default', $1, $2, nullif($3, ''), $4, $5, $6, $7)
		on conflict do nothing`
)

// timeBaseline returns an SDK baseline's rate over a history, into a clean schema.
func (r *rig) timeBaseline(name string, h history) float64 {
	r.db.clean()
	watch := startWatch(r.db)
	p := r.startBaseline(name, h.url, fmt.Sprint(h.first), fmt.Sprint(h.last)).wait()
	rate := watch.rate(name, h.ops, time.Since(watch.began), p)
	r.db.requireRows(h.operations(), baselineTables...)
	return rate
}

func (r *rig) startBaseline(args ...string) *process {
	return r.start(must(os.Executable()), []string{"DATABASE_URL=" + r.db.url}, args...)
}

func connect(ctx context.Context) *pgx.Conn { return must(pgx.Connect(ctx, os.Getenv("DATABASE_URL"))) }

// onSDK makes a subcommand that takes Horizon's URL, a first ledger and a last.
// It fetches one page, prepares another and writes a third, all at once.
func onSDK(write func(context.Context, *pgx.Conn, []record)) func(context.Context, []string) {
	return func(ctx context.Context, args []string) {
		require(len(args) == 3, "a baseline takes Horizon's URL, a first ledger and a last")
		debug.SetGCPercent(400) // as Tidemark does
		after, before := chain.FirstToken(uint32(number(args[1]))), chain.FirstToken(uint32(number(args[2]))+1)
		fetched, prepared := make(chan []operations.Operation, 2), make(chan []record, 2)
		var stages errgroup.Group
		spawn(&stages, func() {
			defer close(fetched)
			fetch(args[0], after, before, fetched)
		})
		spawn(&stages, func() {
			defer close(prepared)
			for page := range fetched {
				records := make([]record, len(page))
				for i, op := range page {
					records[i] = newRecord(op)
				}
				prepared <- records
			}
		})
		conn := connect(ctx)
		for page := range prepared {
			write(ctx, conn, page)
		}
		check(errors.Join(stages.Wait(), conn.Close(ctx)))
	}
}

func number(text string) int64 { return must(strconv.ParseInt(text, 10, 64)) }

// fetch sends the pages of operations between two tokens.
func fetch(horizonURL string, after, before int64, pages chan<- []operations.Operation) {
	client := horizonclient.Client{HorizonURL: horizonURL, HTTP: http.DefaultClient}
	for full := true; full; {
		request := horizonclient.OperationRequest{Cursor: fmt.Sprint(after), Limit: pageSize}
		page := must(client.Operations(request)).Embedded.Records
		page = slices.DeleteFunc(page, func(op operations.Operation) bool { return number(op.PagingToken()) >= before })
		full = len(page) == pageSize
		if len(page) > 0 {
			after = number(page[len(page)-1].PagingToken())
			pages <- page
		}
	}
}

// writeEach is the usual exactly-once consumer: a transaction for each operation.
func writeEach(ctx context.Context, conn *pgx.Conn, page []record) {
	for _, r := range page {
		tx := must(conn.Begin(ctx))
		var cursor int64
		var stored []byte
		check(tx.QueryRow(ctx, lockCursor).Scan(&cursor))
		if err := tx.QueryRow(ctx, findEvent, r.id).Scan(&stored); errors.Is(err, pgx.ErrNoRows) {
			require(r.token > cursor, "operation %s is stale", r.id)
			must(tx.Exec(ctx, insertEvent, r.event...))
			if r.transfer != nil {
				must(tx.Exec(ctx, insertTransfer, r.transfer...))
			}
			must(tx.Exec(ctx, advanceCursor, r.token))
		} else {
			check(err)
			require(bytes.Equal(stored, r.fingerprint), "operation %s conflicts", r.id)
		}
		check(tx.Commit(ctx))
	}
}

// writePage sends a page as one pipeline, which is one transaction and one round trip.
func writePage(ctx context.Context, conn *pgx.Conn, page []record) {
	var batch pgx.Batch
	batch.Queue(advanceCursor, page[len(page)-1].token)
	for _, r := range page {
		batch.Queue(insertEvent, r.event...)
		if r.transfer != nil {
			batch.Queue(insertTransfer, r.transfer...)
		}
	}
	check(conn.SendBatch(ctx, &batch).Close())
}

// record is an operation with the arguments of its inserts.
type record struct {
	id              string
	token           int64
	fingerprint     []byte
	event, transfer []any
}

func newRecord(op operations.Operation) record {
	// The SDK drops the raw JSON. Links would double the row, and differ by host.
	bare := reflect.New(reflect.TypeOf(op))
	bare.Elem().Set(reflect.ValueOf(op))
	bare.Elem().FieldByName("Links").SetZero()
	payload := must(json.Marshal(bare.Interface(), json.OmitZeroStructFields(true)))
	sum := sha256.Sum256(payload)

	b, token := op.GetBase(), number(op.PagingToken())
	r := record{id: b.ID, token: token, fingerprint: sum[:], event: []any{b.ID, token, b.Type, sum[:], payload}}
	move := func(from, to string, asset base.Asset, amount string) {
		name := "native"
		if asset.Code != "" {
			name = asset.Code + ":" + asset.Issuer
		}
		r.transfer = []any{b.ID, from, to, name, amount, b.TransactionHash, b.LedgerCloseTime}
	}
	switch op := op.(type) {
	case operations.Payment:
		move(op.From, op.To, op.Asset, op.Amount)
	case operations.PathPayment:
		move(op.From, op.To, op.Asset, op.Amount)
	case operations.PathPaymentStrictSend:
		move(op.From, op.To, op.Asset, op.Amount)
	case operations.CreateAccount:
		move(op.Funder, op.Account, base.Asset{}, op.StartingBalance)
	case operations.Clawback:
		move(op.From, "", op.Asset, op.Amount)
	}
	return r
}
