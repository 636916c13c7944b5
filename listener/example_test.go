package listener_test

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tidemark/tidemark/listener"
	"github.com/tidemark/tidemark/projection"
)

func Example() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	l, err := listener.New(pool, listener.Config{
		Network: listener.Testnet,
		Streams: []listener.Stream{{Name: "payments", Filter: listener.Filter{Types: []string{"payment"}}}},
		OnEvent: func(_ string, e *projection.Event) { log.Println(e.Transfers[0].Amount, e.Transfers[0].Asset) },
	})
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(l.Run(ctx))
}

func ExampleListener_Feed() {
	var l *listener.Listener // from New
	after := ""              // store it with the effects of each event
	for {
		events, err := l.Feed(context.Background(), "payments", after, 1000, 30*time.Second)
		if err != nil {
			log.Fatal(err)
		}
		for _, e := range events {
			log.Println(e.Position, e.OperationID)
			after = e.ResumeToken
		}
	}
}
