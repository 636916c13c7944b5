package systemd_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/app/systemd"
	"github.com/tidemark/tidemark/internal/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// manager is systemd's end of the notification socket.
type manager struct {
	*testing.T
	socket net.PacketConn
}

// manage sets the environment that systemd gives a unit with a watchdog.
func manage(t *testing.T) manager {
	dir, err := os.MkdirTemp("", "notify") // t.TempDir may be too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket, err := net.ListenPacket("unixgram", filepath.Join(dir, "socket"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	t.Setenv("NOTIFY_SOCKET", socket.LocalAddr().String())
	t.Setenv("WATCHDOG_USEC", "150000")
	if err := socket.SetReadDeadline(time.Now().Add(5 * time.Minute)); err != nil {
		t.Fatal(err)
	}
	return manager{t, socket}
}

func (m manager) next() string {
	m.Helper()
	message := make([]byte, 4096)
	n, _, err := m.socket.ReadFrom(message)
	if err != nil {
		m.Fatal(err)
	}
	return string(message[:n])
}

func (m manager) want(messages ...string) {
	m.Helper()
	for _, want := range messages {
		if got := m.next(); got != want {
			m.Fatalf("heard %q, want %q", got, want)
		}
	}
}

// await passes over messages until one contains the text.
func (m manager) await(text string) {
	m.Helper()
	for {
		if strings.Contains(m.next(), text) {
			return
		}
	}
}

func TestDaemonReportsItsLife(t *testing.T) {
	m, b := manage(t), testbed.New(t)
	b.Chain.Grow(10)
	daemon := b.Spawn("run", "--horizon-url", b.HorizonURL, "--start-cursor", "oldest")

	m.want("READY=1")
	m.await("STATUS=default: live")
	m.await("WATCHDOG=1")
	b.Must(daemon.Process.Signal(syscall.SIGTERM))
	m.await("STOPPING=1")
	if code := daemon.Code(); code != 0 {
		t.Errorf("exited %d, which systemd would take for a failure", code)
	}
}

func TestWatchdogIsFedOnlyWhileAlive(t *testing.T) {
	m := manage(t)
	var alive atomic.Bool
	var supervising sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer supervising.Wait()
	defer stop()
	supervising.Go(func() { systemd.Supervise(ctx, alive.Load, func() string { return "busy" }) })

	m.want("READY=1", "STATUS=busy", "STATUS=busy", "STATUS=busy")
	alive.Store(true)
	m.await("WATCHDOG=1")
	stop()
	m.await("STOPPING=1")
}
