package main

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/internal/simulator"
)

// wantAbort wants the end that systemd's Restart=on-failure restarts, and that no exit code can exempt.
func wantAbort(t *testing.T, what string, state *os.ProcessState, log string) {
	t.Helper()
	if state.Sys().(syscall.WaitStatus).Signal() != syscall.SIGABRT || !strings.Contains(log, "goroutine ") {
		t.Errorf("after %s it ended with %q, want SIGABRT and a trace:\n%.300s", what, state, log)
	}
}

func TestTheWatchdogsSignalIsNoExitCode(t *testing.T) {
	b := newFixture(t, 1)
	for _, signal := range []syscall.Signal{syscall.SIGABRT, syscall.SIGQUIT} {
		p := b.Spawn("run", "--horizon-url", b.HorizonURL, "--listen", "127.0.0.1:0")
		addressOf(b, p)
		b.Must(p.Process.Signal(signal))
		p.Code()
		wantAbort(t, signal.String(), p.ProcessState, p.Log())
	}
}

func overflow(n int) int { return overflow(n+1) + 1 } //nolint:staticcheck // it is meant not to end

// The test runs itself again, as a process that crashes.
func TestACrashIsNoExitCode(t *testing.T) {
	crashes := map[string]func(){
		"a panic":       func() { panic("planted") },
		"a fatal error": func() { new(sync.Mutex).Unlock() },
		"an overflow":   func() { debug.SetMaxStack(1 << 20); os.Exit(overflow(0)) },
	}
	if crash, ok := crashes[os.Getenv("CRASH")]; ok {
		abortOnCrash()
		go crash()
		select {}
	}
	t.Parallel()
	for name := range crashes {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "CRASH="+name)
		log, _ := child.CombinedOutput()
		wantAbort(t, name, child.ProcessState, string(log))
	}
}

func TestAnInterruptedCommandFails(t *testing.T) {
	b := newFixture(t, 5)
	run(b, exitDone, catchUp)
	for line, want := range map[string]int{
		"verify --start-cursor oldest":                                exitFailed,
		"backfill --start-cursor oldest --end-cursor now --reason up": exitFailed,
		catchUp:        exitFailed,
		"config check": exitFailed,
		"run":          exitDone,
	} {
		var asked atomic.Bool
		stuck := b.Serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			asked.Store(true)
			<-r.Context().Done()
		}))
		p := b.Spawn(strings.Fields(line + " --horizon-url " + stuck)...)
		b.Await("a request of "+line, asked.Load)
		if b.Must(p.Process.Signal(syscall.SIGTERM)); p.Code() != want {
			t.Errorf("tidemark %s exited %d, want %d", line, p.Code(), want)
		}
	}
}

func TestACommandThatMustBeCutShortFails(t *testing.T) {
	b := newFixture(t, 0)
	list := filepath.Join(b.TempDir(), "list")
	b.Must(syscall.Mkfifo(list, 0o600))
	p := b.Spawn("watch", "import", list)
	writer, err := os.OpenFile(list, os.O_WRONLY, 0) // returns once the command reads, which no signal interrupts
	b.Must(err)
	defer writer.Close()
	_, err = writer.WriteString(simulator.Account("bob") + "\n")
	b.Must(err)
	if b.Must(p.Process.Signal(syscall.SIGTERM)); p.Code() != exitFailed || !strings.Contains(p.Log(), "interrupted") {
		t.Errorf("it exited %d", p.Code())
	}
}
