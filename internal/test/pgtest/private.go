package pgtest

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/tidemark/tidemark/internal/test/testdb"
)

// Server is a Postgres that one test has to itself, to crash or to restore from a
// snapshot. Its methods may be called from any goroutine; one that fails ends that
// goroutine and fails the test.
type Server struct {
	tb      testing.TB
	process testdb.Process
	url     string

	mu          sync.Mutex
	down        bool
	hasSnapshot bool
}

// Private starts a server, which takes a second or two, and removes it when the
// test ends. It is a container or else embedded, even when
// TIDEMARK_TEST_DATABASE_URL is set, and keeps Postgres's default settings.
func Private(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{tb: tb}
	s.do("start a private server", func(ctx context.Context) (err error) {
		if s.process, err = launch(ctx); err != nil {
			return err
		}
		tb.Cleanup(func() { s.do("remove the private server", s.process.Remove) })
		server, err := testdb.OwnServer(ctx, s.process)
		if err != nil {
			return err
		}
		name := testdb.NewName()
		s.url = server.URL(name)
		return server.Create(ctx, name, "")
	})
	return s
}

// URL is the address of the server's one database, which starts empty and
// belongs to a role that is no superuser. It never changes.
func (s *Server) URL() string { return s.url }

// Crash ends the server at once, in the middle of whatever it is writing and
// without a checkpoint. It stays down until [Server.Start].
func (s *Server) Crash() {
	s.tb.Helper()
	s.do("crash the server", s.crash)
}

// Start returns when the server has recovered and accepts connections. It does
// nothing to one that is running.
func (s *Server) Start() {
	s.tb.Helper()
	s.do("start the server", s.start)
}

// Snapshot records the server's files for [Server.Restore]. It crashes the
// server to copy them, so connections break, and leaves it running.
func (s *Server) Snapshot() {
	s.tb.Helper()
	s.do("take a snapshot", func(ctx context.Context) error {
		s.hasSnapshot = true
		return s.whileDown(ctx, "rm -rf snapshot; cp -Rp data snapshot")
	})
}

// Restore makes the server lose every commit since the last [Server.Snapshot],
// as a failover to a lagging replica would. Connections break, and the server is
// left running.
func (s *Server) Restore() {
	s.tb.Helper()
	s.do("restore the snapshot", func(ctx context.Context) error {
		if !s.hasSnapshot {
			return errors.New("none was taken")
		}
		return s.whileDown(ctx, "rm -rf data; cp -Rp snapshot data")
	})
}

// Demote restarts the server as a hot standby, which answers queries and takes no write.
func (s *Server) Demote() {
	s.tb.Helper()
	s.do("restart as a standby", func(ctx context.Context) error {
		// Only the name of the file matters. Copying one gives it the right owner.
		return s.whileDown(ctx, "cp -p data/PG_VERSION data/standby.signal")
	})
}

func (s *Server) do(action string, f func(context.Context) error) {
	s.tb.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	testdb.Must(s.tb, action, testdb.Step(f))
}

func (s *Server) whileDown(ctx context.Context, script string) error {
	if err := s.crash(ctx); err != nil {
		return err
	}
	if err := s.process.Shell(ctx, script); err != nil {
		return err
	}
	return s.start(ctx)
}

func (s *Server) crash(ctx context.Context) error {
	if s.down {
		return nil
	}
	s.down = true
	return s.process.Crash(ctx)
}

func (s *Server) start(ctx context.Context) error {
	if !s.down {
		return nil
	}
	s.down = false
	return s.process.Start(ctx)
}
