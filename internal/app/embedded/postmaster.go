package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	pidFile = "postmaster.pid"

	// checkpointTimeout is how long a stop waits for a clean shutdown. Cutting it
	// short loses nothing: the next start replays the write-ahead log.
	checkpointTimeout = 1200 * time.Millisecond
)

// running reports whether any of Postgres's processes lives. They all inherit
// the server lock, which unlike a process id cannot outlast them.
func (c cluster) running() (bool, error) { return isLocked(c.path(serverLock)) }

// ensureReady returns once Postgres accepts connections. It waits out a server
// that is starting or stopping, and starts one at most once.
func (c cluster) ensureReady(ctx context.Context) error {
	if err := c.makeSocketDir(); err != nil {
		return err
	}
	for started := false; ; {
		running, err := c.running()
		switch {
		case err != nil:
			return err
		case !running && started:
			return fmt.Errorf("postgres ended while starting; %s says:\n%s", logFile, c.logTail())
		case !running:
			if err := c.start(ctx); err != nil {
				return err
			}
			started = true
		case c.postmaster().ready:
			// The pid file still says so just after a crash, so ask the socket too.
			conn, err := new(net.Dialer).DialContext(ctx, "unix", c.socket())
			if err == nil {
				return conn.Close()
			}
			if errors.Is(err, fs.ErrNotExist) && !started {
				return fmt.Errorf("postgres is running, "+
					"but its socket was removed or is hidden from this process: %w", err)
			}
		}
		if err := sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// start launches Postgres, creating the cluster if there is none, and hands it
// the server lock.
func (c cluster) start(ctx context.Context) error {
	if !Exists(c.dir) {
		if err := c.create(ctx); err != nil {
			return err
		}
	}
	major, err := c.major()
	if err != nil {
		return err
	}
	binaries, err := c.findBinaries(ctx, major)
	if err != nil {
		return err
	}
	log, err := c.openLog()
	if err != nil {
		return err
	}
	defer log.Close()
	held, err := tryLock(c.path(serverLock), exclusive)
	if err != nil {
		return err
	}
	defer held.file.Close() // and not release, which would unlock Postgres's copy
	c.removeStaleFiles()

	postgres := c.owner.command(context.WithoutCancel(ctx), binaries.program("postgres"),
		"-D", c.path(dataDir),
		"-c", "listen_addresses=",
		"-c", "port="+port,
		"-c", `unix_socket_directories="`+c.socketDir()+`"`,
		"-c", "unix_socket_permissions=0700")
	postgres.Stdout, postgres.Stderr = log, log
	postgres.ExtraFiles = []*os.File{held.file}
	if err := postgres.Start(); err != nil {
		return err
	}
	pid := postgres.Process.Pid
	go func() { _ = postgres.Wait() }() // so that it leaves no zombie

	if err := held.file.Truncate(0); err != nil {
		return err
	}
	_, err = held.file.WriteString(strconv.Itoa(pid))
	return err
}

// launched is the process id of the last Postgres that start launched, or 0.
func (c cluster) launched() int {
	text, _ := os.ReadFile(c.path(serverLock))
	pid, _ := strconv.Atoi(string(text))
	return pid
}

// removeStaleFiles clears what a killed Postgres of ours left behind. Postgres
// would do so itself, unless the process id is a zombie's or has been reused.
// The files of a server that someone started by hand are left, so that our start fails.
func (c cluster) removeStaleFiles() {
	if pid := c.postmaster().pid; pid != 0 && pid == c.launched() {
		_ = os.Remove(c.path(dataDir, pidFile))
		_ = os.Remove(c.socket() + ".lock")
	}
}

// stopIfUnheld stops Postgres unless some Server still holds it.
func (c cluster) stopIfUnheld(ctx context.Context) error {
	if held, err := isLocked(c.path(holdersLock)); held || err != nil {
		return err
	}
	clean, cancel := context.WithTimeout(ctx, checkpointTimeout)
	defer cancel()
	err := c.signal(clean, syscall.SIGINT)
	if errors.Is(err, context.DeadlineExceeded) {
		err = c.signal(ctx, syscall.SIGQUIT)
	}
	if err == nil {
		_ = os.Remove(c.socketDir())
	}
	return err
}

// signal sends Postgres a signal to stop, and waits until it has.
func (c cluster) signal(ctx context.Context, stop syscall.Signal) error {
	for sent := false; ; {
		if running, err := c.running(); !running || err != nil {
			return err
		}
		// A server that has only just been launched has no pid file yet.
		if pid := c.postmaster().pid; pid > 0 && !sent {
			if err := syscall.Kill(pid, stop); err != nil && !errors.Is(err, syscall.ESRCH) {
				return err
			}
			sent = true
		}
		if err := sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// A postmaster is what Postgres's first process says of itself in its pid file.
type postmaster struct {
	pid   int
	ready bool
}

func (c cluster) postmaster() postmaster {
	const statusLine = 7
	text, _ := os.ReadFile(c.path(dataDir, pidFile))
	lines := strings.Split(string(text), "\n")
	pid, _ := strconv.Atoi(lines[0])
	return postmaster{pid: pid, ready: len(lines) > statusLine && strings.TrimSpace(lines[statusLine]) == "ready"}
}
