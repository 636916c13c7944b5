// Package horizon reads a stream's operations from Horizon, in order and with
// proof that none is missing.
//
// Horizon skips pruned history, holes and resets without an error, and hosts
// behind one address lag each other. So a [Reader] first learns from /ledgers
// which ledgers exist and which hold operations, and then demands those
// operations, each page tied to the one before by a repeated operation: the
// anchor. Catching up and following the tip are the same code, fed by pages of
// ledgers or by their event stream.
package horizon

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/ledger"
)

// Forever is the end of a read that follows the chain.
const Forever = math.MaxInt64

// Reader reads one stream. It is not safe for concurrent use.
type Reader struct {
	Hosts       []*Host // in order of preference
	Network     string
	Rules       *commit.Rules
	DB          ledger.DB // for the watch list
	Concurrency int
	Poll        bool          // ask for new ledgers instead of streaming them
	StallAfter  time.Duration // how long the newest ledger may stand still
	Observer    Observer

	// Only narrows the filter to some accounts.
	Only map[string]bool
	// Witness is the stream's stored position, when reading behind it. A host
	// that contradicts it is on another chain.
	Witness ledger.Position
	// Patience is how long a read may make no progress. Zero is for ever.
	Patience time.Duration

	tips         map[*Host]tip
	newestInFeed atomic.Int64 // the newest operation that the account's feed is known to have had
}

// tip is a host's newest ledger, and when it was first seen.
type tip struct {
	sequence uint32
	since    time.Time
}

// Observer hears what a [Reader] meets.
type Observer interface {
	// Tip reports a host's newest ledger.
	Tip(host *Host, sequence uint32)
	// CaughtUp reports that there is nothing to read until the next ledger.
	CaughtUp()
	// Fault reports an error that will be retried, and whether it has left the
	// reader with no endpoint that works.
	Fault(err error, stuck bool)
}

// Chunk is the next part of the stream: all that it keeps above After, up to To.
type Chunk struct {
	Items      []*commit.Item
	After      int64
	To         ledger.Position
	PassedOver int
	Unwanted   []int64 // tokens of the operations that the filter passed over
	Size       int
	More       bool // more is ready to be read
}

// Read emits everything after from, up to and with the token until. It retries
// every fault. It fails when emit does, or with a halt when every endpoint
// keeps showing a [Break].
func (r *Reader) Read(ctx context.Context, from ledger.Position, until int64, emit func(Chunk) error) error {
	at := from
	return r.onAnyHost(ctx, func(ctx context.Context, host *Host) (progressed bool, err error) {
		before := at
		p := &pass{Reader: r, host: host, at: &at, until: until, deliver: emit}
		err = p.run(ctx)
		return at != before, err
	})
}

// Root returns the root of the first endpoint that serves the network, unless
// another is far ahead of it: `now` must not mean hours ago.
func (r *Reader) Root(ctx context.Context) (Root, error) {
	root, err := r.firstRoot(ctx)
	for _, host := range r.Hosts[1:] {
		if err != nil || root.looksCurrent() {
			break
		}
		if other, err := host.rootAside(ctx, root.Network); err == nil && other.farAheadOf(root) {
			root = other
		}
	}
	return root, err
}

func (r *Reader) firstRoot(ctx context.Context) (root Root, err error) {
	err = r.onAnyHost(ctx, func(ctx context.Context, host *Host) (bool, error) {
		return false, insist(ctx, func() (err error) { root, err = host.Root(ctx, r.Network); return err })
	})
	return root, err
}

// Oldest returns the oldest ledger that any working endpoint has.
func (r *Reader) Oldest(ctx context.Context) (uint32, error) {
	first, err := r.firstRoot(ctx)
	if err != nil || len(r.Hosts) == 1 {
		return max(first.Oldest, 1), err
	}
	oldest := first.Oldest
	for _, host := range r.Hosts {
		var root Root
		if err := insist(ctx, func() (err error) { root, err = host.Root(ctx, first.Network); return err }); err != nil {
			r.Observer.Fault(fmt.Errorf("%s: %w", host.Name, err), false)
			continue
		}
		oldest = min(oldest, root.Oldest)
	}
	return max(oldest, 1), context.Cause(ctx)
}

// onAnyHost gives the endpoints their turns until work succeeds on one.
func (r *Reader) onAnyHost(ctx context.Context, work func(context.Context, *Host) (progressed bool, err error)) error {
	const roundsToHalt = 3
	delays := retry.NewBackoff(100*time.Millisecond, 5*time.Second)
	var failures []error // the last of each host, since the last progress
	brokenRounds, since := 0, time.Now()
	for i := 0; ; i = (i + 1) % len(r.Hosts) {
		began := time.Now()
		progressed, err := work(ctx, r.Hosts[i])
		if time.Since(began) > 10*time.Second { // that was pause enough
			delays.Reset()
		}
		switch {
		case err == nil || retry.IsPermanent(err):
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case progressed:
			failures, brokenRounds, since = nil, 0, time.Now()
			delays.Reset()
		}
		if better, ok := errors.AsType[*switchError](err); ok {
			if better.reason != nil {
				r.Observer.Fault(better.reason, false)
			}
			i, failures = slices.Index(r.Hosts, better.to)-1, nil
			continue
		}
		failures = append(failures, fmt.Errorf("%s: %w", r.Hosts[i].Name, err))
		if len(failures) < len(r.Hosts) {
			r.Observer.Fault(failures[len(failures)-1], false)
			continue
		}

		err, brokenRounds = joinLine(failures), brokenRounds+1
		if slices.ContainsFunc(failures, func(err error) bool { return !errors.As(err, new(*Break)) }) {
			brokenRounds = 0
		}
		if brokenRounds == roundsToHalt {
			return fault.Halt("%w", err)
		}
		if r.Patience > 0 && time.Since(since) > r.Patience {
			return err
		}
		failures = nil
		r.Observer.Fault(err, true)
		if err := delays.Wait(ctx); err != nil {
			return err
		}
	}
}

func joinLine(errs []error) error {
	joined := errs[0]
	for _, err := range errs[1:] {
		joined = fmt.Errorf("%w; and %w", joined, err)
	}
	return joined
}
