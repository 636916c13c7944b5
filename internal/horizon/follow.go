package horizon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/tmaxmax/go-sse"

	"github.com/tidemark/tidemark/internal/retry"
)

// Horizon sends no keep-alives, and looks for a new ledger only every 5 s, so
// two ledgers can be 10 s apart on a healthy stream.
const longestSilence = 12 * time.Second

// follow reads each new ledger as it is announced. It returns when the
// announcements end, fall silent or skip one; the caller then asks the root.
//
// It streams /ledgers and not /operations. That costs fewer requests on a busy
// network, marks where each ledger ends, and shows a quiet network to be alive.
func (p *pass) follow(ctx context.Context, reconnects retry.Backoff) (finished bool, err error) {
	if p.surveyed.Sequence != p.at.Ledger && p.at.Ledger > 0 && p.Rules.Account == "" { // for the next one to join
		if p.surveyed, err = p.ledgerFrom(ctx, p.at.Ledger); err != nil {
			return false, err
		}
	}
	p.Observer.CaughtUp()
	var listening sync.WaitGroup
	defer listening.Wait()
	listenCtx, stop := context.WithCancel(ctx)
	defer stop()

	announced := make(chan ledgerInfo, pageLimit)
	var ended error
	next, listen := p.at.Ledger+1, p.host.streamLedgers
	if p.Poll {
		listen = p.host.pollLedgers
	}
	listening.Go(func() {
		defer close(announced)
		ended = listen(listenCtx, next, announced)
	})

	for {
		select {
		case <-time.After(min(longestSilence, p.StallAfter*2/5)):
			return false, nil
		case first, open := <-announced:
			if !open {
				if ended != nil && ctx.Err() == nil {
					p.Observer.Fault(fmt.Errorf("%s: %w", p.host.Name, ended), false)
				}
				return false, reconnects.Wait(ctx)
			}
			ledgers := []ledgerInfo{first}
			for len(announced) > 0 {
				ledgers = append(ledgers, <-announced)
			}
			reconnects.Reset()
			if finished, followsOn, err := p.readAnnounced(ctx, ledgers); finished || !followsOn || err != nil {
				return finished, err
			}
		}
	}
}

func (p *pass) readAnnounced(ctx context.Context, ledgers []ledgerInfo) (finished, followsOn bool, err error) {
	newest := ledgers[len(ledgers)-1]
	p.sawTip(newest.Sequence, newest.ClosedAt)
	if len(unbroken(ledgers, p.at.Ledger+1)) < len(ledgers) {
		return false, false, nil
	}
	last := min(newest.Sequence, p.lastLedger())
	ledgers = ledgers[:last-p.at.Ledger]
	finished, err = p.readThrough(ctx, last, func(context.Context) iter.Seq2[[]ledgerInfo, error] {
		return func(yield func([]ledgerInfo, error) bool) { yield(ledgers, nil) }
	})
	if err == nil {
		p.Observer.CaughtUp()
	}
	return finished, true, err
}

// streamLedgers announces ledgers from next on, until Horizon ends the stream.
func (h *Host) streamLedgers(ctx context.Context, next uint32, announced chan<- ledgerInfo) error {
	return h.get(ctx, request{path: "/ledgers", query: pageQuery(beforeLedger(next), pageLimit), stream: true}, func(body io.Reader) error {
		for event, err := range sse.Read(body, nil) {
			var l ledgerInfo
			switch {
			case err != nil:
				return errors.New("the event stream broke")
			case event.Type == "close":
				return nil
			case event.Type == "error":
				return errors.New("the event stream ended with an error frame")
			case event.Type == "open" || event.Data == "":
			case json.Unmarshal([]byte(event.Data), &l) != nil || !l.valid():
				return errors.New("the event stream sent no ledger")
			case l.Sequence >= next && !announce(ctx, announced, l):
				return nil
			}
		}
		return errors.New("the event stream was cut")
	})
}

// pollLedgers announces ledgers from next on, by asking for them.
func (h *Host) pollLedgers(ctx context.Context, next uint32, announced chan<- ledgerInfo) error {
	for {
		page, err := h.ledgersFrom(ctx, next, pageLimit, nil)
		if err != nil {
			return err
		}
		for _, l := range page {
			if next = l.Sequence + 1; !announce(ctx, announced, l) {
				return nil
			}
		}
		interval := time.Second
		if h.Throttled() {
			interval = 5 * time.Second
		}
		if err := retry.Sleep(ctx, interval); err != nil {
			return err
		}
	}
}

func announce(ctx context.Context, announced chan<- ledgerInfo, l ledgerInfo) bool {
	select {
	case announced <- l:
		return true
	case <-ctx.Done():
		return false
	}
}
