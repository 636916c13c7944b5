package listener

import (
	"context"
	"errors"
	"fmt"
	"time"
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

func (l *Listener) running() bool { return l.heartbeat.Load() != 0 }

// Ready returns nil if the database answers and each running stream is healthy,
// and otherwise what is wrong.
func (l *Listener) Ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if !l.migrated.Load() || l.db.Pgx.Ping(ctx) != nil {
		return errors.New("the database is unreachable, or not migrated yet")
	}
	var problems []error
	if problem := l.leaseProblem.Load(); problem != nil {
		problems = append(problems, *problem)
	}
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
