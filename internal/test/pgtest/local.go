package pgtest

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

// janitorScript waits for its input to close, as it does however the test
// process ends, and then removes the server in the directory $1.
const janitorScript = `
read -r _
if read -r pid <"$1/data/postmaster.pid"; then kill -QUIT "$pid"; sleep 1; fi
rm -rf "$1"`

// A localServer is an embedded Postgres in a temporary directory.
type localServer struct {
	dir      string
	url      string
	postgres *embedded.Server
	janitor  *exec.Cmd
	lifeline io.Closer // the janitor's input
}

func launchLocal(ctx context.Context) (server, error) {
	parent := os.TempDir()
	if os.Geteuid() == 0 {
		parent = "/tmp" // Postgres runs as another user, who may not reach root's $TMPDIR.
	}
	dir, err := os.MkdirTemp(parent, "pgtest-")
	if err != nil {
		return nil, err
	}
	s := &localServer{dir: dir, janitor: exec.Command("/bin/sh", "-c", janitorScript, "janitor", dir)}
	s.janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if s.lifeline, err = s.janitor.StdinPipe(); err == nil {
		err = s.janitor.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.remove(ctx))
	}
	s.url = s.postgres.URL()
	return s, nil
}

func (s *localServer) adminURL() string { return s.url }

func (s *localServer) start(ctx context.Context) (err error) {
	s.postgres, err = embedded.Open(ctx, s.dir)
	return err
}

func (s *localServer) crash(context.Context) error { return s.postgres.Abort() }

func (s *localServer) shell(ctx context.Context, script string) error {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-ec", script)
	cmd.Dir = s.dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

func (s *localServer) remove(ctx context.Context) error {
	var err error
	if s.postgres != nil {
		err = s.crash(ctx)
	}
	return errors.Join(err, s.lifeline.Close(), s.janitor.Wait())
}
