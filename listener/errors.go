package listener

import (
	"errors"
	"fmt"

	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/feed"
)

// UsageError reports a bad configuration or argument. Its message names the field.
type UsageError struct{ err error }

func (e *UsageError) Error() string { return e.err.Error() }

// Unwrap returns the cause.
func (e *UsageError) Unwrap() error { return e.err }

// HaltError reports that going on could lose or corrupt data: history has a gap, the network was reset or is another,
// or the stream is stored with another definition. It needs an operator, and its message names the remedy.
type HaltError struct{ err error }

func (e *HaltError) Error() string { return e.err.Error() }

// Unwrap returns the cause.
func (e *HaltError) Unwrap() error { return e.err }

// UnreadyError says why one stream is not ready. [Listener.Ready] returns it.
type UnreadyError struct {
	Stream  string // the stream's name
	State   State  // what it is doing
	Problem string // what is wrong; it may be empty
}

func (e *UnreadyError) Error() string {
	if e.Problem == "" {
		return fmt.Sprintf("stream %s is %s", e.Stream, e.State)
	}
	return fmt.Sprintf("stream %s is %s: %s", e.Stream, e.State, e.Problem)
}

// PositionError reports that [Listener.Feed] cannot go on from a resume token without skipping or repeating events.
type PositionError struct {
	// Status is as in HTTP: 400 for a malformed token, 404 for no such stream, 409 if the token no longer stands for
	// the same history, and 410 if the events after it were pruned.
	Status int
	// Message says the same in words.
	Message string
}

func (e *PositionError) Error() string { return e.Message }

// exported wraps an error from the internal packages in the public type that callers can test for.
func exported(err error) error {
	if refused, ok := errors.AsType[*feed.PositionError](err); ok {
		return (*PositionError)(refused)
	}
	if fault.IsUsage(err) {
		err = &UsageError{err}
	}
	if fault.IsHalt(err) {
		err = &HaltError{err}
	}
	return err
}
