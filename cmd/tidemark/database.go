package main

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tidemark/tidemark/internal/embedded"
	"github.com/tidemark/tidemark/internal/fault"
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

func (a *app) pool(ctx context.Context, need databaseNeed, streams int) (*pgxpool.Pool, error) {
	if a.databaseURL != "" {
		return a.dial(ctx, a.databaseURL, streams)
	}
	if a.requireDatabase {
		return nil, fault.Usage("--database-url (or TIDEMARK_DATABASE_URL) is required here, since the embedded database is turned off")
	}
	dir := a.embeddedDir()
	if need == findDatabase && !embedded.Exists(dir) {
		if dir = a.demoDir(); !embedded.Exists(dir) {
			return nil, fault.Usage("there is no database: give --database-url, or create the embedded one with `tidemark run` or `tidemark migrate`")
		}
		a.log.Warn().Str("dir", dir).Msg("there is no other database, so this is the demo's")
	}
	url, err := a.openEmbedded(ctx, dir)
	if err != nil {
		return nil, err
	}
	if need == createDatabase {
		a.log.Info().Str("dir", dir).Str("url", url).Msg("no database URL was given, so the data is in a private embedded Postgres")
	}
	return a.dial(ctx, url, streams)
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

// dial makes a pool, which connects at its first use. What the URL sets stands.
func (a *app) dial(ctx context.Context, url string, streams int) (*pgxpool.Pool, error) {
	const takes = "--database-url takes a URL such as postgres://user:password@host:5432/database, with special characters percent-encoded"
	c, err := pgxpool.ParseConfig(url)
	if err != nil { // its text may hold the password
		if cause := errors.Unwrap(err); cause != nil && strings.Contains(err.Error(), "failed to configure TLS") {
			return nil, fault.Usage("--database-url: %w", cause)
		}
		return nil, fault.Usage(takes)
	}
	// A password with a bare slash ends up in the database's name, which errors show.
	if _, address, ok := strings.Cut(url, "://"); ok && strings.Contains(c.ConnConfig.Database, "@") && strings.Index(address, "/") < strings.Index(address, "@") {
		return nil, fault.Usage(takes)
	}
	if !strings.Contains(url, "pool_max_conns") {
		c.MaxConns = int32(8 + 3*streams)
	}
	if !strings.Contains(url, "default_query_exec_mode") { // named statements do not survive a transaction pooler
		c.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	c.ConnConfig.ConnectTimeout = cmp.Or(c.ConnConfig.ConnectTimeout, 5*time.Second)
	c.ConnConfig.RuntimeParams["application_name"] = cmp.Or(c.ConnConfig.RuntimeParams["application_name"], "tidemark")
	pool, err := pgxpool.NewWithConfig(ctx, c)
	if err == nil {
		a.closers = append(a.closers, pool.Close)
	}
	return pool, err
}
