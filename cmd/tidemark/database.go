package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tidemark/tidemark/internal/app/embedded"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/postgres"
)

// databaseNeed says what to do when there is no URL and no embedded database yet.
type databaseNeed bool

const (
	createDatabase databaseNeed = true
	findDatabase   databaseNeed = false
)

func (a *app) embeddedDir() string { return cmp.Or(a.dataDir, embedded.DefaultDir()) }

// demoDir keeps the demo's invented money apart from real rows.
func (a *app) demoDir() string { return filepath.Clean(a.embeddedDir()) + "-demo" }

func (a *app) pool(ctx context.Context, need databaseNeed) (*pgxpool.Pool, error) {
	if a.databaseURL != "" {
		return a.dial(ctx, a.databaseURL, a.settings["database-url"].Reread)
	}
	if name := strayDatabaseVariable(); name != "" { // whoever set it expects the data there, not in an embedded one
		return nil, fault.Usage("%s is set, but Tidemark reads TIDEMARK_DATABASE_URL; set that, "+
			"or unset %[1]s to use the embedded database", name)
	}
	if a.requireDatabase {
		return nil, fault.Usage("--database-url (or TIDEMARK_DATABASE_URL) is required here, " +
			"since the embedded database is turned off")
	}
	dir := a.embeddedDir()
	if need == findDatabase && !embedded.Exists(dir) {
		dir = a.demoDir()
		if !embedded.Exists(dir) {
			return nil, fault.Usage("there is no database: give --database-url, " +
				"or create the embedded one with `tidemark run` or `tidemark migrate`")
		}
		a.log.Warn().Str("dir", dir).Msg("there is no other database, so this is the demo's")
	}
	url, err := a.openEmbedded(ctx, dir)
	if err != nil {
		return nil, err
	}
	if need == createDatabase {
		a.log.Info().Str("dir", dir).Str("url", url).
			Msg("no database URL was given, so the data is in a private embedded Postgres")
	}
	return a.dial(ctx, url, nil)
}

func (a *app) openEmbedded(ctx context.Context, dir string) (url string, err error) {
	server, err := embedded.Open(ctx, dir)
	if err != nil {
		return "", err
	}
	a.closers = append(a.closers, func() {
		if err := server.Close(); err != nil {
			a.log.Warn().Err(err).Msg("the embedded Postgres did not stop cleanly")
		}
	})
	return server.URL(), nil
}

// dial makes a pool, which connects at its first use.
func (a *app) dial(ctx context.Context, url string, reread func() (string, error)) (*pgxpool.Pool, error) {
	pool, err := postgres.Open(ctx, url, reread, a.log)
	if err != nil {
		return nil, fault.Usage("--database-url %w", err)
	}
	a.closers = append(a.closers, pool.Close)
	return pool, nil
}

// databaseVariable matches the names that are easily taken for TIDEMARK_DATABASE_URL.
var databaseVariable = regexp.MustCompile(`(?i)^(` +
	`(TIDEMARK_)?(DATABASE|DB|POSTGRES|POSTGRESQL|PG)_?(URL|URI|DSN)|TIDEMARK_(DATABASE|DB|DSN)` +
	`)(_FILE)?$`)

// strayDatabaseVariable returns the name of such a variable that is set, if any.
func strayDatabaseVariable() string {
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		if name, value, _ := strings.Cut(entry, "="); value != "" && databaseVariable.MatchString(name) {
			return name
		}
	}
	return ""
}
