package horizon

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/tidemark/tidemark/ledger"
)

// readAccount reads one account's own feed through a ledger. Such a feed jumps
// over ledgers by nature, so all that can be checked is that the host's history
// reaches back to where the stream stands. Every read begins at the last
// operation, so what a lagging host left out comes with the next.
func (p *pass) readAccount(ctx context.Context, last uint32) error {
	if p.root.Oldest > p.at.Ledger+1 {
		return missingLedgers(p.at.Ledger+1, p.root.Oldest-1)
	}
	pager := p.newPager(p.host, nil, nil)
	defer pager.close()
	until := min(lastToken(last), p.until)
	for confirmations := 0; ; {
		var page []record
		err := insist(ctx, func() (err error) {
			query := pageQuery(p.at.Token, pageLimit)
			query.Set("join", "transactions") // scattered transactions would each cost a request
			page, err = pager.fetchOperations(ctx, request{path: "/accounts/" + p.Rules.Account + "/operations", query: query})
			if statusOf(err) == http.StatusNotFound { // the account has no history yet
				page, err = nil, nil
			}
			return err
		})
		if err != nil {
			return err
		}
		served := len(page)
		page = slices.DeleteFunc(page, func(r record) bool { return r.token > until })
		var to ledger.Position
		if len(page) > 0 {
			to = ledger.After(page[len(page)-1].token)
			to.Anchor = page[len(page)-1].anchor()
		}
		if confirmations++; len(page) > 0 {
			confirmations = 0
		}
		// No later read will make up for a lagging host at the end of a range.
		done := len(page) < served || served < pageLimit && (last < p.lastLedger() || confirmations == 4)
		if done {
			if to.Ledger = ledger.After(until).Ledger; to.Ledger == p.root.Latest {
				to.LedgerClosedAt = p.root.LatestClosedAt
			}
		} else if len(page) > 0 && to.Token <= p.at.Token {
			return fmt.Errorf("the account's feed does not move on from %d", p.at.Token)
		}

		chunk, err := pager.chunk(ctx, page)
		if err != nil {
			return err
		}
		chunk.To = to
		if err := p.emit(chunk); err != nil || done {
			return err
		}
	}
}
