package main

import (
	"context"
	"testing"
	"time"

	"github.com/tidemark/tidemark/listener"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/tidemarktest"
)

var (
	wallet   = tidemarktest.Account("wallet")
	payments = tidemarktest.Tx{Ops: []tidemarktest.Op{
		tidemarktest.Payment(wallet, tidemarktest.Native, "1.5"),
		tidemarktest.Payment(tidemarktest.Account("other"), tidemarktest.Native, "100"),
		tidemarktest.Payment(tidemarktest.Muxed(wallet, 7), tidemarktest.Native, "2"),
	}}
)

// This tests the projection alone: the kit runs it over a ledger with the payments.
func TestReceived(t *testing.T) {
	pool := tidemarktest.Database(t)
	if _, err := pool.Exec(t.Context(), schema); err != nil {
		t.Fatal(err)
	}
	kit := tidemarktest.New(t, pool, listener.Stream{Projections: []projection.Projection{received(wallet)}})
	kit.Apply(payments)

	var total string
	err := pool.QueryRow(t.Context(), `select total::text from received`).Scan(&total)
	if err != nil || total != "3.5000000" {
		t.Errorf("got %s, %v", total, err)
	}
}

// This tests the whole program, and uses the kit only for its simulated Horizon.
func TestTheProgramFollowsAnAccount(t *testing.T) {
	pool := tidemarktest.Database(t)
	kit := tidemarktest.New(t, pool, listener.Stream{})
	totals := func() (rows string, err error) {
		const query = `select string_agg(asset || ' ' || total, ', ') from received`
		err = pool.QueryRow(t.Context(), query).Scan(&rows)
		return rows, err
	}
	await := func(want string) {
		t.Helper()
		for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(10 * time.Millisecond) {
			got, err := totals() // fails until the program has written its first row
			if got == want {
				return
			}
			if time.Now().After(deadline) {
				t.Fatalf("got %q, %v; want %q", got, err, want)
			}
		}
	}

	kit.Apply(payments)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		ended <- run(ctx, pool.Config().ConnString(), listener.Stream{
			Horizon: []listener.Endpoint{{URL: kit.HorizonURL}},
			Account: wallet,
			Start:   listener.Oldest,
		})
	}()
	await("native 3.5000000")
	kit.Apply(payments)
	await("native 7.0000000")

	stop()
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
	if got, err := totals(); got != "native 7.0000000" {
		t.Errorf("after the stop, got %q, %v", got, err)
	}
}
