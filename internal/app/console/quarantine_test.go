package console_test

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tidemark/tidemark/listener"
)

const resolutions = `select actor, action, reason from tidemark.audit_log
	where action in ('quarantine.replay', 'quarantine.discard') order by id`

func TestReplayIsAppliedAndAudited(t *testing.T) {
	s := newSession(t)
	id := s.quarantine("bonds", 2)[0]
	s.deploy(knowVersion2)
	s.open("quarantine")
	s.press("#" + id)
	s.see("main", "UNKNOWN_SCHEMA_VERSION", `"amount": 5`)

	s.press("Replay entry")
	s.press("Dry run")
	s.see("dialog", "nothing was changed", "1 applied")
	s.press("Replay")
	s.until("document.activeElement.matches('[name=reason]:invalid')")
	s.wantStates("pending|2")

	s.keys("version 2 is known now" + kb.Enter)
	s.see("dialog", "Done", "1 applied")
	s.press("Close")
	s.see(".badge", "Replayed")
	s.wantStates("pending|1", "replayed|1")
	s.fixture.WantRows(resolutions, "operator|quarantine.replay|version 2 is known now")

	s.press("Audit log")
	s.see("tr", "operator", "quarantine.replay", "version 2 is known now")
	s.press("quarantine.replay")
	s.seeRows(1)
	s.press("Detail")
	s.see(".json", `"status": "applied"`, "bonds:e:1")
}

func TestDiscardTakesOnlyTheSelected(t *testing.T) {
	s := newSession(t)
	ids := s.quarantine("bonds", 3)
	s.open("quarantine")
	for _, id := range []string{ids[0], ids[2]} {
		s.do(chromedp.Click(chromedp.CSS("[aria-label='Select entry " + id + "']")))
	}
	s.press("Discard selected")
	s.see("dialog", "Discard 2 entries")
	s.keys("sent by mistake" + kb.Enter)
	s.see("dialog", "Done", "2 discarded")
	s.press("Close")
	s.seeRows(1)
	s.see(".tabs", "Pending 1", "Discarded 2")
	s.fixture.WantRows("select id from tidemark.event_quarantine where state = 'pending'", ids[1])
	s.fixture.WantRows(resolutions, "operator|quarantine.discard|sent by mistake")
}

func TestAllMatchingSpansPagesAndKeepsToTheFilter(t *testing.T) {
	s := newSession(t)
	s.quarantine("other", 2)
	s.quarantine("bonds", 53)
	s.deploy(knowVersion2)
	s.open("quarantine")
	s.seeRows(50)
	s.press("Next")
	s.seeRows(5)

	s.press("Older than")
	s.keys("soon" + kb.Enter)
	s.see("[role=alert]", "olderThan")
	s.press("Clear")
	s.seeRows(50)
	s.press("Contract")
	s.keys("bonds" + kb.Enter)
	s.see("main", "The counts go by")
	s.press("Next")
	s.seeRows(3)
	s.press("Previous")
	s.seeRows(50)

	s.press("Replay all matching")
	s.see("dialog", "contractId bonds")
	s.keys("upgrade" + kb.Enter)
	s.see("dialog", "Done", "53 applied")
	s.press("Close")
	s.see(".empty", "No entry matches")
	s.wantStates("pending|2", "replayed|53")
}

func TestExhaustedEntryNeedsForce(t *testing.T) {
	s := newSession(t, func(c *listener.Config) { c.Quarantine.MaxAttempts = 1 })
	s.quarantine("bonds", 1)
	s.open("quarantine")
	s.press("Select page")
	s.press("Replay selected")
	s.keys("too early" + kb.Enter)
	s.see("dialog", "Done", "1 re-quarantined", "Only a forced replay")
	s.press("Close")
	s.see(".tabs", "Exhausted 1")

	s.deploy(knowVersion2)
	s.press("Replay all matching")
	s.keys("upgraded")
	s.press("Dry run")
	s.see("dialog .badge", "1 exhausted")
	s.press("Force")
	s.press("Replay")
	s.see("dialog", "Done", "1 applied")
	s.wantStates("replayed|1", "superseded|1")
}

func TestQuarantineIsNeverPolled(t *testing.T) {
	s := newSession(t)
	s.quarantine("bonds", 1)
	s.open("quarantine")
	s.seeRows(1)
	polls := s.asked("/status")
	s.fixture.Await("three more polls of the status", func() bool { return s.asked("/status") >= polls+3 })
	s.fixture.WantRows("select count(*) from tidemark.audit_log where action = 'quarantine.list'", "1")
}
