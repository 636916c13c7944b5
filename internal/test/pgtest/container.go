package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/netip"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/exec"

	"github.com/tidemark/tidemark/internal/test/testdb"
)

const (
	containerDir  = "/pgtest"
	containerPort = "5432/tcp"

	initScript = `
echo "$POSTGRES_PASSWORD" >password
initdb --pgdata=data --username=postgres --pwfile=password --auth=scram-sha-256 --encoding=UTF8 --locale=C --no-sync
echo "host all all all scram-sha-256" >>data/pg_hba.conf
echo "listen_addresses = '*'" >>data/postgresql.conf
echo "unix_socket_directories = ''" >>data/postgresql.conf`
	startScript = `pg_ctl start --pgdata=data --log=postgres.log || { tail postgres.log; exit 1; }`
	crashScript = `pg_ctl stop --pgdata=data --mode=immediate`
)

// A containerServer is a Postgres in a container, with its data in memory.
//
// The container's first process is not Postgres, so the port and the data last
// through a crash. It only reads an input that this process holds open: when
// that closes, for whatever reason, the container ends and the engine removes it.
type containerServer struct {
	container *testcontainers.DockerContainer
	engine    *testcontainers.DockerClient
	stdin     io.Closer // the input of the container's first process
	url       string
}

func launchContainer(ctx context.Context, image string) (testdb.Process, error) {
	engine, err := connectEngine(ctx)
	if err != nil {
		return nil, err
	}
	s := &containerServer{engine: engine}
	if err := s.create(ctx, image); err != nil {
		return nil, errors.Join(fmt.Errorf("container of %s: %w", image, err), testdb.Step(s.Remove))
	}
	return s, nil
}

func (s *containerServer) create(ctx context.Context, image string) (err error) {
	password := rand.Text()
	s.container, err = testcontainers.Run(ctx, image,
		testcontainers.WithNoStart(),
		testcontainers.WithEntrypoint("sh", "-c", "cat >/dev/null; exit"), // sh stays, to reap orphans
		testcontainers.WithEnv(map[string]string{"POSTGRES_PASSWORD": password}),
		testcontainers.WithExposedPorts(containerPort),
		testcontainers.WithConfigModifier(func(config *container.Config) {
			config.User = "postgres"
			config.OpenStdin, config.StdinOnce = true, true
		}),
		testcontainers.WithHostConfigModifier(func(host *container.HostConfig) {
			host.AutoRemove = true
			host.ShmSize = 256 << 20
			host.Tmpfs = map[string]string{containerDir: "mode=1777"}
			host.PortBindings = network.PortMap{
				network.MustParsePort(containerPort): {{HostIP: netip.MustParseAddr("127.0.0.1")}},
			}
		}))
	if err != nil {
		return err
	}
	attach := client.ContainerAttachOptions{Stream: true, Stdin: true}
	input, err := s.engine.ContainerAttach(ctx, s.container.ID, attach)
	if err != nil {
		return err
	}
	s.stdin = input.Conn
	if err := s.container.Start(ctx); err != nil {
		return err
	}
	port, err := s.container.MappedPort(ctx, containerPort)
	if err != nil {
		return err
	}
	s.url = fmt.Sprintf("postgres://postgres:%s@127.0.0.1:%d/postgres?sslmode=disable", password, port.Num())
	return s.Shell(ctx, initScript+"\n"+startScript)
}

func (s *containerServer) AdminURL() string { return s.url }

func (s *containerServer) Start(ctx context.Context) error { return s.Shell(ctx, startScript) }

func (s *containerServer) Crash(ctx context.Context) error { return s.Shell(ctx, crashScript) }

func (s *containerServer) Shell(ctx context.Context, script string) error {
	command := []string{"sh", "-ec", script}
	code, reader, err := s.container.Exec(ctx, command, exec.WithWorkingDir(containerDir), exec.Multiplexed())
	if err != nil {
		return err
	}
	if code != 0 {
		output, _ := io.ReadAll(reader)
		return fmt.Errorf("exit status %d: %s", code, output)
	}
	return nil
}

func (s *containerServer) Remove(ctx context.Context) error {
	defer s.engine.Close()
	if s.stdin != nil {
		defer s.stdin.Close()
	}
	return testcontainers.TerminateContainer(s.container,
		testcontainers.StopContext(ctx), testcontainers.StopTimeout(0))
}
