package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

// The entries of a server's directory, which the package comment describes.
const (
	dataDir     = "data"
	socketDir   = "socket"
	binariesDir = "binaries"
	logFile     = "postgres.log"
	gateLock    = "gate.lock"
	holdersLock = "holders.lock"
	serverLock  = "server.lock"
)

// DefaultDir is where the database lives unless told otherwise: tidemark/embedded
// under $XDG_DATA_HOME, or else under the user's data directory. For root, whose
// home Postgres could not enter, and for a user with no home, it is
// /var/lib/tidemark-embedded.
func DefaultDir() string {
	home, _ := os.UserHomeDir()
	return defaultDir(os.Getenv("XDG_DATA_HOME"), home, runtime.GOOS, os.Geteuid())
}

func defaultDir(dataHome, home, goos string, uid int) string {
	switch {
	case filepath.IsAbs(dataHome):
	case uid == 0 || home == "":
		return "/var/lib/tidemark-embedded"
	case goos == "darwin":
		dataHome = filepath.Join(home, "Library", "Application Support")
	default:
		dataHome = filepath.Join(home, ".local", "share")
	}
	return filepath.Join(dataHome, "tidemark", "embedded")
}

// Exists reports whether dir holds a database, running or not.
func Exists(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, dataDir))
	return err == nil && info.IsDir()
}

// A cluster is a server's directory and the account that Postgres runs under.
// Its methods that start, probe or stop Postgres are called with gate.lock held.
type cluster struct {
	dir   string
	owner account
}

func (c cluster) path(names ...string) string {
	return filepath.Join(c.dir, filepath.Join(names...))
}

// prepare makes dir, and checks that Postgres will be able to use it.
func prepare(ctx context.Context, dir string) (cluster, error) {
	if dir == "" {
		return cluster{}, errors.New("no directory was given")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return cluster{}, err
	}
	owner, err := chooseAccount(filepath.Join(dir, dataDir))
	if err != nil {
		return cluster{}, err
	}
	c := cluster{dir: dir, owner: owner}
	if owner.isCurrent() {
		return c, os.MkdirAll(dir, 0o700)
	}

	if err := os.MkdirAll(dir, 0o711); err != nil {
		return cluster{}, err
	}
	// Only an empty directory has its mode widened. One with contents, or a parent, may be private on purpose.
	if entries, err := os.ReadDir(dir); err == nil && len(entries) == 0 {
		if err := os.Chmod(dir, 0o711); err != nil {
			return cluster{}, err
		}
	}
	return c, owner.checkReach(ctx, dir)
}

// major is the Postgres major version that wrote the data.
func (c cluster) major() (int, error) {
	text, err := os.ReadFile(c.path(dataDir, "PG_VERSION"))
	if err != nil {
		return 0, fmt.Errorf("read the version of the data: %w", err)
	}
	major, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return 0, fmt.Errorf("read the version of the data: %w", err)
	}
	return major, nil
}
