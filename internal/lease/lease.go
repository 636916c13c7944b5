// Package lease spreads streams over replicas, through Postgres alone.
//
// A lease only saves work: two processes that both believe they lead still
// commit each operation once. That is why leases can be short.
package lease

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"

	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/ledger"
)

const (
	// Term is how long a lease lasts without a renewal.
	Term = 1500 * time.Millisecond
	// Interval is how often leases are renewed and sought.
	Interval = 250 * time.Millisecond

	// frozenAfter is how long a writer may keep Postgres waiting in
	// mid-transaction before the stream's leader ends its session. Its
	// own writers get longer, since a projection in Go may be at work.
	frozenAfter    = 10 * time.Second
	ownFrozenAfter = 5 * time.Minute
)

// unprintable matches what Postgres would alter in an application_name.
var unprintable = regexp.MustCompile(`[^!-~]`)

// NewHolder returns a name for this process that no other has.
func NewHolder() string {
	host, _ := os.Hostname() // only for people to read
	return fmt.Sprintf("%.22s/%d/%.6s", unprintable.ReplaceAllString(host, "-"), os.Getpid(), rand.Text())
}

// sessionPrefix begins the application_name of each of a stream's writers.
func sessionPrefix(schema, stream string) string {
	digest := sha256.Sum256([]byte(schema + "." + stream))
	return fmt.Sprintf("tidemark %x ", digest[:4])
}

// Introduce returns the statements by which a transaction names its stream, its
// process and its writer, so that it can be found if it freezes. After a broken
// connection it first ends the writer's last transaction, whose lock would
// otherwise stay for as long as Postgres has not noticed.
func Introduce(schema, stream, holder, writer string, afterBreak bool) *pgx.Batch {
	name := fmt.Sprintf("%s%s %.6s", sessionPrefix(schema, stream), holder, writer)
	var statements pgx.Batch
	if afterBreak {
		statements.Queue(`select pg_terminate_backend(pid) from pg_stat_get_activity(null) where application_name = $1`, name)
	}
	statements.Queue(`select set_config('application_name', $1, true)`, name)
	return &statements
}

// Leader returns who holds a stream's lease, or "".
func Leader(ctx context.Context, db ledger.DB, stream string) (holder string, err error) {
	const query = `select coalesce(min(holder), '') from tidemark.stream_leases where stream_name = $1 and expires_at > clock_timestamp()`
	err = db.QueryRow(ctx, query, stream).Scan(&holder)
	return holder, err
}

// LivingLeader is [Leader], but outwaits the lease of a process that has just died.
func LivingLeader(ctx context.Context, db ledger.DB, stream string) (string, error) {
	for began := time.Now(); ; {
		leader, err := Leader(ctx, db, stream)
		if err != nil || leader == "" || time.Since(began) > Term {
			return leader, err
		}
		if err := retry.Sleep(ctx, Interval); err != nil {
			return "", err
		}
	}
}

// Lease is a stream's lease, with the last thing that a holder said of the stream.
type Lease struct {
	Stream string
	Holder string
	Live   bool
	Until  time.Time
	Report jsontext.Value
}

// All returns every stream's lease by name.
func All(ctx context.Context, db ledger.DB) (map[string]Lease, error) {
	leases := map[string]Lease{}
	var l Lease
	rows := db.Query(ctx, `select stream_name, holder, expires_at > clock_timestamp(), expires_at, report from tidemark.stream_leases`)
	_, err := pgx.ForEachRow(rows, []any{&l.Stream, &l.Holder, &l.Live, &l.Until, (*[]byte)(&l.Report)}, func() error {
		leases[l.Stream] = l
		return nil
	})
	return leases, err
}
