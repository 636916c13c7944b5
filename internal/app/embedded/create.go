package embedded

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const stagingPrefix = "unfinished-data-"

// create builds a cluster aside and renames it into place, so that data/ is
// whole or absent. Each attempt has its own directory, because the initdb of a
// killed process may still be writing to the previous one.
func (c cluster) create(ctx context.Context) error {
	binaries, err := c.findBinaries(ctx, anyMajor)
	if err != nil {
		return err
	}
	staging, err := os.MkdirTemp(c.dir, stagingPrefix)
	if err != nil {
		return err
	}
	defer c.removeStaging()
	if err := c.owner.chown(staging); err != nil {
		return err
	}

	// The C locale is on every machine, and no upgrade of the C library reorders its indexes.
	initdb := c.owner.command(ctx, binaries.program("initdb"), "--pgdata", staging,
		"--username", role, "--encoding=UTF8", "--locale=C", "--auth-local=trust", "--auth-host=reject")
	if err := run(ctx, initdb); err != nil {
		return err
	}
	createDatabase := c.owner.command(ctx, binaries.program("postgres"),
		"--single", "-D", staging, "-c", "exit_on_error=on", "postgres")
	createDatabase.Stdin = strings.NewReader("create database " + database + "\n")
	if err := run(ctx, createDatabase); err != nil {
		return err
	}

	if err := os.Rename(staging, c.path(dataDir)); err != nil {
		return err
	}
	return syncDir(c.dir)
}

// removeStaging clears away the attempts that did not finish.
func (c cluster) removeStaging() {
	entries, _ := os.ReadDir(c.dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), stagingPrefix) {
			_ = os.RemoveAll(c.path(entry.Name()))
		}
	}
}

func run(ctx context.Context, cmd *exec.Cmd) error {
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	if err := cmd.Run(); err != nil {
		program := filepath.Base(cmd.Path)
		return fmt.Errorf("%s: %w: %s", program, cmp.Or(ctx.Err(), err), bytes.TrimSpace(complaint.Bytes()))
	}
	return nil
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
