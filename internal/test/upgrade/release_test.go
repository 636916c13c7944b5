//go:build upgrade

package upgrade

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/tidemark/tidemark/internal/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const releasedCommit = "f793de47803f9b2f0659a0879472754bf19e2b4d"

// releasedBinary builds the release once, into the user's cache.
var releasedBinary = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	source, err := os.MkdirTemp("", "tidemark-release")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(source)

	archive := filepath.Join(source, "source.tar")
	binary := filepath.Join(cache, "tidemark-tests", releasedCommit, "tidemark")
	for _, command := range []*exec.Cmd{
		exec.Command("git", "-C", "../../..", "archive", "--output", archive, releasedCommit),
		exec.Command("tar", "-x", "-f", archive, "-C", source),
		exec.Command("go", "build", "-C", source, "-buildvcs=false", "-o", binary, "./cmd/tidemark"),
	} {
		if output, err := command.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%s: %w\n%s", command, err, output)
		}
	}
	return binary, nil
})
