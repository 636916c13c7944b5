package listener

import (
	"context"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/store/worklist"
	"github.com/tidemark/tidemark/internal/streams"
	"github.com/tidemark/tidemark/quarantine"
)

// Quarantine returns up to limit entries after the one with that id, oldest first.
func (l *Listener) Quarantine(ctx context.Context, f quarantine.Filter, after int64, limit int) (quarantine.Listing, error) {
	if err := worklist.ValidateFilter(f); err != nil {
		return quarantine.Listing{}, exported(fault.Usage("%w", err))
	}
	return worklist.List(ctx, l.db, f, after, max(limit, 1))
}

// Replay runs quarantined events through the commit path again, in chain order and under this configuration. One that
// is still not understood gets a new entry. Each batch is audited in its own transaction.
func (l *Listener) Replay(ctx context.Context, r quarantine.Request) (done quarantine.Summary, err error) {
	if r.By, err = l.intent(r.By, r.DryRun); err != nil {
		return done, err
	}
	done, err = l.resolver(l.streams.Configured).Replay(ctx, r)
	return done, exported(err)
}

// Discard gives up on quarantined events, audited. The event ledger keeps them, so they stay duplicates.
func (l *Listener) Discard(ctx context.Context, r quarantine.Request) (done quarantine.Summary, err error) {
	if r.By, err = l.intent(r.By, r.DryRun); err != nil {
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
