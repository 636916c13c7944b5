package testbed

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/tidemark/tidemark/internal/test/pgtest"
)

// Main is the whole body of a TestMain. It also fails the tests if a goroutine outlives them.
func Main(m *testing.M) {
	pgtest.Main(m, func() error { return goleak.Find() })
}

// binary builds the command once. It stays in the user's cache, where go build
// leaves it alone until the source changes.
var binary = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, "tidemark-tests", strings.ReplaceAll(dir, string(filepath.Separator), "_"), "tidemark")
	build := exec.Command("go", "build", "-o", path, "github.com/tidemark/tidemark/cmd/tidemark")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return path, nil
})

// Process is a run of the built binary.
type Process struct {
	*exec.Cmd
	stdout, stderr lockedBuffer
	exited         chan struct{}
}

// Spawn starts the binary on the fixture's database. A leading argument such as
// TIDEMARK_ADMIN_TOKEN=… goes to its environment. It is killed when the test ends.
func (b *Fixture) Spawn(args ...string) *Process {
	b.Helper()
	path := b.Binary
	if path == "" {
		var err error
		path, err = binary()
		b.Must(err)
	}
	ours := func(arg string) bool { return strings.HasPrefix(arg, "TIDEMARK_") }
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return ours(v) || strings.Contains(v, "=postgres") })
	env = append(env, "TIDEMARK_DATABASE_URL="+b.DatabaseURL, "TIDEMARK_LISTEN=off")
	for len(args) > 0 && strings.Contains(args[0], "=") && !strings.HasPrefix(args[0], "-") {
		env, args = append(env, args[0]), args[1:]
	}
	p := &Process{Cmd: exec.Command(path, args...), exited: make(chan struct{})}
	p.Env, p.Stdout, p.Stderr = env, &p.stdout, &p.stderr
	b.Must(p.Start())
	go func() {
		defer close(p.exited)
		_ = p.Wait() // Code reports it
	}()
	b.Cleanup(func() {
		p.Kill()
		if b.Failed() {
			b.Logf("tidemark %s:\n%s%s", strings.Join(args, " "), p.Output(), p.Log())
		}
	})
	return p
}

// Command runs the binary to its end, and fails the test unless it exits with code.
func (b *Fixture) Command(code int, args ...string) *Process {
	b.Helper()
	p := b.Spawn(args...)
	b.Await("tidemark "+strings.Join(args, " ")+" to end", p.Exited)
	if p.Code() != code {
		b.Fatalf("tidemark %s exited %d, want %d", strings.Join(args, " "), p.Code(), code)
	}
	return p
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Code waits for the process and returns its exit code.
func (p *Process) Code() int {
	<-p.exited
	return p.ProcessState.ExitCode()
}

// Kill ends the process as kill -9 does.
func (p *Process) Kill() {
	if err := p.Process.Kill(); err == nil || errors.Is(err, os.ErrProcessDone) {
		<-p.exited
	}
}

// Output is the standard output so far.
func (p *Process) Output() string { return p.stdout.String() }

// Log is the standard error so far.
func (p *Process) Log() string { return p.stderr.String() }

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
