package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

var finishedTables = []string{"horizon_events", "transfers", "contract_calls", "horizon_cursors"}

// timeLimit takes the rows that Tidemark has just written for a history, and
// returns the rate at which one connection copies them into a clean schema.
func (r *rig) timeLimit(h history) float64 {
	conn := must(r.db.pool.Acquire(r.ctx))
	defer conn.Release()
	for _, name := range finishedTables {
		var rows bytes.Buffer
		must(conn.Conn().PgConn().CopyTo(r.ctx, &rows, `copy tidemark.`+name+` to stdout (format binary)`))
		r.file(name, rows.String())
	}
	conn.Release()

	r.db.clean()
	watch := startWatch(r.db)
	p := r.startBaseline("limit", r.dir).wait()
	rate := watch.rate("the limit", h.ops, must(time.ParseDuration(p.stdout.String())), p)
	r.db.requireRows(h.operations(), tidemarkTables...)
	return rate
}

// copyRows is the subcommand. It takes the directory of the rows, and prints how
// long the transaction took once they were in memory and the connection open.
func copyRows(ctx context.Context, args []string) {
	require(len(args) == 1, "limit takes a directory")
	var rows [][]byte
	for _, name := range finishedTables {
		rows = append(rows, must(os.ReadFile(filepath.Join(args[0], name))))
	}
	conn := connect(ctx)

	began := time.Now()
	tx := must(conn.Begin(ctx))
	for i, name := range finishedTables {
		must(conn.PgConn().CopyFrom(ctx, bytes.NewReader(rows[i]), `copy tidemark.`+name+` from stdin (format binary)`))
	}
	check(tx.Commit(ctx))
	fmt.Print(time.Since(began))
	check(conn.Close(ctx))
}
