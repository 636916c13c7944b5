package listener

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/ledger"
)

// RunOptions vary one run. The zero value runs every stream for ever.
type RunOptions struct {
	// Stream runs only the stream of that name.
	Stream string

	// Start overrides [Stream.Start] at a first start. Later, a position behind
	// the cursor replays from there, [Now] just resumes, and one ahead of the
	// cursor halts if there are operations in between.
	Start Position

	// End makes the run end there. Such a run takes no lease, so it works
	// beside a live daemon.
	End Position

	// AcceptGap skips to a Start that is ahead of the cursor, or else over the
	// first missing history on the way to the tip. It records the gap, and needs a Reason.
	AcceptGap bool
	Reason    string
}

// Run migrates the database and follows every stream until ctx ends, when it
// returns nil. It outlasts any outage of Postgres or Horizon. It fails with a
// [*HaltError] when every Horizon stream needs an operator.
func (l *Listener) Run(ctx context.Context) error {
	_, err := l.RunWith(ctx, RunOptions{})
	return err
}

// RunWith is [Listener.Run] with options. It returns each stream's outcomes.
// Only one run at a time may use a Listener.
func (l *Listener) RunWith(ctx context.Context, options RunOptions) (map[string]Tally, error) {
	sessions, err := l.plan(options)
	if err != nil {
		return nil, err
	}
	defer l.client.Close()
	for _, s := range sessions {
		s.monitor.begin()
		l.metrics.Declare(s.Name)
	}
	if err = l.prepare(ctx, sessions); err == nil && options.End.IsZero() {
		err = l.lead(ctx, sessions)
	} else if err == nil {
		err = runToEnd(ctx, sessions)
	}

	tallies := map[string]Tally{}
	for _, s := range sessions {
		tallies[s.Name] = s.monitor.end()
	}
	if ctx.Err() != nil {
		err = nil
	}
	return tallies, err
}

// Validate returns the [*UsageError] that a run of a configuration with these
// options would begin with, if any. It needs no database.
func (o RunOptions) Validate(config Config) error {
	l, err := New(nil, config)
	if err == nil {
		_, err = l.plan(o)
	}
	return err
}

func (l *Listener) plan(options RunOptions) (sessions []*session, err error) {
	switch {
	case options.AcceptGap && strings.TrimSpace(options.Reason) == "":
		return nil, fault.Usage("--accept-gap needs a --reason for the audit log")
	case options.End.Precedes(options.Start):
		return nil, fault.Usage("--end-cursor %s lies before --start-cursor %s", options.End, options.Start)
	}
	if options.Stream != "" {
		if _, err := l.stream(options.Stream); err != nil {
			return nil, err
		}
	}
	for _, s := range l.streams {
		switch {
		case s.Name == PushedStream && (!l.config.Push.Enabled || !options.End.IsZero()):
		case s.Name == PushedStream:
			sessions = append(sessions, &session{stream: s})
		case options.Stream == "" || options.Stream == s.Name:
			if _, err := s.reader(ledger.Cursor{}); err != nil {
				return nil, err
			}
			sessions = append(sessions, &session{stream: s, options: options})
		}
	}
	if sessions == nil {
		return nil, fault.Usage("there is no stream to run")
	}
	return sessions, nil
}

// prepare waits for the database, migrates it and checks the projections.
func (l *Listener) prepare(ctx context.Context, sessions []*session) error {
	// A wrong password, database or privilege does not come right by waiting.
	hopeless := []string{"28", "3D", "42"}
	delays := retry.NewBackoff(100*time.Millisecond, 3*time.Second)
	for {
		ran, err := l.Migrate(ctx)
		if ran > 0 && err == nil {
			l.log.Info().Str("schema", l.config.Schema).Msg("migrated")
		}
		for _, s := range sessions {
			if err == nil {
				err = s.rules.CheckProjections(ctx, l.db.Pgx, l.config.Schema)
			}
		}
		if err == nil || retry.IsPermanent(err) || ctx.Err() != nil {
			return err
		}
		if pg, ok := errors.AsType[*pgconn.PgError](err); ok && slices.Contains(hopeless, pg.Code[:2]) {
			return fault.Usage("the database refuses: %w; check --database-url and the role's privileges", err)
		}
		l.log.Warn().Err(err).Msg("the database is unreachable; retrying")
		if err := delays.Wait(ctx); err != nil {
			return err
		}
	}
}

func runToEnd(ctx context.Context, sessions []*session) error {
	errs := make([]error, len(sessions))
	var running sync.WaitGroup
	for i, s := range sessions {
		running.Go(func() {
			if err := s.run(ctx); err != nil {
				errs[i] = fmt.Errorf("stream %s: %w", s.Name, err)
			}
		})
	}
	running.Wait()
	return errors.Join(errs...)
}
