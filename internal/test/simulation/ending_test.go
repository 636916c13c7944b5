package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/listener"
	"github.com/tidemark/tidemark/quarantine"
)

// stopFaults stops the faults. The daemons must catch up by themselves, and an
// operator must then be able to leave nothing undone.
func (w *world) stopFaults() {
	w.log.note("the faults stop")
	for _, e := range w.horizon {
		e.heal()
	}
	for _, m := range w.machines {
		m.heal()
	}
	w.misroute.cancel()
	w.grow(1)
	w.catchUp()
	if w.episode != nil && w.ctx.Err() == nil {
		w.log.note("%s", w.episode.text)
		w.dropForeignEndpoints()
		w.episode.do(w)
		w.catchUp()
	}

	w.log.note("the operator clears up")
	w.mend()
	w.upgrade()
	if w.oracle.any(func(e *event) bool { return e.maySkip || e.mayBackfill }) {
		w.retryCommand(w.backfill(w.FirstLedger, w.reached))
	}
	if w.Stubs {
		w.retryCommand(
			w.replay(
				quarantine.Request{
					All:     &quarantine.Filter{Stream: testbed.Stream, Reason: quarantine.UnknownOperationType},
					Force:   true,
					Refetch: true,
				},
			),
		)
	}
	w.retryCommand(w.replay(quarantine.Request{All: &quarantine.Filter{}, Force: true}))
	w.retryCommand(w.discard(quarantine.UnknownOperationType, 1000))
	w.await(
		"the quarantine to empty",
		func() bool { return w.Count(`tidemark.event_quarantine where resolved_at is null`) == 0 },
	)
	w.check()
	w.await("the feeds to be read", w.oracle.feedsAreRead)
	w.oracle.change(func() { w.oracle.settled = true })
	w.check()
}

// catchUp closes a ledger, and waits until daemons of the current release have read it and the commands have ended.
func (w *world) catchUp() {
	w.closePayment()
	caughtUp := w.hasRead(w.Chain.Latest())
	w.awaitOn(w.Chain, "the stream to catch up and the commands to end", func() bool {
		w.finishRollout()
		stale := func(b *book) bool { return !w.hasStored(b.stream) }
		return caughtUp() && w.passing.Load() == 0 && !slices.ContainsFunc(w.oracle.books, stale)
	})
	w.check()
}

func (w *world) closePayment() {
	w.oracle.closed(
		w.Chain.Close(
			simulator.Tx{Ops: []simulator.Op{simulator.Payment(simulator.Account("user-0"), simulator.Native, "1")}},
		),
		"",
	)
}

// awaitOn is await while a chain closes empty ledgers, since a network that stands still is a fault.
func (w *world) awaitOn(chain *simulator.Chain, what string, condition func() bool) {
	closed := time.Now()
	w.await(what, func() bool {
		if time.Since(closed) > time.Second {
			chain.Close()
			closed = time.Now()
		}
		return condition()
	})
}

// drawBreak returns an ending in which no endpoint can continue the stream.
func drawBreak(d dice) step {
	before, missing, down := uint32(d.between(0, 3)), uint32(d.between(1, 2)), d.chance(0.4)
	kind := pick(d, "pruning", "a hole", "a reset", "a longer chain")
	return stepf(func(w *world) {
		if down {
			w.stopAll()
		}
		last, chain, message := w.Chain.Latest(), w.Chain, "history has a gap"
		w.broken.Store(true)
		switch kind {
		case "pruning":
			w.withhold(missing, func(o *simulator.Options) { o.Oldest = last + missing + 1 })
		case "a hole":
			last += before
			w.withhold(before+missing, func(o *simulator.Options) { o.Holes = append(o.Holes, last+1, last+missing) })
		default:
			chain, message = w.replaceChain(kind == "a longer chain"), "the chain is not the one"
		}
		if down {
			w.start(w.replicas[0], listener.RunOptions{Start: listener.Now})
		}
		w.awaitHalt(chain, last, message)
		if kind == "a hole" && w.reached != last {
			w.fail(fmt.Errorf("the stream halted at ledger %d, short of the hole after %d", w.reached, last))
		}
	}, "every endpoint meets %s (ledgers before it: %d, missing: %d, daemons down: %t)", kind, before, missing, down)
}

// withhold closes some ledgers and a few more, which the hosts serve only after they have been given a flaw.
func (w *world) withhold(ledgers uint32, flaw func(*simulator.Options)) {
	latest := w.Chain.Latest()
	w.setEverywhere(func(o *simulator.Options) { o.Frozen = latest })
	w.oracle.change(func() { w.oracle.settled = false })
	w.grow(int(ledgers) + 1)
	w.closePayment()
	w.setEverywhere(func(o *simulator.Options) {
		flaw(o)
		o.Frozen = 0
	})
}

// replaceChain makes the hosts serve a later chain with the same passphrase.
func (w *world) replaceChain(longer bool) *simulator.Chain {
	chain := simulator.NewChain(simulator.ChainOptions{
		Seed:        ^w.seed,
		FirstLedger: w.FirstLedger,
		Shape:       simulator.Sparse,
		Start:       w.Chain.Ledger(w.Chain.Latest()).ClosedAt.Add(time.Hour),
	})
	chain.Grow(10)
	if longer {
		chain.Grow(int(w.Chain.Latest() - w.FirstLedger))
	}
	for _, e := range w.ownEndpoints() {
		for _, host := range e.hosts {
			host.Set(func(o *simulator.Options) { o.Frozen = w.FirstLedger })
			host.SetChain(chain)
			host.Set(func(o *simulator.Options) { o.Oldest, o.Holes, o.Frozen = 0, nil, 0 })
		}
	}
	return chain
}

// awaitHalt waits for a daemon to halt with a message, having read nothing after the ledger last.
func (w *world) awaitHalt(chain *simulator.Chain, last uint32, message string) {
	for _, e := range w.horizon {
		e.set(func(o *simulator.Options) { o.Fault = faults(w.seed, min(e.Faults, 0.05)) })
	}
	passed := w.hasRead(last + 1)
	var halt error
	w.awaitOn(chain, "a halt", func() bool {
		for _, r := range w.replicas {
			if !r.running() && r.halt != nil {
				halt = r.halt
			}
		}
		return halt != nil || passed()
	})
	switch w.check(); {
	case w.reached > last:
		w.fail(fmt.Errorf("the stream has read ledger %d, past the break after %d", w.reached, last))
	case halt != nil && !strings.Contains(halt.Error(), message):
		w.fail(fmt.Errorf("the halt does not say %q: %w", message, halt))
	}
}
