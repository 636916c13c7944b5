package listener

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/migrations"
)

// Reports returns what this process knows of the streams that it is running, by name.
func (l *Listener) Reports() map[string]Report {
	reports := map[string]Report{}
	for _, s := range l.streams {
		if report := s.monitor.report(); report.State != "" {
			reports[s.Name] = report
		}
	}
	return reports
}

// Alive reports whether the loop that supervises the streams is going round. An
// outage of Postgres or Horizon does not stop it, and a restart would not cure one.
func (l *Listener) Alive() bool {
	beat := l.heartbeat.Load()
	return beat == 0 || time.Since(time.Unix(0, beat)) < 15*time.Second
}

// Ready returns nil if the database answers and each running stream is healthy,
// and otherwise what is wrong.
func (l *Listener) Ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if !l.migrated.Load() || l.db.Pgx.Ping(ctx) != nil {
		return errors.New("the database is unreachable, or not migrated yet")
	}
	var problems []error
	for _, s := range l.streams {
		if r := s.monitor.report(); r.State != "" && !r.State.Ready() {
			problems = append(problems, &UnreadyError{s.Name, r.State, r.Problem})
		}
	}
	return errors.Join(problems...)
}

// UnreadyError is one stream's reason not to be ready.
type UnreadyError struct {
	Stream  string
	State   State
	Problem string
}

func (e *UnreadyError) Error() string {
	if e.Problem == "" {
		return fmt.Sprintf("stream %s is %s", e.Stream, e.State)
	}
	return fmt.Sprintf("stream %s is %s: %s", e.Stream, e.State, e.Problem)
}

// Check is the result of trying one thing that a configuration depends on.
type Check struct {
	Subject string `json:"subject"`
	Detail  string `json:"detail"`
	Err     error  `json:"-"`
	OK      bool   `json:"ok"`
}

// Check tries the database, each SQL projection and each endpoint, and changes nothing.
func (l *Listener) Check(ctx context.Context) (checks []Check) {
	note := func(subject, detail string, err error) {
		if err != nil {
			detail = describe(err)
		}
		checks = append(checks, Check{subject, detail, err, err == nil})
	}
	var version string
	err := l.db.QueryRow(ctx, `show server_version`).Scan(&version)
	note("database", "Postgres "+version, err)
	if err == nil {
		note("schema and projections", "the SQL is sound", l.checkProjections(ctx))
	}

	for _, s := range l.streams[:len(l.streams)-1] {
		cursor, _ := ledger.ReadCursor(ctx, l.db.DB, s.Name) // a new stream is bound to no network
		r, err := s.reader(cursor)
		if err != nil {
			note("stream "+s.Name, "", err)
			continue
		}
		for _, host := range r.Hosts {
			root, err := host.Root(ctx, r.Network)
			note(fmt.Sprintf("stream %s, %s", s.Name, host.Name), fmt.Sprintf("ledgers %d to %d of %.100q", root.Oldest, root.Latest, root.Network), err)
			if err == nil {
				r.Network = root.Network
			}
		}
	}
	return checks
}

// checkProjections migrates inside a transaction that it rolls back, so that it
// works before the first run too.
func (l *Listener) checkProjections(ctx context.Context) error {
	tx, err := l.db.Pgx.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback(ctx)
	if _, err := migrations.ApplyIn(ctx, tx, l.config.Schema); err != nil {
		return err
	}
	for _, s := range l.streams {
		if err := s.rules.CheckProjections(ctx, tx, l.config.Schema); err != nil {
			return err
		}
	}
	return nil
}
