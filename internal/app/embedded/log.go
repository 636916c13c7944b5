package embedded

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

const (
	maxLogSize  = 16 << 20
	quotedLines = 3
)

// openLog opens the server's log for appending. A log that has grown large is
// first moved aside, over the one before it.
func (c cluster) openLog() (*os.File, error) {
	path := c.path(logFile)
	if info, err := os.Stat(path); err == nil && info.Size() > maxLogSize {
		if err := os.Rename(path, path+".old"); err != nil {
			return nil, err
		}
	}
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	// Should root have made the file, the owner must still be able to start the server.
	_ = log.Chown(int(c.owner.uid), -1)
	return log, nil
}

// note adds a line to the log, for failures that have no caller to return to.
func (c cluster) note(line string) {
	if log, err := c.openLog(); err == nil {
		_, _ = fmt.Fprintln(log, line)
		_ = log.Close()
	}
}

// logTail returns the last lines of the log, where Postgres says why it ended.
func (c cluster) logTail() string {
	text, _ := os.ReadFile(c.path(logFile))
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-quotedLines):], "\n")
}
