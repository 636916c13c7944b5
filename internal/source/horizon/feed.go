package horizon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/tidemark/tidemark/internal/chain"
	"github.com/tidemark/tidemark/internal/source"
)

// feedHead is where an account's feed ends on the host that answered.
type feedHead struct {
	newest  int64  // the account's newest operation, or zero if the host shows none
	reached uint32 // the host's newest ledger, or zero if the answer does not tell, as a 404 does not
}

// inconclusive reports whether the head could hide operations from the stream.
func (h feedHead) inconclusive() bool { return h.newest == 0 || h.reached == 0 }

// feedHead asks for the account's newest operation before `now`. Horizon repeats
// in the page's own link what it took `now` to be, so one answer says both how
// far the host has got and what the account has done until then. The root cannot
// stand in for that: behind a balancer it may come from another host.
func (h Source) feedHead(ctx context.Context, account string) (head feedHead, err error) {
	type page struct {
		Links struct {
			Self struct {
				Href string `json:"href"`
			} `json:"self"`
		} `json:"_links"`
		Embedded struct {
			Records []located `json:"records"`
		} `json:"_embedded"`
	}
	query := url.Values{"cursor": {"now"}, "order": {"desc"}, "limit": {"1"}}
	answer, err := fetchOne[page](ctx, h, source.Request{Path: feedPath(account), Query: query})
	switch {
	case source.StatusOf(err) == http.StatusNotFound:
		return head, nil
	case err != nil:
		return head, err
	case len(answer.Embedded.Records) > 0:
		head.newest = answer.Embedded.Records[0].Token
	}
	head.reached = linkedLedger(answer.Links.Self.Href)
	return head, nil
}

func feedPath(account string) string { return "/accounts/" + account + "/operations" }

// linkedLedger returns the last ledger that lies whole before a link's cursor, or zero.
func linkedLedger(link string) uint32 {
	address, err := url.Parse(link)
	if err != nil {
		return 0
	}
	cursor, err := strconv.ParseInt(address.Query().Get("cursor"), 10, 64)
	if err != nil || cursor == chain.Forever {
		return 0
	}
	return chain.After(cursor).Ledger
}

var errLostHistory = errors.New("the account's feed has lost its history")

// checkedFeedHead refuses a head that lacks an operation which the feed is known to
// have had, unless the host has pruned that one's ledger. It repeats the one request
// by itself: in turn with a request for the root, it could meet the same host of a
// round-robin balancer every time.
func (s *hostSession) checkedFeedHead(ctx context.Context) (head feedHead, err error) {
	var lacking int64
	err = source.RetryRequest(ctx, func() (err error) {
		if head, err = s.host.feedHead(ctx, s.Account); err != nil {
			return err
		}
		s.NoteAccountOperation(head.newest)
		lacking = s.NewestAccountOperation()
		if head.newest >= lacking || chain.LedgerOf(lacking) > cmp.Or(head.reached, s.Root.Latest) {
			lacking = 0
		}
		if lacking != 0 && chain.LedgerOf(lacking) >= s.Root.Oldest {
			return fmt.Errorf("%w: it lacks operation %d, which is not pruned", errLostHistory, lacking)
		}
		return nil
	})
	if lacking == 0 || err != nil && !errors.Is(err, errLostHistory) {
		return head, err
	}
	if kept, failure := s.stillKeeps(ctx, lacking); failure != nil || !kept {
		return head, failure
	}
	return head, err
}

// stillKeeps reports whether the host has yet to prune an operation. It fails if
// the host has pruned ledgers that the stream has not read.
func (s *hostSession) stillKeeps(ctx context.Context, token int64) (bool, error) {
	if chain.LedgerOf(token) >= s.Root.Oldest {
		if err := source.RetryRequest(ctx, func() error { return s.refreshRoot(ctx) }); err != nil {
			return false, err
		}
	}
	return chain.LedgerOf(token) >= s.Root.Oldest, s.CheckNotPruned()
}
