package commit

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/ledger"
)

const scanPage = 2000

// Scan reads a range of the stream's ledger in chain order and visits it page
// by page, as items under today's rules. Each item's Result holds its status.
// The next page is fetched while the last is decoded and visited.
func (r *Rules) Scan(ctx context.Context, db ledger.DB, page ledger.Page, visit func([]*Item) error) error {
	page.Limit = scanPage
	group, ctx := errgroup.WithContext(ctx)
	pages := make(chan []ledger.Record, 1)
	group.Go(func() error {
		defer close(pages)
		for {
			records, err := ledger.Read(ctx, db, r.Stream, page)
			if err != nil || len(records) == 0 {
				return err
			}
			select {
			case pages <- records:
				page = page.Next(&records[len(records)-1].Event)
				page.Limit = min(2*len(records), scanPage) // large payloads make short pages
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	group.Go(func() error {
		var parser ledger.Parser
		for records := range pages {
			items := make([]*Item, len(records))
			for i, record := range records {
				parser.Reset()
				items[i], _ = r.Restore(&parser, record.Event, record.Status == ledger.Applied)
				items[i].FeedPosition, items[i].Result.Outcome = record.FeedPosition, record.Status
			}
			if err := visit(items); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}
