package main

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tidemark/tidemark/internal/test/testbed"
)

func TestAMalformedDatabaseURLExits2Unshown(t *testing.T) {
	b := newFixture(t, 0)
	for url, want := range map[string]string{
		"postgres://app:hun@ter2secret@127.0.0.1/app":               "write %40",
		`"postgres://app:ter2secret@127.0.0.1/app?sslmode=require"`: "TIDEMARK_DATABASE_URL takes a URL without quotes",
	} {
		if p := run(b, exitUsage, "TIDEMARK_DATABASE_URL="+url+" run", want); strings.Contains(p.Log(), "ter2") {
			t.Errorf("it shows the password: %s", p.Log())
		}
	}
}

func TestAMisnamedDatabaseVariableKeepsTheEmbeddedDatabaseOut(t *testing.T) {
	b := newFixture(t, 0)
	dir := filepath.Join(b.TempDir(), "db")
	none := "TIDEMARK_DATABASE_URL= TIDEMARK_DATA_DIR=" + dir + " "
	for _, name := range []string{"DATABASE_URL", "TIDEMARK_DB_URL", "DATABASE_URL_FILE", "TIDEMARK_DATABASE_URI"} {
		run(b, exitUsage, none+name+"="+b.DatabaseURL+" migrate", ": "+name+" is set", "TIDEMARK_DATABASE_URL")
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("it made an embedded database")
	}
	stray := "DATABASE_URL=" + b.DatabaseURL + " "
	run(b, exitDone, stray+"migrate")
	run(b, exitDone, none+stray+"version")
	run(b, exitDone, none+stray+"status --config "+writeFile(b, "database_url: ${DATABASE_URL}"))
}

// askForPasswords listens as a Postgres that asks for a password and then hangs up.
func askForPasswords(b *testbed.Fixture) (address string, last *atomic.Value) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	b.Must(err)
	b.Cleanup(func() { _ = socket.Close() })
	last = new(atomic.Value)
	go func() {
		for conn, err := socket.Accept(); err == nil; conn, err = socket.Accept() {
			backend := pgproto3.NewBackend(conn, conn)
			_, _ = backend.ReceiveStartupMessage()
			backend.Send(new(pgproto3.AuthenticationCleartextPassword))
			_ = backend.Flush()
			message, _ := backend.Receive()
			if given, ok := message.(*pgproto3.PasswordMessage); ok {
				last.Store(given.Password)
			}
			_ = conn.Close()
		}
	}()
	return socket.Addr().String(), last
}

func TestARotatedPasswordIsReadAgain(t *testing.T) {
	b := newFixture(t, 0)
	for _, way := range []struct{ line, content string }{
		{"TIDEMARK_DATABASE_URL_FILE=$FILE run", "postgres://app:$PASSWORD@$ADDRESS/app?sslmode=disable"},
		{"SECRET_FILE=$FILE run --config $CONFIG", "$PASSWORD"},
		{"run --database-url postgres://app@$ADDRESS/app?sslmode=disable&passfile=$FILE", "*:*:*:app:$PASSWORD"},
	} {
		address, last := askForPasswords(b)
		file := writeFile(b, "")
		config := writeFile(b, "database_url: postgres://app:${SECRET}@"+address+"/app?sslmode=disable")
		fill := strings.NewReplacer("$FILE", file, "$CONFIG", config, "$ADDRESS", address).Replace
		rotate := func(password string) {
			b.Must(os.WriteFile(file, []byte(strings.ReplaceAll(fill(way.content), "$PASSWORD", password)), 0o600))
		}
		rotate("old")
		line := "TIDEMARK_DATABASE_URL= PGPASSWORD= " + fill(way.line) + " --horizon-url " + b.HorizonURL
		p := b.Spawn(strings.Fields(line)...)
		b.Await("the old password", func() bool { return last.Load() == "old" })
		rotate("new")
		b.Await("the new password", func() bool { return last.Load() == "new" })
		p.Kill()
	}
}
