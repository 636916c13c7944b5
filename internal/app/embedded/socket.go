package embedded

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

const (
	role     = "tidemark"
	database = "tidemark"

	port       = "5432" // only names the socket
	socketName = ".s.PGSQL." + port

	maxSocketPath = 103 // on macOS; Linux allows 107
)

// socketDir lies inside the cluster's directory if a socket can: the path must
// be short, and free of the punctuation of Postgres's lists. Otherwise it is in
// /tmp and not $TMPDIR, since every process has to arrive at the same place.
func (c cluster) socketDir() string {
	dir := c.dir
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	inside := filepath.Join(dir, socketDir)
	if len(filepath.Join(inside, socketName)) <= maxSocketPath && !strings.ContainsAny(inside, ",\"\n") {
		return inside
	}
	digest := sha256.Sum256([]byte(dir))
	return fmt.Sprintf("/tmp/tidemark-%d-%x", c.owner.uid, digest[:8])
}

func (c cluster) socket() string { return filepath.Join(c.socketDir(), socketName) }

// makeSocketDir makes the directory that keeps other users out. One that is
// there already is checked, as anyone can make a directory in /tmp.
func (c cluster) makeSocketDir() error {
	dir := c.socketDir()
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if owner := ownerOf(info); !info.IsDir() || owner.uid != c.owner.uid && !owner.isCurrent() {
		return fmt.Errorf("%s is needed for the socket but is not a directory of %s; remove it", dir, c.owner)
	}
	return errors.Join(os.Chmod(dir, 0o700), c.owner.chown(dir))
}

// url names the port so that $PGPORT does not apply, and writes a space as %20 because
// psql takes + literally.
func (c cluster) url() string {
	host := strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(c.socketDir()))
	return fmt.Sprintf("postgres://%s@:%s/%s?host=%s", role, port, database, host)
}
