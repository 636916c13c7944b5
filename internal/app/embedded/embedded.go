// Package embedded runs a real, private, persistent Postgres, for when no
// database URL is given. It works on Linux and macOS.
//
//	server, err := embedded.Open(ctx, embedded.DefaultDir())
//	if err != nil {
//		return err
//	}
//	defer server.Close()
//	pool, err := pgxpool.New(ctx, server.URL())
//
// The server has no TCP port and no password. It listens on a Unix socket in a
// directory that only its owner and root can enter. Its durability settings are
// Postgres's defaults.
//
// Any number of processes may hold one directory open: the first starts
// Postgres, the last stops it, and any of them starts it again if it dies. They
// agree through file locks, which the kernel frees however a process ends. If
// the last holder is killed, Postgres runs on until the next one closes it.
//
// The directory holds:
//
//	data/         the cluster, which appears only once it is complete
//	socket/       the socket, unless the path is unfit for one: then it is in /tmp
//	binaries/     a downloaded Postgres, if the machine has none
//	postgres.log  the server's log
//	gate.lock     held by whoever is starting, checking or stopping the server
//	holders.lock  shared by every open Server
//	server.lock   held by Postgres's own processes for as long as one lives
package embedded

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"
)

const (
	checkInterval   = 250 * time.Millisecond // between looks at whether Postgres lives
	restartInterval = 3 * time.Second        // after a restart that failed
	closeTimeout    = 1900 * time.Millisecond
)

// Server is one hold on an embedded Postgres. It is safe for concurrent use.
type Server struct {
	cluster cluster
	hold    *lock

	stopWatching context.CancelFunc
	watching     sync.WaitGroup

	leaving  sync.Once
	leaveErr error
}

// Open returns once the Postgres in dir accepts connections, creating and
// starting it if need be. ctx bounds only that wait.
//
// Postgres refuses to run as root, so for root it runs as the user postgres, or
// else nobody, and that user must be able to reach dir.
func Open(ctx context.Context, dir string) (*Server, error) {
	s, err := open(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("embedded Postgres in %s: %w", dir, err)
	}
	return s, nil
}

func open(ctx context.Context, dir string) (*Server, error) {
	c, err := prepare(ctx, dir)
	if err != nil {
		return nil, err
	}
	gate, err := waitLock(ctx, c.path(gateLock), exclusive)
	if err != nil {
		return nil, err
	}
	defer gate.release()

	hold, err := waitLock(ctx, c.path(holdersLock), shared)
	if err != nil {
		return nil, err
	}
	if err := c.ensureReady(ctx); err != nil {
		hold.release()
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
		defer cancel()
		return nil, errors.Join(err, c.stopIfUnheld(cleanup))
	}

	watchCtx, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	s := &Server{cluster: c, hold: hold, stopWatching: stopWatching}
	s.watching.Go(func() { s.watch(watchCtx) })
	return s, nil
}

// URL is the address of the database, for pgx or psql. It holds no secret, and
// is the same each time the directory is opened.
func (s *Server) URL() string { return s.cluster.url() }

// Dir is the absolute path of the directory that was opened.
func (s *Server) Dir() string { return s.cluster.dir }

// Close gives up this hold, and stops Postgres if no other is left. It returns
// within two seconds, and may be called more than once.
func (s *Server) Close() error { return s.leave(s.cluster.stopIfUnheld) }

// Abort is Close as a crash, for tests: Postgres ends at once, without a
// checkpoint and whoever else holds it, and recovers at its next start.
func (s *Server) Abort() error {
	return s.leave(func(ctx context.Context) error { return s.cluster.signal(ctx, syscall.SIGQUIT) })
}

// leave gives up the hold and calls stop, both under gate.lock, so that of two
// holders who leave together one sees that it is the last.
func (s *Server) leave(stop func(context.Context) error) error {
	s.leaving.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		s.stopWatching()
		s.watching.Wait()

		gate, err := waitLock(ctx, s.cluster.path(gateLock), exclusive)
		s.hold.release()
		if err == nil {
			err = stop(ctx)
			gate.release()
		} else if ctx.Err() != nil {
			return // Another holder is busy starting the server, and will stop it.
		}
		if err != nil {
			s.leaveErr = fmt.Errorf("stop embedded Postgres in %s: %w", s.Dir(), err)
		}
	})
	return s.leaveErr
}

// watch starts Postgres again whenever it has died, until ctx ends.
func (s *Server) watch(ctx context.Context) {
	for pause := checkInterval; sleep(ctx, pause) == nil; {
		pause = checkInterval
		if err := s.revive(ctx); err != nil && ctx.Err() == nil {
			s.cluster.note("tidemark could not restart Postgres: " + err.Error())
			pause = restartInterval
		}
	}
}

func (s *Server) revive(ctx context.Context) error {
	gate, err := waitLock(ctx, s.cluster.path(gateLock), exclusive)
	if err != nil {
		return err
	}
	defer gate.release()
	if running, err := s.cluster.running(); running || err != nil {
		return err
	}
	if !Exists(s.Dir()) {
		return errors.New("its data directory is gone") // An empty one would hide the loss.
	}
	return s.cluster.ensureReady(ctx)
}
