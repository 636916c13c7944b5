package listener

import (
	"context"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/maintain"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/quarantine"
)

// tend does what a stream's leader does beside reading, until ctx ends.
func (s *stream) tend(ctx context.Context) {
	var chores sync.WaitGroup
	defer chores.Wait()
	every := func(interval time.Duration, name string, chore func() error) {
		chores.Go(func() {
			retry.Every(ctx, interval, func() {
				if err := chore(); err != nil && ctx.Err() == nil {
					s.log.Warn().Err(err).Str("chore", name).Msg("a chore failed and will be retried")
				}
			})
		})
	}

	resolved := int64(-1)
	every(2*time.Second, "release held events", func() error { return s.releaseLoose(ctx, &resolved) })
	every(min(10*time.Minute, max(s.rules.Limits.Retention, time.Second)), "clear the quarantine", func() error { return s.clear(ctx) })
	if s.Retention > 0 {
		every(min(10*time.Minute, max(s.Retention, time.Second)), "prune", func() error {
			_, err := s.prune(ctx, s.Retention, ledger.Intent{Actor: s.listener.config.Actor, Reason: "the retention policy"}, false)
			return err
		})
	}
	every(time.Minute, "register webhooks", func() error { return s.registerWebhooks(ctx) })
	for _, hook := range s.Webhooks {
		if !hook.Retired {
			chores.Go(func() {
				hook.Deliver(ctx, s.listener.db.DB, s.Name, func(err error) {
					s.log.Warn().Err(err).Str("webhook", hook.Name).Msg("a delivery failed and will be retried")
				})
			})
		}
	}
}

// releaseLoose finishes what a replay or a discard began, if that process died
// or lacked the stream's definition. It looks only after entries were resolved.
func (s *stream) releaseLoose(ctx context.Context, lastResolved *int64) error {
	counts, err := quarantine.Counts(ctx, s.listener.db.DB)
	var held, resolved int64
	for _, c := range counts {
		switch {
		case c.Stream != s.Name:
		case c.State.Resolved():
			resolved += c.Entries
		case c.Reason == quarantine.Held:
			held += c.Entries
		}
	}
	if err != nil || held == 0 || resolved == *lastResolved {
		return err
	}
	if _, err = s.writer().Release(ctx, ledger.Intent{Actor: s.listener.config.Actor, Reason: "nothing holds them any more"}); err == nil {
		*lastResolved = resolved
	}
	return err
}

func (s *stream) clear(ctx context.Context) error {
	const step = 5000
	w := s.writer()
	for cleared := int64(step); cleared == step; {
		err := w.DoUnchecked(ctx, func(ctx context.Context, t *commit.Transaction) (err error) {
			if cleared, err = quarantine.Clear(ctx, t.Batch, s.rules.Limits.Retention, step); err == nil && cleared == 0 {
				return commit.ErrRollBack
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return commit.ForgetMarks(ctx, w.DB.DB)
}

func (s *stream) registerWebhooks(ctx context.Context) error {
	for _, hook := range s.Webhooks {
		if err := hook.Register(ctx, s.listener.db.DB, s.Name); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) prune(ctx context.Context, age time.Duration, by ledger.Intent, dryRun bool) (Pruned, error) {
	if err := s.registerWebhooks(ctx); err != nil { // one that has never run has been given nothing
		return Pruned{}, err
	}
	return maintain.Prune(ctx, s.writer(), age, by, dryRun)
}
