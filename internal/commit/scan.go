package commit

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/internal/classify"
	"github.com/tidemark/tidemark/internal/postgres"
	"github.com/tidemark/tidemark/internal/store"
	"github.com/tidemark/tidemark/ledger"
)

const scanPage = 2000

// Scanned is a stored event, classified under today's rules.
type Scanned struct {
	*classify.Item
	Status ledger.Outcome
}

// Scan reads a range of the stream's event ledger in chain order and visits it page by page.
// The next page is fetched while the last is decoded and visited.
func (r *Rules) Scan(ctx context.Context, db postgres.DB, page store.Page, visit func([]Scanned) error) error {
	page.Limit = scanPage
	group, ctx := errgroup.WithContext(ctx)
	pages := make(chan []store.Row, 1)
	group.Go(func() error {
		defer close(pages)
		for {
			rows, err := store.Read(ctx, db, r.Stream, page)
			if err != nil || len(rows) == 0 {
				return err
			}
			select {
			case pages <- rows:
				page = page.Next(rows)
				page.Limit = min(2*len(rows), scanPage) // large payloads make short pages
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	group.Go(func() error {
		var parser canonical.Parser
		for rows := range pages {
			items := make([]Scanned, len(rows))
			for i, row := range rows {
				record := RecordOf(row)
				parser.Reset()
				items[i].Item, _ = r.Restore(&parser, record.Event, record.Status == ledger.Applied)
				items[i].FeedPosition, items[i].Status = record.FeedPosition, record.Status
			}
			if err := visit(items); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}
