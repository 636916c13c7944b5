package console_test

import (
	"net/http"
	"testing"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/listener"
	"github.com/tidemark/tidemark/projection"
)

func TestStreamsFollowTheChain(t *testing.T) {
	d := newDesk(t)
	d.open("streams")
	d.see(".empty", "No streams yet")

	d.pay("first")
	d.bed.Start(d.listener, listener.RunOptions{})
	d.see(".stream", testbed.Stream, "Live", "Applied\n1\n")
	d.see(".stream [data-measure=rate] strong", "/s")

	d.pay("second")
	d.see(".stream", testbed.Stream, "Applied\n2\n")
	d.until(`parseFloat(document.querySelector("[data-measure=rate] strong").innerText) > 0`)
	d.until(`["lag", "rate"].every(m => document.querySelector("[data-measure=" + m + "] .line").getBBox().width > 0)`)
}

// troubled leaves the stream unled, with a hold, a gap, a narrowing, a rebuild due and a failing webhook.
func (d *desk) troubled() {
	d.deploy(func(c *listener.Config) {
		c.Streams[0].Projections = []projection.Projection{projection.Transfers(), projection.SQL("balances", projection.Strict, "select 1", "select 1")}
	})
	d.pay("applied")
	d.bed.Chain.Close(simulator.Tx{Ops: []simulator.Op{simulator.Unknown(99)}})
	d.pay("held")
	d.bed.CatchUp(d.listener)
	d.pay("skipped")
	d.pay("held too")
	_, err := d.bed.RunTo(d.listener, listener.RunOptions{Start: listener.AtLedger(d.bed.Chain.Latest()), AcceptGap: true, Reason: "history was pruned"})
	d.bed.Must(err)
	d.bed.Exec(`update tidemark.horizon_cursors set rebuild_due = '{balances}' where stream_name = $1`, testbed.Stream)
	d.bed.Exec(`insert into tidemark.definition_changes values ($1, now(), 'epoch', '', '', 4, 'only watched accounts')`, testbed.Stream)
	d.bed.Exec(`insert into tidemark.feed_readers (stream_name, name, problem) values ($1, 'billing', 'it answered 502')`, testbed.Stream)
}

func TestStreamsSayWhatStandsInTheWay(t *testing.T) {
	d := newDesk(t)
	d.troubled()
	d.open("streams")
	d.see(".notice", "No process leads this stream")
	d.see(".notice", "From ledger 4 on")
	d.see(".notice", "2 events held", "UNKNOWN_OPERATION_TYPE")
	d.see(".notice", "1 gap", "In ledger 5,", "history was pruned")
	d.see(".notice", "Rebuild due", "balances")
	d.see(".notice", "Webhook failing", "billing", "502")
	d.see(".facts", "Webhook backlog\nbilling: 1")

	d.press("#")
	d.see("main", "Entry #", "UNKNOWN_OPERATION_TYPE")
}

func TestCatchingUpShowsTimeLeftAndItsLimit(t *testing.T) {
	d := newDesk(t, func(c *listener.Config) { c.Streams[0].Concurrency = 1 })
	d.bed.Chain.Grow(5000)
	d.bed.Horizon.Set(func(o *simulator.Options) { o.RateLimit = simulator.RateLimit{Burst: 10, PerSecond: 2} })
	d.open("streams")
	d.bed.Start(d.listener, listener.RunOptions{})
	d.see(".notice", "Catching up", " left, limited by Horizon's rate limit")
	d.until("document.querySelector('progress').position > 0")
}

func TestOutageIsShownAndOutlasted(t *testing.T) {
	d := newDesk(t)
	d.quarantine("bonds", 1)
	d.open("streams")
	d.see(".stream", "pushed")

	daemon := *d.handler.Load()
	d.serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	d.see("[role=alert]", "502", "This is how it stood")
	d.press("Quarantine")
	d.see("[role=alert]", "could not be loaded", "502")

	d.serve(daemon)
	d.press("Try again")
	d.seeRows(1)
	d.see(".connection", "Connected")
}
