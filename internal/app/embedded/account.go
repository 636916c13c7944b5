package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
)

// An account is the operating-system user that Postgres runs as.
type account struct{ uid, gid uint32 }

// chooseAccount picks the current user, unless that is root: then the owner of
// the existing data, or else an unprivileged user.
func chooseAccount(data string) (account, error) {
	current := account{uint32(os.Geteuid()), uint32(os.Getegid())}
	if info, err := os.Stat(data); err == nil {
		owner := ownerOf(info)
		switch {
		case owner.isCurrent() && owner.uid == 0:
			return account{}, fmt.Errorf("%s belongs to root, as whom Postgres will not run; "+
				"give it to an unprivileged user with chown -R", data)
		case owner.isCurrent() || current.uid == 0:
			return owner, nil
		default:
			return account{}, fmt.Errorf("the database belongs to %s; "+
				"run as the user who made it, or choose another directory", owner)
		}
	}
	if current.uid != 0 {
		return current, nil
	}
	for _, name := range []string{"postgres", "nobody"} {
		u, err := user.Lookup(name)
		if err != nil {
			continue
		}
		uid, uidErr := strconv.Atoi(u.Uid)
		gid, gidErr := strconv.Atoi(u.Gid)
		return account{uint32(uid), uint32(gid)}, errors.Join(uidErr, gidErr)
	}
	return account{}, errors.New("found no user named postgres or nobody to run as in place of root")
}

func ownerOf(info fs.FileInfo) account {
	stat := info.Sys().(*syscall.Stat_t)
	return account{stat.Uid, stat.Gid}
}

func (a account) isCurrent() bool { return int(a.uid) == os.Geteuid() }

func (a account) String() string {
	id := strconv.Itoa(int(a.uid))
	if u, err := user.LookupId(id); err == nil {
		return "user " + u.Username
	}
	return "user " + id
}

// chown makes the account the owner of path.
func (a account) chown(path string) error {
	if a.isCurrent() {
		return nil
	}
	return os.Lchown(path, int(a.uid), int(a.gid))
}

// command prepares a program to run as the account. It gets a session of its
// own, out of reach of the terminal's Ctrl-C, and an environment with neither
// our secrets nor the PG variables that would redirect it.
func (a account) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = "/"
	cmd.Env = []string{"LC_ALL=C"}
	for _, name := range []string{"PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"} {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if !a.isCurrent() {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: a.uid, Gid: a.gid}
	}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// checkReach tries to enter dir as the account. Reading the mode bits would not be
// enough, since access control lists can override them.
func (a account) checkReach(ctx context.Context, dir string) error {
	cmd := a.command(ctx, "/bin/sh", "-c", ":")
	cmd.Dir = dir
	err := cmd.Run()
	if errors.Is(err, syscall.EACCES) {
		return fmt.Errorf("%s, as whom Postgres runs in place of root, cannot reach this directory; "+
			"choose one outside private directories, such as /var/lib/tidemark-embedded", a)
	}
	if err != nil {
		return fmt.Errorf("run a program as %s: %w", a, err)
	}
	return nil
}
