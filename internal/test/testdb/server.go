package testdb

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5"
)

const testRole = "tester"

// A Server is a Postgres on which databases can be created.
type Server struct {
	admin string  // the URL of the role that creates and drops them
	user  url.URL // the URL that tests get, except for the database's name
	owner string  // the role that owns them, as SQL
}

// givenServer uses someone else's server with the one role that it was given.
func givenServer(databaseURL string) (Server, error) {
	user, err := url.Parse(databaseURL)
	if err != nil || user.Scheme != "postgres" && user.Scheme != "postgresql" {
		return Server{}, fmt.Errorf("%s must look like postgres://user:password@host:port/database", envDatabaseURL)
	}
	if query := user.Query(); query.Has("dbname") {
		return Server{}, fmt.Errorf("%s must name its database in the path, not with dbname", envDatabaseURL)
	}
	return Server{admin: databaseURL, user: *user, owner: "default"}, nil
}

// OwnServer adds an ordinary role to a server of ours, so that tests notice code
// that needs a superuser.
func OwnServer(ctx context.Context, process Process) (Server, error) {
	user, err := url.Parse(process.AdminURL())
	if err != nil {
		return Server{}, err
	}
	password := rand.Text()
	user.User = url.UserPassword(testRole, password)
	s := Server{admin: process.AdminURL(), user: *user, owner: testRole}
	return s, s.exec(ctx, fmt.Sprintf("create role %s login password '%s'", testRole, password))
}

// NewName returns a random name for a database.
func NewName() string { return "tidemark_test_" + strings.ToLower(rand.Text()) }

// URL is the address at which a test connects to the named database.
func (s Server) URL(database string) string {
	s.user.Path = "/" + database
	return s.user.String()
}

// Create creates an empty database. The options are added to CREATE DATABASE.
func (s Server) Create(ctx context.Context, database, options string) error {
	return s.exec(ctx, fmt.Sprintf("create database %s owner %s template template0 %s", database, s.owner, options))
}

func (s Server) drop(ctx context.Context, database string) error {
	return s.exec(ctx, fmt.Sprintf("drop database if exists %s with (force)", database))
}

// exec connects anew each time, which leaves no goroutine for a leak check to find.
func (s Server) exec(ctx context.Context, statements ...string) error {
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
