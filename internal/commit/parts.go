package commit

import (
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/internal/chain"
)

// partSize is how many events a writer puts in one transaction. It starts with
// no limit, shrinks when applying a batch times out, and grows back while
// commits are quick. So a slow projection gets through any backlog.
type partSize struct {
	most int // 0 for no limit
}

// of returns how many of n events to take next.
func (p partSize) of(n int) int {
	if p.most == 0 {
		return n
	}
	return min(n, p.most)
}

// failed notes that applying so many events gave an error.
func (p *partSize) failed(events int, err error) {
	const queryCanceled = "57014" // by statement_timeout
	pg, _ := errors.AsType[*pgconn.PgError](err)
	if errors.Is(err, errTimeout) || pg != nil && pg.Code == queryCanceled {
		p.most = max(events/4, 1)
	}
}

// committed notes how long a part took, against the shortest time limit of a projection.
func (p *partSize) committed(events int, took, limit time.Duration) {
	if events == p.most && took < limit/4 {
		p.most *= 2
	}
}

// split returns a delivery's first n items as a delivery of their own, and the rest.
func (d Delivery) split(n int) (first, rest Delivery) {
	if n == len(d.Items) {
		return d, Delivery{}
	}
	first, rest = d, d
	first.Items, rest.Items = d.Items[:n], d.Items[n:]
	if d.To.Token == 0 { // it moves no cursor
		return first, rest
	}
	first.To = chain.Bookmark{Token: d.After}
	for _, item := range first.Items {
		if item.PagingToken > first.To.Token {
			first.To = chain.After(item.PagingToken)
			first.To.Anchor.Token = item.PagingToken
			if item.Readable() {
				first.To.Anchor.TransactionHash, first.To.Anchor.ClosedAt = item.TransactionHash, item.ClosedAt
			}
		}
	}
	rest.After = first.To.Token
	return first, rest
}
