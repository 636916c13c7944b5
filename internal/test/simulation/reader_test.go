package simulation

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/tidemark/tidemark/internal/postgres"
	"github.com/tidemark/tidemark/internal/store"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
)

// A fedEvent is an event as a feed's reader got it.
type fedEvent struct {
	*event
	resumeToken string
}

// readFeed follows a stream's feed to the end of the scenario, over the shell's
// wire. It keeps nothing but its token, which it stores for pruning to wait for.
// If a restore has made that token void, it goes back to where the backup was.
func (w *world) readFeed(b *book) {
	w.Exec(`insert into tidemark.feed_readers (stream_name, name) values ($1, 'reader')`, b.stream)
	p, d, token := w.newProcess(w.shell), newDice(w.seed, 1), ""
	read := func() error {
		w.reading.RLock()
		defer w.reading.RUnlock()
		events, err := p.Feed(w.ctx, b.stream, token, pick(d, 1, 20, 5000, 5000), 0)
		if refusal, ok := errors.AsType[*listener.PositionError](err); ok && refusal.Status == http.StatusConflict {
			token, err = w.oracle.refused(b, refusal)
			return err
		}
		if err != nil {
			return err
		}
		w.fail(w.oracle.fed(b, events))
		if len(events) > 0 {
			token = events[len(events)-1].ResumeToken
			const store = `update tidemark.feed_readers set resume_token = $2 where stream_name = $1`
			_, err = p.on.pool.Exec(w.ctx, store, b.stream, token)
		}
		return err
	}
	w.Must(store.CreateStream(w.Context(), postgres.OnPool(w.Pool, ledger.DefaultSchema).DB, b.stream, string(b.kind)))
	w.tasks.Go(func() {
		for w.ctx.Err() == nil {
			if err := read(); err != nil && !p.lostItsWire(err) {
				w.fail(fmt.Errorf("the feed of %s: %w", b.stream, err))
			}
			w.sleep(d.milliseconds(20, 400))
		}
	})
}

// fed records that a reader's token was accepted, and what followed it.
func (o *oracle) fed(b *book, page []listener.FeedEvent) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	// By accepting the token, the feed claims that all before it is unchanged. The next check tests that.
	for _, read := range b.doubted {
		read.fed = true
	}
	b.feed, b.doubted = append(b.feed, b.doubted...), nil
	for _, got := range page {
		e := b.byID[got.OperationID]
		switch {
		case e == nil:
			return fmt.Errorf("the feed of %s has %s, which is none of its events", b.stream, got.OperationID)
		case e.fed:
			return fmt.Errorf("the feed of %s repeats %s", b.stream, e.id)
		case got.Position != int64(len(b.feed)+1):
			return fmt.Errorf("the feed of %s goes from position %d to %d", b.stream, len(b.feed), got.Position)
		}
		e.fed, b.feed = true, append(b.feed, fedEvent{e, got.ResumeToken})
	}
	return nil
}

// refused records that a reader's token is void, and returns the last one that no restore has touched.
func (o *oracle) refused(b *book, refusal error) (token string, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(b.doubted) == 0 {
		return "", fmt.Errorf("a token that no restore has touched is refused: %w", refusal)
	}
	b.doubted = nil
	if len(b.feed) == 0 {
		return "", nil
	}
	return b.feed[len(b.feed)-1].resumeToken, nil
}

func (o *oracle) feedsAreRead() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return !slices.ContainsFunc(o.books, func(b *book) bool { return len(b.feed) < b.last.fed || len(b.doubted) > 0 })
}
