//go:build unix

package testdb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/tidemark/tidemark/internal/app/embedded"
)

// cleanupScript waits for its input to close, which happens however the test
// process ends. It then stops the server in the directory $1 and deletes that.
const cleanupScript = `
read -r _
if read -r pid <"$1/data/postmaster.pid"; then kill -QUIT "$pid"; sleep 1; fi
rm -rf "$1"`

// A localServer is an embedded Postgres in a temporary directory.
type localServer struct {
	dir          string
	url          string
	postgres     *embedded.Server
	cleanup      *exec.Cmd // runs cleanupScript
	cleanupInput io.Closer // closing it makes the script go on
}

// LaunchLocal starts an embedded Postgres in a temporary directory. Both go away
// with this process, even if it is killed and never calls [Process.Remove].
func LaunchLocal(ctx context.Context) (Process, error) {
	parent := os.TempDir()
	if os.Geteuid() == 0 {
		parent = "/tmp" // Postgres runs as another user, who may not reach root's $TMPDIR.
	}
	dir, err := os.MkdirTemp(parent, "pgtest-")
	if err != nil {
		return nil, err
	}
	s := &localServer{dir: dir, cleanup: exec.Command("/bin/sh", "-c", cleanupScript, "cleanup", dir)}
	s.cleanup.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // so that it survives a Ctrl-C
	s.cleanupInput, err = s.cleanup.StdinPipe()
	if err == nil {
		err = s.cleanup.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	if err := s.Start(ctx); err != nil {
		return nil, errors.Join(err, s.Remove(ctx))
	}
	s.url = s.postgres.URL()
	return s, nil
}

func (s *localServer) AdminURL() string { return s.url }

func (s *localServer) Start(ctx context.Context) (err error) {
	s.postgres, err = embedded.Open(ctx, s.dir)
	return err
}

func (s *localServer) Crash(context.Context) error { return s.postgres.Abort() }

func (s *localServer) Shell(ctx context.Context, script string) error {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-ec", script)
	cmd.Dir = s.dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

func (s *localServer) Remove(ctx context.Context) error {
	var err error
	if s.postgres != nil {
		err = s.Crash(ctx)
	}
	return errors.Join(err, s.cleanupInput.Close(), s.cleanup.Wait())
}
