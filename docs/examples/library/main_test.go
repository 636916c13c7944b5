package main

import (
	"context"
	"testing"

	"github.com/tidemark/tidemark/internal/test/pgtest"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/listener"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/tidemarktest"
)

func TestMain(m *testing.M) { testbed.Main(m) }

var (
	wallet   = tidemarktest.Account("wallet")
	payments = tidemarktest.Tx{Ops: []tidemarktest.Op{
		tidemarktest.Payment(wallet, tidemarktest.Native, "1.5"),
		tidemarktest.Payment(tidemarktest.Account("other"), tidemarktest.Native, "100"),
		tidemarktest.Payment(tidemarktest.Muxed(wallet, 7), tidemarktest.Native, "2"),
	}}
)

// This is how a user tests a projection, with a pool of their own.
func TestReceived(t *testing.T) {
	pool := pgtest.Pool(t)
	if _, err := pool.Exec(t.Context(), schema); err != nil {
		t.Fatal(err)
	}
	kit := tidemarktest.New(t, pool, listener.Stream{Projections: []projection.Projection{received(wallet)}})
	kit.Apply(payments)

	var total string
	if err := pool.QueryRow(t.Context(), `select total::text from received`).Scan(&total); err != nil || total != "3.5000000" {
		t.Errorf("got %s, %v", total, err)
	}
}

func TestTheProgramFollowsAnAccount(t *testing.T) {
	b := testbed.New(t)
	b.Chain.Close(payments)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		ended <- run(ctx, b.DatabaseURL, listener.Stream{Horizon: []listener.Endpoint{{URL: b.HorizonURL}}, Account: wallet, Start: listener.Oldest})
	}()
	b.AwaitTip("received")
	b.Chain.Close(payments)
	b.AwaitTip("received")
	stop()
	b.Must(<-ended)
	b.WantRows(`select * from received`, "native|7.0000000")
}
