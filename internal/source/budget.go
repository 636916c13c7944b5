package source

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/retry"
)

const (
	maxSlots    = 64
	slowestPace = 5 * time.Second
)

// budget spends one host's capacity for all the streams that use it.
//
// It limits how many requests are in flight, and how closely they follow each
// other. Where Horizon reports its rate limit, the budget paces itself just
// before the burst runs out and leaves a little for event streams, which pay
// for their queries unseen. Where only a 429 tells, it doubles the pause on
// each and shortens it on success.
type budget struct {
	mu       sync.Mutex
	slots    float64
	inFlight int
	waiting  []*ticket
	timer    *time.Timer

	pace, leastPace time.Duration
	lastSent        time.Time
	pausedUntil     time.Time
	slowedAt        time.Time // requests sent before this cannot slow it again
	heldBackAt      time.Time
	metered         bool // the host has a rate limit

	// The least time until an answer began: of any kind, and with ten records or more.
	nearest, nearestPage time.Duration
}

type ticket struct {
	budget *budget
	rank   func() int64
	ready  chan struct{}
	sent   time.Time
	once   sync.Once
}

func newBudget() *budget {
	b := &budget{slots: maxSlots, nearest: time.Hour, nearestPage: time.Hour}
	b.timer = time.AfterFunc(time.Hour, func() { b.update(func() {}) })
	b.timer.Stop()
	return b
}

func (b *budget) capRate(perSecond float64) {
	if perSecond > 0 {
		b.leastPace, b.metered = max(b.leastPace, time.Duration(float64(time.Second)/perSecond)), true
	}
}

// update makes a change, then lets waiting requests go as far as the limits allow.
func (b *budget) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	for len(b.waiting) > 0 && b.inFlight < int(b.slots) {
		now := time.Now()
		if wait := max(b.lastSent.Add(max(b.pace, b.leastPace)).Sub(now), b.pausedUntil.Sub(now)); wait > 0 {
			b.heldBackAt = now.Add(wait)
			b.timer.Reset(wait)
			return
		}
		next := slices.MinFunc(b.waiting, func(x, y *ticket) int { return cmp.Compare(x.rank(), y.rank()) })
		b.forget(next)
		b.inFlight++
		b.lastSent, next.sent = now, now
		close(next.ready)
	}
}

func (b *budget) forget(t *ticket) {
	b.waiting = slices.DeleteFunc(b.waiting, func(other *ticket) bool { return other == t })
}

func (b *budget) acquire(ctx context.Context, rank func() int64) (*ticket, error) {
	if rank == nil {
		rank = func() int64 { return 0 }
	}
	t := &ticket{budget: b, rank: rank, ready: make(chan struct{})}
	b.update(func() { b.waiting = append(b.waiting, t) })
	select {
	case <-t.ready:
		return t, nil
	case <-ctx.Done():
		t.release()
		return nil, context.Cause(ctx)
	}
}

func (t *ticket) release() {
	t.once.Do(func() {
		t.budget.update(func() {
			if t.budget.forget(t); !t.sent.IsZero() {
				t.budget.inFlight--
			}
		})
	})
}

// answered learns from a response's status and headers.
func (t *ticket) answered(response *http.Response, page bool) {
	header := func(name string) int {
		n, _ := strconv.Atoi(response.Header.Get(name)) // 0 when absent
		return n
	}
	limit, remaining := header("X-Ratelimit-Limit"), header("X-Ratelimit-Remaining")
	reset := retry.WaitIn(response.Header, "X-Ratelimit-Reset")
	status, b := response.StatusCode, t.budget
	b.update(func() {
		now := time.Now()
		b.nearest = min(b.nearest, now.Sub(t.sent))
		if page && status == http.StatusOK {
			b.nearestPage = min(b.nearestPage, now.Sub(t.sent))
		}
		b.metered = b.metered || limit > 0 || status == http.StatusTooManyRequests
		if until := now.Add(retryAfter(response)); status == http.StatusTooManyRequests && until.After(b.pausedUntil) {
			b.pausedUntil = until
		}

		switch overloaded := status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable; {
		case !overloaded:
			b.slots = min(b.slots+1/b.slots, maxSlots)
			if b.pace -= b.pace / 12; b.pace < time.Millisecond {
				b.pace = 0
			}
		case t.sent.After(b.slowedAt):
			b.slowedAt, b.slots = now, max(min(b.slots, float64(b.inFlight+1))*3/4, 2)
			if status == http.StatusTooManyRequests {
				b.pace = min(max(2*b.pace, 20*time.Millisecond), slowestPace)
			}
		}
		// After a 429 that names no wait, only the longer pace keeps the next from coming.
		if limit > remaining && remaining >= 0 && (status != http.StatusTooManyRequests || now.Before(b.pausedUntil)) {
			b.followMeter(limit, remaining, reset)
		}
	})
}

// followMeter paces requests by Horizon's headers: a burst of limit, of which
// remaining is left, and which will be full again after reset. If that gives no
// pace, or one too slow to believe, reset means something else, and 429s set the pace.
func (b *budget) followMeter(limit, remaining int, reset time.Duration) {
	refill := reset / time.Duration(limit-remaining)
	switch reserve := min(4, limit/10); {
	case refill == 0 || refill > slowestPace:
	case remaining < reserve:
		b.pace = refill * 5 / 4
	case remaining <= reserve+b.inFlight+len(b.waiting):
		b.pace = refill
	default:
		b.pace = 0
	}
}

func (b *budget) throttled() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return time.Since(b.heldBackAt) < 5*time.Second
}

func (b *budget) quickestPage() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.nearestPage
}

// cheap reports whether several small requests beat one large one.
func (b *budget) cheap() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.metered && b.nearest < 5*time.Millisecond
}
