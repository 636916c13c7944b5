package console_test

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tidemark/tidemark/listener"
)

const resolutions = `select actor, action, reason from tidemark.audit_log where action in ('quarantine.replay', 'quarantine.discard') order by id`

func TestReplayIsAppliedAndAudited(t *testing.T) {
	d := newDesk(t)
	id := d.quarantine("bonds", 2)[0]
	d.deploy(knowVersion2)
	d.open("quarantine")
	d.press("#" + id)
	d.see("main", "UNKNOWN_SCHEMA_VERSION", `"amount": 5`)

	d.press("Replay entry")
	d.press("Dry run")
	d.see("dialog", "nothing was changed", "1 applied")
	d.press("Replay")
	d.until("document.activeElement.matches('[name=reason]:invalid')")
	d.wantStates("pending|2")

	d.keys("version 2 is known now" + kb.Enter)
	d.see("dialog", "Done", "1 applied")
	d.press("Close")
	d.see(".badge", "Replayed")
	d.wantStates("pending|1", "replayed|1")
	d.bed.WantRows(resolutions, "operator|quarantine.replay|version 2 is known now")

	d.press("Audit log")
	d.see("tr", "operator", "quarantine.replay", "version 2 is known now")
	d.press("quarantine.replay")
	d.seeRows(1)
	d.press("Detail")
	d.see(".json", `"status": "applied"`, "bonds:e:1")
}

func TestDiscardTakesOnlyTheSelected(t *testing.T) {
	d := newDesk(t)
	ids := d.quarantine("bonds", 3)
	d.open("quarantine")
	for _, id := range []string{ids[0], ids[2]} {
		d.do(chromedp.Click(chromedp.CSS("[aria-label='Select entry " + id + "']")))
	}
	d.press("Discard selected")
	d.see("dialog", "Discard 2 entries")
	d.keys("sent by mistake" + kb.Enter)
	d.see("dialog", "Done", "2 discarded")
	d.press("Close")
	d.seeRows(1)
	d.see(".tabs", "Pending 1", "Discarded 2")
	d.bed.WantRows("select id from tidemark.event_quarantine where state = 'pending'", ids[1])
	d.bed.WantRows(resolutions, "operator|quarantine.discard|sent by mistake")
}

func TestAllMatchingSpansPagesAndKeepsToTheFilter(t *testing.T) {
	d := newDesk(t)
	d.quarantine("other", 2)
	d.quarantine("bonds", 53)
	d.deploy(knowVersion2)
	d.open("quarantine")
	d.seeRows(50)
	d.press("Next")
	d.seeRows(5)

	d.press("Older than")
	d.keys("soon" + kb.Enter)
	d.see("[role=alert]", "olderThan")
	d.press("Clear")
	d.seeRows(50)
	d.press("Contract")
	d.keys("bonds" + kb.Enter)
	d.see("main", "The counts go by")
	d.press("Next")
	d.seeRows(3)
	d.press("Previous")
	d.seeRows(50)

	d.press("Replay all matching")
	d.see("dialog", "contractId bonds")
	d.keys("upgrade" + kb.Enter)
	d.see("dialog", "Done", "53 applied")
	d.press("Close")
	d.see(".empty", "No entry matches")
	d.wantStates("pending|2", "replayed|53")
}

func TestExhaustedEntryNeedsForce(t *testing.T) {
	d := newDesk(t, func(c *listener.Config) { c.Quarantine.MaxAttempts = 1 })
	d.quarantine("bonds", 1)
	d.open("quarantine")
	d.press("Select page")
	d.press("Replay selected")
	d.keys("too early" + kb.Enter)
	d.see("dialog", "Done", "1 re-quarantined", "Only a forced replay")
	d.press("Close")
	d.see(".tabs", "Exhausted 1")

	d.deploy(knowVersion2)
	d.press("Replay all matching")
	d.keys("upgraded")
	d.press("Dry run")
	d.see("dialog .badge", "1 exhausted")
	d.press("Force")
	d.press("Replay")
	d.see("dialog", "Done", "1 applied")
	d.wantStates("replayed|1", "superseded|1")
}

func TestQuarantineIsNeverPolled(t *testing.T) {
	d := newDesk(t)
	d.quarantine("bonds", 1)
	d.open("quarantine")
	d.seeRows(1)
	polls := d.asked("/status")
	d.bed.Await("three more polls of the status", func() bool { return d.asked("/status") >= polls+3 })
	d.bed.WantRows("select count(*) from tidemark.audit_log where action = 'quarantine.list'", "1")
}
