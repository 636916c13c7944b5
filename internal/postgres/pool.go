package postgres

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"
)

// DefaultConnections bounds a pool whose URL has no pool_max_conns. It serves
// any number of streams, and leaves most of Postgres's default 100 to others.
const DefaultConnections = 20

// Open makes a pool, which connects at its first use. Its errors read well
// after the name of the setting that holds the URL.
//
// Each new connection reads the URL's password file and certificates again. It
// also calls reread, unless that is nil, for a URL with newer credentials.
func Open(ctx context.Context, url string, reread func() (string, error), log zerolog.Logger) (*pgxpool.Pool, error) {
	first, err := parse(url)
	if err != nil {
		return nil, err
	}
	if reread == nil {
		reread = func() (string, error) { return url, nil }
	}
	source := &source{reread: reread, log: log, last: first}
	config := first.Copy()
	config.BeforeConnect = func(ctx context.Context, c *pgx.ConnConfig) error {
		current := source.current()
		*c = *current.ConnConfig.Copy()
		if current.preferWritable {
			return chooseWritable(ctx, &c.Config)
		}
		return nil
	}
	return pgxpool.NewWithConfig(ctx, config)
}

// source follows a URL whose credentials change while the pool is open.
type source struct {
	reread func() (string, error)
	log    zerolog.Logger

	mu      sync.Mutex
	last    settings // the newest that could be used
	problem string   // the last that was logged
}

// current keeps the last good settings while a file is half written.
func (s *source) current() settings {
	s.mu.Lock()
	defer s.mu.Unlock()
	fresh, err := s.read()
	if err == nil {
		s.last, s.problem = fresh, ""
	} else if err.Error() != s.problem {
		s.problem = err.Error()
		s.log.Warn().Err(err).Msg("the database URL cannot be used as it is now, so the earlier one stays")
	}
	return s.last
}

func (s *source) read() (settings, error) {
	url, err := s.reread()
	if err != nil {
		return settings{}, err
	}
	fresh, err := parse(url)
	if err != nil {
		return settings{}, err
	}
	// A pool with connections to two databases would split the writes between them.
	was, is := &s.last.ConnConfig.Config, &fresh.ConnConfig.Config
	if !slices.Equal(servers(was), servers(is)) || cmp.Or(was.Database, was.User) != cmp.Or(is.Database, is.User) {
		return settings{}, errors.New("it names another server or database, which needs a restart")
	}
	return fresh, nil
}

// chooseWritable narrows c to the first server that takes writes. If all that
// answer are read-only it leaves c alone, so that reading still works. It needs
// a connection of its own, since pgx can require a writable server but not prefer one.
func chooseWritable(ctx context.Context, c *pgconn.Config) error {
	dial, writable := c.DialFunc, ""
	probe := c.Copy()
	probe.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	probe.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		writable = address // the last one dialled is the one that answers
		return dial(ctx, network, address)
	}
	conn, err := pgconn.ConnectConfig(ctx, probe)
	if errors.Is(err, pgconn.ErrReadOnlyConnection) {
		return nil
	} else if err != nil {
		return err
	}
	c.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != writable {
			return nil, errors.New("passed over for a writable server")
		}
		return dial(ctx, network, address)
	}
	return conn.Close(ctx)
}
