// Package fault holds the two kinds of error that no retry can cure, so that a person must act: a usage error and a
// halt. Each has its own exit code. It also words their remedies to suit the library or the command line.
package fault

import (
	"errors"
	"fmt"

	"github.com/tidemark/tidemark/internal/retry"
)

// UsageError reports a bad flag, configuration or argument.
type UsageError struct{ error }

// Unwrap returns the cause.
func (e *UsageError) Unwrap() error { return e.error }

// Usage returns a permanent [*UsageError].
func Usage(format string, args ...any) error {
	return retry.Permanent(&UsageError{fmt.Errorf(format, args...)})
}

// IsUsage reports whether err is a [*UsageError].
func IsUsage(err error) bool {
	_, ok := errors.AsType[*UsageError](err)
	return ok
}

// HaltError reports that going on could lose or corrupt data: a gap, a reset,
// another network or another definition. Its message names the remedy.
type HaltError struct{ error }

// Unwrap returns the cause.
func (e *HaltError) Unwrap() error { return e.error }

// Halt returns a permanent [*HaltError].
func Halt(format string, args ...any) error {
	return retry.Permanent(&HaltError{fmt.Errorf(format, args...)})
}

// IsHalt reports whether err is a [*HaltError].
func IsHalt(err error) bool {
	_, ok := errors.AsType[*HaltError](err)
	return ok
}
