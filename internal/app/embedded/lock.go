package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

const pollInterval = 10 * time.Millisecond

type lockMode int

const (
	shared    lockMode = syscall.LOCK_SH
	exclusive lockMode = syscall.LOCK_EX
)

var errLocked = errors.New("locked by another holder")

// A lock is a flock(2) lock. It belongs to the open file, so two in one process
// exclude each other, and a child that inherits the file keeps it locked.
type lock struct{ file *os.File }

// tryLock returns errLocked if it would have to wait.
func tryLock(path string, mode lockMode) (*lock, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), int(mode)|syscall.LOCK_NB); err != nil {
		_ = file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errLocked
		}
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return &lock{file}, nil
}

// waitLock polls, because a blocking flock cannot be cancelled.
func waitLock(ctx context.Context, path string, mode lockMode) (*lock, error) {
	for {
		if l, err := tryLock(path, mode); !errors.Is(err, errLocked) {
			return l, err
		}
		if err := sleep(ctx, pollInterval); err != nil {
			return nil, err
		}
	}
}

// isLocked reports whether anyone holds the lock at path.
func isLocked(path string) (bool, error) {
	l, err := tryLock(path, exclusive)
	if errors.Is(err, errLocked) {
		return true, nil
	}
	if err == nil {
		l.release()
	}
	return false, err
}

// release unlocks before it closes: a child between fork and exec has a copy of
// the file, which would keep the lock a moment longer.
func (l *lock) release() {
	_ = syscall.Flock(int(l.file.Fd()), syscall.LOCK_UN)
	_ = l.file.Close()
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
