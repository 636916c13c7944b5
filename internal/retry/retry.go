// Package retry spaces out attempts, and tells errors that another attempt
// cannot cure from those it may.
package retry

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Backoff gives jittered delays that double up to a limit.
type Backoff struct {
	*backoff.ExponentialBackOff
}

// NewBackoff returns delays from about first to about longest.
func NewBackoff(first, longest time.Duration) Backoff {
	return Backoff{&backoff.ExponentialBackOff{
		InitialInterval: first, MaxInterval: longest, Multiplier: 2, RandomizationFactor: 0.5,
	}}
}

// Wait sleeps for the next delay, or until ctx ends.
func (b Backoff) Wait(ctx context.Context) error { return Sleep(ctx, b.NextBackOff()) }

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Every calls work at once and then after each interval, until ctx ends.
func Every(ctx context.Context, interval time.Duration, work func()) {
	for work(); Sleep(ctx, interval) == nil; {
		work()
	}
}

// Permanent marks an error that no retry can cure.
func Permanent(err error) error { return backoff.Permanent(err) }

// IsPermanent reports whether err is marked by [Permanent].
func IsPermanent(err error) bool {
	_, ok := errors.AsType[*backoff.PermanentError](err)
	return ok
}
