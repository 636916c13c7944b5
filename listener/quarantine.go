package listener

import (
	"context"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/store/worklist"
	"github.com/tidemark/tidemark/internal/streams"
	"github.com/tidemark/tidemark/quarantine"
)

// Quarantine lists up to limit of the entries that a filter selects, oldest first. For the first page after is zero,
// and for each later one it is the Next of the page before. A limit below 1 counts as 1.
func (l *Listener) Quarantine(
	ctx context.Context, f quarantine.Filter, after int64, limit int,
) (quarantine.Listing, error) {
	if err := worklist.ValidateFilter(f); err != nil {
		return quarantine.Listing{}, exported(fault.Usage("%w", err))
	}
	return worklist.List(ctx, l.db, f, after, max(limit, 1))
}

// Replay tries again to apply quarantined events, in chain order and under this listener's configuration. An event that
// still fails gets a new entry. It works in batches, each of which commits with its own row in the audit log, so after
// an error some entries may be resolved already. It then applies the events that the entries held, and rebuilds any
// ordered projection that has missed a backfilled event, which can take long.
func (l *Listener) Replay(ctx context.Context, r quarantine.Request) (done quarantine.Summary, err error) {
	r.By, err = l.intent(r.By, r.DryRun)
	if err != nil {
		return done, err
	}
	done, err = l.resolver(l.streams.Configured).Replay(ctx, r)
	return done, exported(err)
}

// Discard resolves quarantined events without applying them, and records that in the audit log. The event ledger keeps
// them, so another delivery of one is a duplicate.
func (l *Listener) Discard(ctx context.Context, r quarantine.Request) (done quarantine.Summary, err error) {
	r.By, err = l.intent(r.By, r.DryRun)
	if err != nil {
		return done, err
	}
	done, err = l.resolver(l.streams.Any).Discard(ctx, r)
	return done, exported(err)
}

func (l *Listener) resolver(find func(name string) (*streams.Stream, error)) *commit.Resolver {
	return &commit.Resolver{DB: l.db, Open: func(name string) (*commit.Writer, commit.Refetch, error) {
		s, err := find(name)
		if err != nil {
			return nil, nil, err
		}
		return s.Writer(), s.Refetch, nil
	}}
}
