//go:build !unix

package testdb

import (
	"context"
	"fmt"
	"runtime"
)

// LaunchLocal fails, because the embedded Postgres runs only on Unix.
func LaunchLocal(context.Context) (Process, error) {
	return nil, fmt.Errorf("a private Postgres cannot be started on %s; set %s", runtime.GOOS, envDatabaseURL)
}
