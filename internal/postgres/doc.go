// Package postgres is how Tidemark talks to Postgres, whatever the table.
//
// [Open] turns a database URL into a connection pool. It takes the URLs that psql takes, and refuses a malformed one
// without showing it. [DB] runs SQL against the configured schema, and [Copy] adds many rows at once.
package postgres
