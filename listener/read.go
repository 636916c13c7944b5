package listener

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/feed"
	"github.com/tidemark/tidemark/ledger"
)

// Feed returns up to limit of a stream's applied events, in commit order, after
// the one whose ResumeToken is given, or from the oldest for the empty token. If
// there are none it waits for some, at most for wait. A token that no longer
// names its event is refused with a [*PositionError].
func (l *Listener) Feed(ctx context.Context, stream, after string, limit int, wait time.Duration) ([]FeedEvent, error) {
	s, err := l.storedStream(stream)
	if err != nil {
		return nil, err
	}
	return feed.Read(ctx, l.db.DB, s.Name, after, limit, wait)
}

// History returns up to limit of a contract's applied pushed events in order of
// sequence, after the given one, or from the first for nil. Large events end the
// page early, at [ledger.PageBytes].
func (l *Listener) History(ctx context.Context, contractID string, after *ledger.Event, limit int) ([]ledger.Record, error) {
	page := ledger.Page{AfterToken: -1, Through: math.MaxInt64, Limit: limit}
	if after != nil {
		page = page.Next(after)
	}
	return ledger.History(ctx, l.db.DB, PushedStream, contractID, page)
}

// Rejections lists rejected deliveries, newest first.
func (l *Listener) Rejections(ctx context.Context, q ledger.RejectionQuery) ([]ledger.Rejection, error) {
	if codes := []ledger.Code{ledger.CodeConflict, ledger.CodeStale, ledger.CodeInvalid}; q.Code != "" && !slices.Contains(codes, q.Code) {
		return nil, fault.Usage("code: takes one of %v", codes)
	}
	return ledger.Rejections(ctx, l.db.DB, q)
}

// AuditLog lists what operators and Tidemark itself have done, newest first.
func (l *Listener) AuditLog(ctx context.Context, q ledger.AuditQuery) ([]ledger.AuditEntry, error) {
	return ledger.AuditLog(ctx, l.db.DB, q)
}

// Audit adds a row to the audit log, for something that the caller did.
func (l *Listener) Audit(ctx context.Context, stream, action string, by ledger.Intent, detail map[string]string) error {
	return ledger.Audit(ctx, l.db.DB, stream, action, by, detail)
}
