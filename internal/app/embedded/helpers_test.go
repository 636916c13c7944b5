package embedded

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

const holdEnv = "EMBEDDED_TEST_HOLD"

// TestMain lets the test binary stand in for another Tidemark process.
func TestMain(m *testing.M) {
	dir := os.Getenv(holdEnv)
	if dir == "" {
		os.Exit(m.Run())
	}
	if err := hold(dir); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// hold keeps dir open until standard input closes.
func hold(dir string) error {
	s, err := Open(context.Background(), dir)
	if err != nil {
		return err
	}
	fmt.Println("open")
	_, _ = io.Copy(io.Discard, os.Stdin)
	return s.Close()
}

// A holder is a process that runs hold.
type holder struct {
	cmd    *exec.Cmd
	input  io.Closer
	output io.Reader
}

func startHolder(t *testing.T, dir string) *holder {
	t.Helper()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), holdEnv+"="+dir)
	cmd.Stderr = os.Stderr
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _, _ = input.Close(), cmd.Wait() })
	return &holder{cmd, input, output}
}

func (h *holder) awaitOpen(t *testing.T) {
	t.Helper()
	_, err := bufio.NewReader(h.output).ReadString('\n')
	require.NoError(t, err)
}

func (h *holder) close(t *testing.T) {
	t.Helper()
	require.NoError(t, h.input.Close())
	require.NoError(t, h.cmd.Wait())
}

// tempDir stands in for t.TempDir, whose parent Postgres cannot enter when the
// tests run as root.
func tempDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "embedded-")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	require.NoError(t, os.Chmod(dir, 0o711))
	return dir
}

func mustOpen(t *testing.T, dir string) *Server {
	t.Helper()
	s, err := Open(t.Context(), dir)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// query returns the first value of the result, if there is one.
func query(t *testing.T, s *Server, sql string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), s.URL())
	require.NoError(t, err)
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	require.NoError(t, err)
	if len(results[0].Rows) == 0 {
		return ""
	}
	return string(results[0].Rows[0][0])
}

func requireStopped(t *testing.T, s *Server) {
	t.Helper()
	running, err := s.cluster.running()
	require.NoError(t, err)
	require.False(t, running)
	require.NoFileExists(t, s.cluster.socket())
}

// await polls for a change in another process's files, which send no signal.
func await(t *testing.T, done func() bool) {
	t.Helper()
	require.Eventually(t, done, 2*time.Minute, pollInterval)
}
