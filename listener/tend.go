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

	// With no ordered projection, only one that was retired can have left events held.
	resolved, releaseInterval := int64(-1), 2*time.Second
	if s.rules.Scope() == quarantine.NoHolds {
		releaseInterval = time.Minute
	}
	every(releaseInterval, "release held events", func() error { return s.releaseLoose(ctx, &resolved) })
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
	held, resolved, err := quarantine.Tally(ctx, s.listener.db.DB, s.Name)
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
	return maintain.Prune(ctx, s.writer(), s.Webhooks, age, by, dryRun)
}
