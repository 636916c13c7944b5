package embedded

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDataOutlastsTheServer(t *testing.T) {
	for name, subdirectory := range map[string]string{
		"spaces":    "my data+more",
		"long path": strings.Repeat("long, long ", 12) + "ago",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join(tempDir(t), subdirectory)
			require.False(t, Exists(dir))
			first := mustOpen(t, dir)
			require.True(t, Exists(dir))
			query(t, first, "create table notes as select 'é' as note")
			require.NoError(t, first.Close())
			requireStopped(t, first)

			second := mustOpen(t, dir)
			require.Equal(t, first.URL(), second.URL())
			require.Equal(t, "é", query(t, second, "select note from notes"))
		})
	}
}

func TestServerIsPrivateAndDurable(t *testing.T) {
	t.Parallel()
	s := mustOpen(t, tempDir(t))
	for setting, want := range map[string]string{
		"listen_addresses": "", "server_encoding": "UTF8",
		"fsync": "on", "synchronous_commit": "on", "full_page_writes": "on",
	} {
		require.Equal(t, want, query(t, s, "show "+setting), setting)
	}
	info, err := os.Stat(s.cluster.socketDir())
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o700), info.Mode().Perm())

	parsed, err := url.Parse(s.URL())
	require.NoError(t, err)
	require.Equal(t, role, parsed.User.String(), "no password")

	pid := s.cluster.postmaster().pid
	group, err := syscall.Getpgid(pid)
	require.NoError(t, err)
	require.Equal(t, pid, group, "Ctrl-C goes to our process group, so Postgres needs its own")
}

func TestProcessesShareOneServerAndTheLastStopsIt(t *testing.T) {
	t.Parallel()
	dir := tempDir(t)
	others := []*holder{startHolder(t, dir), startHolder(t, dir)}
	s := mustOpen(t, dir)
	for _, other := range others {
		other.awaitOpen(t)
	}
	pid := s.cluster.postmaster().pid

	require.NoError(t, s.Close())
	others[0].close(t)
	require.Equal(t, "1", query(t, s, "select 1"))
	require.Equal(t, pid, s.cluster.postmaster().pid)

	others[1].close(t)
	requireStopped(t, s)
}

func TestOpenAfterAHolderIsKilled(t *testing.T) {
	for name, awaitMoment := range map[string]func(*testing.T, *holder, string){
		"while running": func(t *testing.T, h *holder, _ string) { h.awaitOpen(t) },
		"during initdb": func(t *testing.T, _ *holder, dir string) {
			await(t, func() bool {
				begun, _ := filepath.Glob(filepath.Join(dir, "*", "PG_VERSION"))
				return len(begun) > 0
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := tempDir(t)
			victim := startHolder(t, dir)
			awaitMoment(t, victim, dir)
			require.NoError(t, victim.cmd.Process.Kill())
			require.Error(t, victim.cmd.Wait())

			s := mustOpen(t, dir)
			require.Equal(t, "1", query(t, s, "select 1"))
			require.NoError(t, s.Close())
			requireStopped(t, s)
		})
	}
}

func TestPostgresIsRestartedWhenItDies(t *testing.T) {
	t.Parallel()
	s := mustOpen(t, tempDir(t))
	query(t, s, "create table notes as select 'kept' as note")
	dead := s.cluster.postmaster().pid
	require.NoError(t, syscall.Kill(dead, syscall.SIGKILL))

	await(t, func() bool { now := s.cluster.postmaster(); return now.ready && now.pid != dead })
	require.Equal(t, "kept", query(t, s, "select note from notes"))
}

func TestOpenAfterARebootReusedTheProcessID(t *testing.T) {
	t.Parallel()
	s := mustOpen(t, tempDir(t))
	c := s.cluster
	pidText, err := os.ReadFile(c.path(dataDir, pidFile))
	require.NoError(t, err)
	require.NoError(t, s.Abort())

	bystander := c.owner.command(t.Context(), "sleep", "600")
	require.NoError(t, bystander.Start())
	t.Cleanup(func() { _ = bystander.Wait() })
	reused := strconv.Itoa(bystander.Process.Pid)
	_, rest, _ := strings.Cut(string(pidText), "\n")
	require.NoError(t, os.WriteFile(c.path(dataDir, pidFile), []byte(reused+"\n"+rest), 0o600))
	require.NoError(t, os.WriteFile(c.path(serverLock), []byte(reused), 0o600))

	require.Equal(t, "1", query(t, mustOpen(t, c.dir), "select 1"))
}

func TestFailuresSayWhy(t *testing.T) {
	t.Parallel()
	s := mustOpen(t, tempDir(t))
	require.NoError(t, s.Close())

	require.NoError(t, os.WriteFile(s.cluster.path(dataDir, "postgresql.conf"), []byte("no_such_setting = 1\n"), 0o600))
	_, err := Open(t.Context(), s.Dir())
	require.ErrorContains(t, err, "no_such_setting")

	require.NoError(t, os.WriteFile(s.cluster.path(dataDir, "PG_VERSION"), []byte("99\n"), 0o600))
	_, err = Open(t.Context(), s.Dir())
	require.ErrorContains(t, err, "Postgres 99")
}

func TestDirectoryUnderAPrivateHome(t *testing.T) {
	t.Parallel()
	home := tempDir(t)
	require.NoError(t, os.Chmod(home, 0o700))

	s, err := Open(t.Context(), filepath.Join(home, "database"))
	if os.Geteuid() == 0 {
		require.ErrorContains(t, err, "cannot reach this directory")
		return
	}
	require.NoError(t, err)
	require.NoError(t, s.Close())
}

func TestDownloadIsTheLastResort(t *testing.T) {
	source := httptest.NewServer(http.NotFoundHandler())
	defer source.Close()
	defer func(dirs []string) { packagedDirs, downloadURL = dirs, "" }(packagedDirs)
	packagedDirs, downloadURL = nil, source.URL
	t.Setenv("PATH", "")

	_, err := Open(t.Context(), tempDir(t))
	require.ErrorContains(t, err, "could not download it")
	require.ErrorContains(t, err, "404")
}

func TestDefaultDir(t *testing.T) {
	require.Equal(t, "/home/ada/.local/share/tidemark/embedded", defaultDir("", "/home/ada", "linux", 1000))
	require.Equal(t, "/Users/ada/Library/Application Support/tidemark/embedded",
		defaultDir("", "/Users/ada", "darwin", 501))
	require.Equal(t, "/var/lib/tidemark-embedded", defaultDir("", "/root", "linux", 0))
	require.Equal(t, "/srv/tidemark/embedded", defaultDir("/srv", "/root", "linux", 0))
}
