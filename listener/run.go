package listener

import (
	"context"

	"github.com/tidemark/tidemark/internal/runner"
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

func (o RunOptions) internal() runner.Options {
	return runner.Options{Stream: o.Stream, Start: o.Start.at, End: o.End.at, AcceptGap: o.AcceptGap, Reason: o.Reason}
}

// RunWith is [Listener.Run] with options. It returns each stream's outcomes. A run with an End that ctx stops first
// returns the context's error. Only one run at a time may use a Listener.
func (l *Listener) RunWith(ctx context.Context, options RunOptions) (map[string]ledger.Tally, error) {
	defer l.Close()
	tallies, err := l.runner.Run(ctx, options.internal())
	return tallies, exported(err)
}

// Validate returns the [*UsageError] that a run of a configuration with these options would begin with, if any. It
// needs no database.
func (o RunOptions) Validate(config Config) error {
	l, err := New(nil, config)
	if err != nil {
		return err
	}
	return exported(l.runner.Validate(o.internal()))
}

// Migrate brings the schema up to date, fills in what that adds to old rows, and returns how many migrations it took.
// It can be interrupted and run again. [Listener.Run] does all this by itself.
func (l *Listener) Migrate(ctx context.Context) (int, error) {
	ran, err := l.runner.Migrate(ctx)
	return ran, exported(err)
}

// CheckSchema fails unless the schema is the one that this build works with.
func (l *Listener) CheckSchema(ctx context.Context) error { return exported(l.runner.CheckSchema(ctx)) }

// Check is the result of trying one thing that a configuration depends on.
type Check struct {
	Subject string `json:"subject"`
	Detail  string `json:"detail"`
	Err     error  `json:"-"`
	OK      bool   `json:"ok"`
}

// Check tries the database, each SQL projection and each endpoint, and whether the configuration could take over each
// stream as it is stored. It changes nothing, and makes no running daemon wait.
func (l *Listener) Check(ctx context.Context) []Check {
	return convertAll(l.runner.Check(ctx), func(c runner.Check) Check {
		c.Err = exported(c.Err)
		return Check(c)
	})
}
