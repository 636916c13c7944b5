package commit

import (
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// batchLimit is the most events that a writer puts in one transaction. At first there is no limit. It shrinks when
// applying a batch times out, and grows back while commits are quick. So a slow projection gets through any backlog.
type batchLimit struct {
	most int // 0 for no limit
}

// take returns how many of n events to take next.
func (l batchLimit) take(n int) int {
	if l.most == 0 {
		return n
	}
	return min(n, l.most)
}

// shrinkIfTimedOut lowers the limit to a quarter of a batch, if applying that batch ended in a timeout.
func (l *batchLimit) shrinkIfTimedOut(events int, err error) {
	const queryCanceled = "57014" // by statement_timeout
	pg, _ := errors.AsType[*pgconn.PgError](err)
	if errors.Is(err, errTimeout) || pg != nil && pg.Code == queryCanceled {
		l.most = max(events/4, 1)
	}
}

// growIfQuick doubles the limit after a full batch that took less than a quarter of the projections' shortest timeout.
func (l *batchLimit) growIfQuick(events int, took, timeout time.Duration) {
	if events == l.most && took < timeout/4 {
		l.most *= 2
	}
}
