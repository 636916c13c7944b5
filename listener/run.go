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

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/migrations"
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

	// AcceptGap skips what lies between the cursor and Start, which must be a
	// ledger or a paging token. At a first start, it skips the history from Start
	// on that no endpoint has. It records the gap, and needs a Reason. It skips no
	// other gap and replays nothing, so it is safe to give it at every start.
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
// A run with an End that ctx stops first returns the context's error. Only one
// run at a time may use a Listener.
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
		err = l.runToEnd(ctx, sessions)
	}

	tallies := map[string]Tally{}
	for _, s := range sessions {
		tallies[s.Name] = s.monitor.end()
	}
	if ctx.Err() != nil && options.End.IsZero() {
		err = nil
	} else if ctx.Err() != nil && err != nil {
		err = fmt.Errorf("the run was stopped before its end: %w", ctx.Err())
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
	case options.AcceptGap && (options.Start.IsZero() || options.Start == Oldest || options.Start == Now):
		return nil, fault.Usage("--accept-gap must name its gap: give --start-cursor ledger:N, the first ledger after it")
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
		err := l.checkAndMigrate(ctx, sessions)
		l.db.ReconnectIfReadOnly(err)
		if err == nil || retry.IsPermanent(err) || ctx.Err() != nil {
			return err
		}
		if pg, ok := errors.AsType[*pgconn.PgError](err); ok && slices.Contains(hopeless, pg.Code[:2]) {
			return fault.Usage("the database refuses: %w; check --database-url and the role's privileges", err)
		}
		l.log.Warn().Err(err).Msg("the start failed and will be retried")
		if err := delays.Wait(ctx); err != nil {
			return err
		}
	}
}

func (l *Listener) checkAndMigrate(ctx context.Context, sessions []*session) error {
	if _, err := l.process.StartedAt(ctx, l.db.DB); err != nil {
		return err
	}
	version, err := l.schemaVersion(ctx)
	if err != nil {
		return err
	}
	streams := make([]*stream, len(sessions))
	for i, s := range sessions {
		streams[i] = s.stream
	}
	// A migration stops the older processes, so this one must be fit to replace them.
	if version > 0 && version < migrations.Latest() {
		if err := l.checkUpgrade(ctx, streams, version); err != nil {
			return err
		}
	}
	ran, err := l.migrateSchema(ctx)
	if err != nil {
		return err
	}
	if ran > 0 {
		l.log.Info().Str("schema", l.config.Schema).Msg("migrated")
	}
	return l.checkProjections(ctx, streams, migrations.Latest())
}

func (l *Listener) checkUpgrade(ctx context.Context, streams []*stream, version int) error {
	stored, err := commit.ReadStored(ctx, l.db.DB)
	if err != nil {
		return err
	}
	mayBeLed := func(string) (bool, error) { return true, nil } // an older version's leases cannot be read
	for _, s := range streams {
		if err := s.checkStart(ctx, stored, mayBeLed); err != nil {
			return err
		}
	}
	if err := l.checkProjections(ctx, streams, version); err != nil {
		return err
	}

	probes, answers := prober{}, make([][]*probe, len(streams))
	for i, s := range streams {
		answers[i] = probes.of(s, stored[s.Name].Network)
	}
	probes.run(ctx)
	for i, s := range streams {
		if _, err := newestOf(answers[i]); err != nil {
			// It is not wrapped, so that it is retried whatever its kind.
			return fmt.Errorf("the schema is not migrated until stream %s can reach Horizon: %s", s.Name, describe(err))
		}
	}
	return nil
}

func (l *Listener) runToEnd(ctx context.Context, sessions []*session) error {
	if err := l.repair(ctx); err != nil {
		return err
	}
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
