package horizon

import (
	"context"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/ledger"
)

// Refetch reads single operations again.
func (r *Reader) Refetch(ctx context.Context, tokens []int64) (items []*commit.Item, err error) {
	err = r.onAnyHost(ctx, func(ctx context.Context, host *Host) (progressed bool, err error) {
		p := &pass{Reader: r, host: host, at: new(ledger.Position)}
		if err := p.vet(ctx); err != nil {
			return false, err
		}
		pager := p.newPager(host, nil, nil)
		defer pager.close()
		for ; len(tokens) > 0; tokens, progressed = tokens[1:], true {
			page, err := pager.fetchAnchor(ctx, ledger.Anchor{Token: tokens[0]})
			if err != nil {
				return progressed, err
			}
			chunk, err := pager.chunk(ctx, page)
			if err != nil {
				return progressed, err
			}
			items = append(items, chunk.Items...)
		}
		return progressed, nil
	})
	return items, err
}
