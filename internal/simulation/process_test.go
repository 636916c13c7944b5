package simulation

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/listener"
)

// A process is one life of a listener.
type process struct {
	*listener.Listener
	on       *machine
	upgraded bool
}

func (w *world) newProcess(on *machine) *process {
	l, err := listener.New(on.pool, w.config(on))
	w.Must(err)
	w.Cleanup(l.Close)
	return &process{l, on, w.upgraded.Load()}
}

// outdated reports whether a process was rightly refused for its old definition.
func (w *world) outdated(p *process, err error) bool {
	return !p.upgraded && w.upgraded.Load() && strings.Contains(err.Error(), "another definition")
}

// A replica is a machine for a daemon.
type replica struct {
	*machine
	daemon *process // the latest
	cancel context.CancelFunc
	exited chan struct{}
	halt   error // set before exited is closed
}

func (r *replica) running() bool {
	select {
	case <-r.exited:
		return false
	default:
		return r.daemon != nil
	}
}

// stop ends the daemon as a signal does.
func (r *replica) stop() {
	if r.daemon != nil {
		r.cancel()
		<-r.exited
	}
}

// kill ends the daemon without a last word to Postgres, so its lease has to lapse.
func (r *replica) kill() {
	r.unplug()
	r.stop()
	r.heal()
	r.pool.Reset()
}

// start gives a replica a new daemon, in place of any that it has.
func (w *world) start(r *replica, options listener.RunOptions) {
	r.stop()
	ctx, cancel := context.WithCancel(w.ctx)
	daemon, exited := w.newProcess(r.machine), make(chan struct{})
	r.daemon, r.cancel, r.exited, r.halt = daemon, cancel, exited, nil
	w.tasks.Go(func() {
		defer close(exited)
		switch _, err := daemon.RunWith(ctx, options); {
		case err == nil && ctx.Err() != nil, err != nil && w.outdated(daemon, err):
		case w.broken.Load() && errors.As(err, new(*listener.HaltError)):
			r.halt = err
		default:
			w.fail(errors.Join(fmt.Errorf("the daemon on %s ended without cause", r.name), err))
		}
	})
}

// A command is something that an operator or a sender does, once.
type command struct {
	name string
	run  func(context.Context, *process) error

	// refusals are parts of the messages with which it may rightly be refused.
	refusals []string
	// interruptAfter is how long its operator waits, if not for ever.
	interruptAfter time.Duration
}

// launch runs a command on the shell, beside the steps.
func (w *world) launch(c command) {
	p := w.newProcess(w.shell)
	w.meanwhile(func() {
		w.commands <- struct{}{}
		defer func() { <-w.commands }()
		w.execute(p, c)
	})
}

// execute runs a command, and fails the scenario on an error that nothing excuses.
// It reports whether the command has had its answer, be that a refusal.
func (w *world) execute(p *process, c command) (answered bool) {
	ctx, cancel := context.WithCancel(w.ctx)
	defer cancel()
	if c.interruptAfter > 0 {
		defer time.AfterFunc(c.interruptAfter, cancel).Stop()
	}
	err := c.run(ctx, p)
	w.log.note("  %s on %s: %v", c.name, p.on.name, err)
	if err == nil || slices.ContainsFunc(c.refusals, func(part string) bool { return strings.Contains(err.Error(), part) }) {
		return true
	}
	if ctx.Err() == nil && !w.outdated(p, err) && !p.lostItsWire(err) {
		w.fail(fmt.Errorf("%s: %w", c.name, err))
	}
	return false
}

// lostItsWire reports whether a fault on the wire can explain an error.
func (p *process) lostItsWire(err error) bool {
	const terminated = "57P01" // by a new leader, to which a slow machine looks frozen
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pg.Code == terminated
	}
	lost := errors.As(err, new(*net.OpError)) || errors.As(err, new(*pgconn.ConnectError)) ||
		errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || errors.Is(err, pgconn.ErrConnClosed)
	return lost && p.on.struck.Load()
}

// insist runs a command until it is answered, since the pool may still hold connections that were cut.
func (w *world) insist(c command) {
	w.await(c.name+" to succeed", func() bool { return w.execute(w.newProcess(w.shell), c) })
}
