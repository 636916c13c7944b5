// Command library embeds Tidemark, and keeps a running total of what one
// account has received.
//
//	DATABASE_URL=postgres://… go run ./docs/examples/library G…
package main

import (
	"context"
	"log"
	"os"
	"os/signal"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tidemark/tidemark/listener"
	"github.com/tidemark/tidemark/projection"
)

const schema = `create table if not exists received (asset text primary key, total numeric not null)`

// received adds each transfer to a total. That is safe only because each event is applied exactly once.
func received(account string) projection.Projection {
	const add = `
		insert into received values ($1, $2)
		on conflict (asset) do update set total = received.total + excluded.total`
	return projection.Projection{
		Name:  "received",
		Order: projection.AnyOrder,
		Apply: func(ctx context.Context, tx pgx.Tx, batch projection.Batch) error {
			var statements pgx.Batch
			for _, transfer := range batch.Transfers() {
				if transfer.To == account {
					statements.Queue(add, transfer.Asset, transfer.Amount)
				}
			}
			return tx.SendBatch(ctx, &statements).Close()
		},
	}
}

func run(ctx context.Context, databaseURL string, stream listener.Stream) error {
	pool, err := pgxpool.New(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer pool.Close()
	if _, err := pool.Exec(ctx, schema); err != nil {
		return err
	}

	stream.Name, stream.Projections = "received", []projection.Projection{received(stream.Account)}
	l, err := listener.New(pool, listener.Config{
		Streams: []listener.Stream{stream},
		OnEvent: func(_ string, e *projection.Event) { log.Println("committed", e.Type, e.OperationID) },
	})
	if err != nil {
		return err
	}
	return l.Run(ctx)
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: library ACCOUNT")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Getenv("DATABASE_URL"), listener.Stream{Network: listener.Testnet, Account: os.Args[1]})
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
