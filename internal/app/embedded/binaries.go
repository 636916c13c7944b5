package embedded

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres/v2"
)

const (
	oldestMajor   = 14 // the oldest Postgres that Tidemark supports
	downloadMajor = 17 // what a new cluster gets on a machine without Postgres
	anyMajor      = 0
)

// packagedDirs are where packages put Postgres's server programs, off the PATH.
var packagedDirs = []string{
	"/usr/lib/postgresql/*/bin",         // Debian, Ubuntu
	"/usr/pgsql-*/bin",                  // RHEL, Fedora
	"/usr/libexec/postgresql*",          // Alpine
	"/opt/homebrew/opt/postgresql*/bin", // Homebrew on Apple silicon
	"/usr/local/opt/postgresql*/bin",    // Homebrew on Intel
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
	"/usr/local/pgsql/bin", // built from source
}

var downloads = map[int]embeddedpostgres.PostgresVersion{
	15: embeddedpostgres.V15,
	16: embeddedpostgres.V16,
	17: embeddedpostgres.V17,
	18: embeddedpostgres.V18,
}

// downloadURL replaces the provider's own source when it is set.
var downloadURL string

var versionPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// An installation is a directory with initdb and postgres in it.
type installation struct {
	dir   string
	major int
}

func (i installation) program(name string) string { return filepath.Join(i.dir, name) }

// findBinaries returns an installation of the given major version, or of any
// supported one. It downloads only if the machine has none at all.
func (c cluster) findBinaries(ctx context.Context, major int) (installation, error) {
	found := c.installed(ctx)
	if err := ctx.Err(); err != nil {
		return installation{}, err
	}
	for _, candidate := range found {
		if major == anyMajor || candidate.major == major {
			return candidate, nil
		}
	}
	// A cluster that began on a download stays on it when the machine gains another version.
	if _, err := os.Stat(c.path(binariesDir)); len(found) > 0 && err != nil {
		return installation{}, fmt.Errorf("the data was written by Postgres %d, "+
			"but this machine has Postgres %d in %s; "+
			"install Postgres %[1]d, or convert the data with pg_upgrade", major, found[0].major, found[0].dir)
	}
	major = cmp.Or(major, downloadMajor)
	downloaded, err := c.download(ctx, major)
	if err != nil {
		return installation{}, fmt.Errorf("found no Postgres %d on this machine and could not download it; "+
			"install it (apt install postgresql, brew install postgresql@%[1]d) or give a database URL: %w", major, err)
	}
	return downloaded, nil
}

// installed lists the supported installations that the cluster's owner can run:
// those on the PATH in its order, then packaged ones from the newest down.
func (c cluster) installed(ctx context.Context) []installation {
	var packaged []string
	for _, pattern := range packagedDirs {
		matches, _ := filepath.Glob(pattern)
		packaged = append(packaged, matches...)
	}
	newestFirst := c.inspect(ctx, packaged)
	slices.SortStableFunc(newestFirst, func(a, b installation) int { return cmp.Compare(b.major, a.major) })
	return append(c.inspect(ctx, filepath.SplitList(os.Getenv("PATH"))), newestFirst...)
}

func (c cluster) inspect(ctx context.Context, dirs []string) []installation {
	var found []installation
	for _, dir := range dirs {
		candidate := installation{dir: dir}
		if _, err := os.Stat(candidate.program("initdb")); err != nil || !filepath.IsAbs(dir) {
			continue
		}
		banner, _ := c.owner.command(ctx, candidate.program("postgres"), "--version").Output()
		if match := versionPattern.FindSubmatch(banner); match != nil {
			candidate.major, _ = strconv.Atoi(string(match[1]))
		}
		if candidate.major >= oldestMajor {
			found = append(found, candidate)
		}
	}
	return found
}

// download fetches a pinned, checksummed build into the cluster's directory, or
// finds it there from before.
func (c cluster) download(ctx context.Context, major int) (installation, error) {
	version, ok := downloads[major]
	if !ok {
		return installation{}, fmt.Errorf("no build of version %d is offered", major)
	}
	provider := embeddedpostgres.DownloadProvider{CacheDir: c.path(binariesDir), BaseURL: downloadURL}
	request := embeddedpostgres.BinaryRequest{Version: version, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH}
	build, err := provider.Acquire(ctx, request)
	if err != nil {
		return installation{}, err
	}
	// The lease guards against the pruning of a shared cache, and this one is ours alone.
	if err := build.Release(); err != nil {
		return installation{}, err
	}
	downloaded := installation{dir: filepath.Join(build.Dir, "bin"), major: major}
	if c.owner.isCurrent() {
		return downloaded, nil
	}
	return downloaded, makeReadable(provider.CacheDir)
}

// makeReadable lets others read and run whatever the owner can under root.
func makeReadable(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		readAndRun := info.Mode().Perm() & 0o500
		return os.Chmod(path, info.Mode().Perm()|readAndRun>>3|readAndRun>>6)
	})
}
