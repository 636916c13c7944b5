package pgtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/tidemark/tidemark/internal/test/testdb"
)

// usableImage asks the engine once for all the servers of a process.
var usableImage = sync.OnceValues(findImage)

// launch returns a running server: a container if possible, or else an embedded one.
func launch(ctx context.Context) (testdb.Process, error) {
	image, unavailable := usableImage()
	if unavailable == nil {
		return launchContainer(ctx, image)
	}
	if os.Getenv(envRequireContainer) == "1" {
		return nil, fmt.Errorf("%s is set, but no container can be had: %w", envRequireContainer, unavailable)
	}
	srv, err := testdb.LaunchLocal(ctx)
	if err != nil {
		return nil, errors.Join(unavailable, err)
	}
	return srv, nil
}
