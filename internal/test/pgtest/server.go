package pgtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
)

// A server is a Postgres that this process controls.
type server interface {
	// adminURL connects as a superuser. It stays the same across restarts.
	adminURL() string
	// start returns when a stopped server accepts connections.
	start(ctx context.Context) error
	// crash ends a running server without a checkpoint.
	crash(ctx context.Context) error
	// shell runs a script in the directory whose entry "data" is the cluster.
	shell(ctx context.Context, script string) error
	// remove ends the server in any state, and deletes its data.
	remove(ctx context.Context) error
}

// usableImage asks the engine once for all the servers of a process.
var usableImage = sync.OnceValues(findImage)

// launch returns a running server: a container if there can be one.
func launch(ctx context.Context) (server, error) {
	image, unavailable := usableImage()
	if unavailable == nil {
		return launchContainer(ctx, image)
	}
	if os.Getenv(envRequireContainer) == "1" {
		return nil, fmt.Errorf("%s is set, but no container can be had: %w", envRequireContainer, unavailable)
	}
	srv, err := launchLocal(ctx)
	if err != nil {
		return nil, errors.Join(unavailable, err)
	}
	return srv, nil
}
