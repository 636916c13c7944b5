package pgtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5"
)

const testRole = "tester"

// A site is a server seen through SQL: a place to create databases.
type site struct {
	admin string  // the URL of the role that creates and drops them
	user  url.URL // the URL that tests get, but for the database's name
	owner string  // the role that owns them, as SQL
}

// givenSite uses someone else's server with the one role that it was given.
func givenSite(databaseURL string) (site, error) {
	user, err := url.Parse(databaseURL)
	if err != nil || user.Scheme != "postgres" && user.Scheme != "postgresql" {
		return site{}, fmt.Errorf("%s must look like postgres://user:password@host:port/database", envDatabaseURL)
	}
	if query := user.Query(); query.Has("dbname") {
		return site{}, fmt.Errorf("%s must name its database in the path, not with dbname", envDatabaseURL)
	}
	return site{admin: databaseURL, user: *user, owner: "default"}, nil
}

// ownSite adds an ordinary role to a server of ours, so that tests notice code
// that needs a superuser.
func ownSite(ctx context.Context, srv server) (site, error) {
	user, err := url.Parse(srv.adminURL())
	if err != nil {
		return site{}, err
	}
	password := rand.Text()
	user.User = url.UserPassword(testRole, password)
	s := site{admin: srv.adminURL(), user: *user, owner: testRole}
	return s, s.exec(ctx, fmt.Sprintf("create role %s login password '%s'", testRole, password))
}

func newDatabaseName() string { return "tidemark_test_" + strings.ToLower(rand.Text()) }

func (s site) url(database string) string {
	s.user.Path = "/" + database
	return s.user.String()
}

func (s site) create(ctx context.Context, database, options string) error {
	return s.exec(ctx, fmt.Sprintf("create database %s owner %s template template0 %s", database, s.owner, options))
}

func (s site) drop(ctx context.Context, database string) error {
	return s.exec(ctx, fmt.Sprintf("drop database if exists %s with (force)", database))
}

// exec connects anew each time, which leaves no goroutine for a leak check to find.
func (s site) exec(ctx context.Context, statements ...string) error {
	conn, err := pgx.Connect(ctx, s.admin)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
