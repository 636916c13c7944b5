package listener_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/store"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
	"github.com/tidemark/tidemark/projection"
)

func takingPushes(p listener.Push) func(*listener.Config) {
	p.Enabled = true
	return func(c *listener.Config) { c.Push = p }
}

// envelopeOf returns an event with a sequence and members that include its payload.
func envelopeOf(sequence int, members string) []byte {
	return fmt.Appendf(
		nil,
		`{"contractId":"c","eventId":"e","sequence":%d,"timestamp":0,"type":"t",%s}`,
		sequence,
		members,
	)
}

func wantPushed(b *testbed.Fixture, l *listener.Listener, want ledger.Outcome, event []byte) {
	b.Helper()
	if receipts, err := l.Push(b.Context(), event); err != nil || receipts[0].Status != want {
		b.Errorf("%s: got %+v, %v; want %s", event, receipts, err, want)
	}
}

func TestConcurrentSendersHaveEachEventAppliedOnce(t *testing.T) {
	const senders, events = 8, 25
	b := newFixture(t, 0)
	replicas := []*listener.Listener{
		b.Listener(takingPushes(listener.Push{})),
		b.Listener(takingPushes(listener.Push{})),
	}
	applied := make(chan string, senders*events)
	var sending sync.WaitGroup
	for sender := range senders {
		sending.Go(func() {
			for i := range events {
				receipts, err := replicas[sender%2].Push(t.Context(), envelopeOf((i+sender/2*7)%events, `"payload":{}`))
				if err != nil || receipts[0].Status == ledger.Rejected {
					t.Errorf("got %+v, %v", receipts, err)
				} else if receipts[0].Status == ledger.Applied {
					applied <- receipts[0].OperationID
				}
			}
		})
	}
	sending.Wait()
	if len(applied) != events {
		t.Errorf("%d pushes were answered as applied, want %d", len(applied), events)
	}
	b.WantRows(`select count(*), max(feed_position) from tidemark.horizon_events`, fmt.Sprint(events, "|", events))
}

func TestPushesNeverMoveAHorizonCursorAndAreNeverStale(t *testing.T) {
	b := newFixture(t, 5)
	l := redeployed(b, takingPushes(listener.Push{}))
	wantPushed(b, l, ledger.Applied, envelopeOf(1<<62, `"payload":{}`))
	wantPushed(
		b,
		l,
		ledger.Applied,
		envelopeOf(0, `"payload":{},"network":"testnet"`),
	) // which the stream learnt from Horizon
	wantPushed(b, l, ledger.Rejected, envelopeOf(1, `"payload":{},"network":"public"`))
	b.Chain.Grow(5)
	b.CatchUp(l)
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
}

func TestAQuarantinedPushReachesAProjectionOnlyByReplayAndRedacted(t *testing.T) {
	b := newFixture(t, 0)
	b.Exec(`create table copies (payload text)`)
	copies := []projection.Projection{
		projection.SQL(
			"copies",
			projection.AnyOrder,
			`insert into copies select payload->>'payload' from new_events`,
			"",
		),
	}
	const members = `"schemaVersion":2,"payload":{"cookie":"c"}`
	wantPushed(
		b,
		b.Listener(takingPushes(listener.Push{Projections: copies})),
		ledger.Quarantined,
		envelopeOf(1, members),
	)
	b.WantRows(`table copies`)

	l := b.Listener(takingPushes(listener.Push{Projections: copies, KnownVersions: []int64{1, 2}}))
	wantPushed(b, l, ledger.Applied, envelopeOf(2, members))
	replayEverything(b, l)
	b.WantRows(`table copies`, slices.Repeat([]string{`{"cookie":"[REDACTED]"}`}, 2)...)
}

func TestALongerListOfSecretNamesMakesNoConflict(t *testing.T) {
	b := newFixture(t, 0)
	shorter, longer := b.Listener(
		takingPushes(listener.Push{}),
	), b.Listener(
		takingPushes(listener.Push{Redact: []string{"tax_id"}}),
	)
	const members = `"payload":{"people":[{"taxId":{"number":7,"pwd":"p"}}],"amount":%d}`
	for sequence, order := range [][2]*listener.Listener{{shorter, longer}, {longer, shorter}} {
		wantPushed(b, order[0], ledger.Applied, envelopeOf(sequence, fmt.Sprintf(members, 1)))
		wantPushed(b, order[1], ledger.Duplicate, envelopeOf(sequence, fmt.Sprintf(members, 1)))
		wantPushed(b, order[1], ledger.Rejected, envelopeOf(sequence, fmt.Sprintf(members, 2)))
	}
	b.WantRows(`select payload#>>'{payload,people,0,taxId}' from tidemark.horizon_events order by paging_token`,
		`{"number":7,"pwd":"[REDACTED]"}`, "[REDACTED]")
}

func TestAFloodOfInvalidPushesIsBoundedAndPushesOutNothingElse(t *testing.T) {
	b := newFixture(t, 0)
	closeEach(b, simulator.Payment(bob, simulator.Native, "1").With("schemaVersion", "0"))
	l := redeployed(b, takingPushes(listener.Push{}))
	wantPushed(b, l, ledger.Applied, envelopeOf(0, `"payload":{}`))
	wantPushed(b, l, ledger.Rejected, envelopeOf(0, `"payload":{"other":1}`))

	flood := make([][]byte, 1000)
	for sent := 0; sent <= store.MaxPushedRejections; sent += len(flood) {
		for i := range flood {
			flood[i] = envelopeOf(sent+i, `"payload":null`)
		}
		_, err := l.Push(t.Context(), flood...)
		b.Must(err)
	}
	wantPushed(b, l, ledger.Rejected, envelopeOf(1, fmt.Sprintf(`"payload":"%*s"`, store.MaxPushedRejectedPayload, "")))
	b.WantRows(
		`select stream_name, code, count(*), max(length(payload::text)) < 2000
			from tidemark.event_rejections group by 1, 2 order by 1, 2`,
		"default|INVALID_EVENT|1|t",
		"pushed|EVENT_ID_CONFLICT|1|t",
		fmt.Sprint("pushed|INVALID_EVENT|", store.MaxPushedRejections, "|t"),
	)
}
