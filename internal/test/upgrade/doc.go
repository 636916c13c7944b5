// Package upgrade tests that this build takes over a database from the last
// release, also while that release is running. It holds only tests.
//
// They build the release from git history and need PgBouncer, so they have the
// build tag upgrade, and `make test-upgrade` runs them.
package upgrade
