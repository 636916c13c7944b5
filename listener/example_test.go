package listener_test

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/quarantine"
)

// Store every payment on testnet from now on, and log each after its commit.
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

// Follow the applied events, from this process or any other.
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

// Read a range of ledgers, and stop.
func ExampleListener_RunWith() {
	var l *listener.Listener // from New
	options := listener.RunOptions{Start: listener.AtLedger(1000), End: listener.AtLedger(2000)}
	outcomes, err := l.RunWith(context.Background(), options)
	if err != nil {
		log.Fatal(err)
	}
	log.Println(outcomes["payments"].Applied, "new,", outcomes["payments"].Duplicate, "already stored")
}

// Push an event of your own. Pushing it again is harmless.
func ExampleListener_Push() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	l, err := listener.New(pool, listener.Config{Push: listener.Push{Enabled: true}})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := l.Migrate(ctx); err != nil { // Run would do this too
		log.Fatal(err)
	}
	event := []byte(`{
		"contractId": "billing", "eventId": "invoice-7", "sequence": 1, "timestamp": "2026-01-05T12:00:00Z",
		"type": "invoice.paid", "payload": {"total": 12.5}
	}`)
	receipts, err := l.Push(ctx, event, event)
	if err != nil {
		log.Fatal(err)
	}
	log.Println(receipts[0].Status, receipts[1].Status) // applied duplicate
}

// Replay the oldest event that made a projection fail, now that the cause is mended.
func ExampleListener_Replay() {
	var l *listener.Listener // from New
	ctx := context.Background()
	failed, err := l.Quarantine(ctx, quarantine.Filter{Reason: quarantine.ProjectionFailed}, 0, 1)
	if err != nil {
		log.Fatal(err)
	}
	for _, entry := range failed.Entries {
		log.Println(entry.OperationID, "failed:", entry.Detail)
		summary, err := l.Replay(ctx, quarantine.Request{
			IDs: []int64{entry.ID}, // or All, with a filter
			By:  ledger.Intent{Actor: "alice", Reason: "the customer exists now"},
		})
		if err != nil {
			log.Fatal(err)
		}
		log.Println(summary.Counts[quarantine.ResultApplied], "applied")
	}
}

// Watch a new account, and take in its operations from the ledgers that the stream has already passed.
func ExampleListener_Backfill() {
	var l *listener.Listener // from New, with a stream whose filter sets WatchedAccounts
	ctx := context.Background()
	accounts := []string{"GAAZI4TCR3TY5OJHCTJC2A4QSY6CJWJH5IAJTGKIN2ER7LBNVKOCCWN7"}
	by := ledger.Intent{Actor: "alice", Reason: "a new customer"}
	if _, err := l.Watch(ctx, "deposits", accounts, by); err != nil {
		log.Fatal(err)
	}
	done, err := l.Backfill(ctx, listener.Backfill{
		Stream: "deposits", Start: listener.AtLedger(1000), End: listener.Now, Accounts: accounts, By: by,
	})
	if err != nil {
		log.Fatal(err)
	}
	log.Println(done.Applied, "operations were missing")
}

// Compare a range of what is stored with Horizon.
func ExampleListener_Verify() {
	var l *listener.Listener // from New
	observer := listener.Observer{
		Finding: func(f listener.Finding) { log.Println(f.OperationID, f.Kind, f.Detail) },
	}
	done, err := l.Verify(context.Background(), "payments", listener.AtLedger(1000), listener.Now, observer)
	if err != nil {
		log.Fatal(err)
	}
	log.Println(done.Operations, "compared,", done.Findings, "wrong")
}

// Show how each stream is doing, whichever process runs it.
func ExampleListener_Status() {
	var l *listener.Listener // from New
	streams, err := l.Status(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range streams {
		log.Printf("%s is %s, %d ledgers behind, with %d in quarantine", s.Name, s.State, s.LagLedgers, s.Unresolved())
	}
}
