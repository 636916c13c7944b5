package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// PgBouncer puts a PgBouncer in transaction mode in front of the fixture's database,
// and returns its URL. Each transaction gets the next of three server connections.
func (b *Fixture) PgBouncer() string {
	dir, err := os.MkdirTemp("", "pgbouncer")
	b.Must(err)
	b.Cleanup(func() { _ = os.RemoveAll(dir) })
	b.Must(os.Chmod(dir, 0o777)) // PgBouncer refuses to run as root, so another user must be able to write here

	server, password := b.Pool.Config().ConnConfig, ""
	if server.Password != "" {
		password = "password=" + server.Password
	}
	ini := filepath.Join(dir, "pgbouncer.ini")
	b.Must(os.WriteFile(ini, fmt.Appendf(nil, `
[databases]
tidemark = host=%s port=%d dbname=%s user=%s %s
[pgbouncer]
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
auth_type = any
unix_socket_dir = %s
`, server.Host, server.Port, server.Database, server.User, password, dir), 0o644))

	var log strings.Builder
	bouncer := exec.Command("pgbouncer", ini)
	bouncer.Stderr = &log
	if os.Geteuid() == 0 {
		bouncer.Args = append(bouncer.Args, "--user=nobody")
	}
	b.Must(bouncer.Start())
	b.Cleanup(func() {
		_ = bouncer.Process.Kill()
		_ = bouncer.Wait()
		if b.Failed() {
			b.Log(log.String())
		}
	})
	url := "postgres://tidemark@/tidemark?port=6432&host=" + dir
	pool := b.Connect(url)
	b.Await("PgBouncer", func() bool { return pool.Ping(b.Context()) == nil })
	return url
}
