//go:build upgrade

package upgrade

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/listener"
)

// threeStreams has a stream of everything, an anchor's that watches its issuer, and one that gets pruned and has a gap.
func threeStreams(knownVersions, webhooks string) string {
	return fmt.Sprintf(`
streams:
  - name: default
    horizon: HORIZON
    start: oldest
    known_versions: [%[1]s]
    projections: [transfers, contract_calls, %[3]s]
    webhooks: [%[2]s]
  - {name: anchor, horizon: HORIZON, start: oldest, known_versions: [1, 2], filter: {watched_accounts: true}}
  - {name: archive, horizon: HORIZON, start: oldest, known_versions: [1, 2]}
push: {known_versions: [%[1]s], projections: [%[4]s]}`, knownVersions, webhooks, receiptsProjection, seenProjection)
}

var horizonStreams = []string{"default", "anchor", "archive"}

// The release stored the values under db_password and stripeApiKey, which are redacted now.
var (
	prunedPushes = []string{pushedEvent(1, 1, `{"amount": "1"}`), pushedEvent(2, 1, `{"db_password": "one"}`)}
	keptPushes   = []string{
		pushedEvent(3, 1, `{"amount": "3", "password": "two"}`),
		pushedEvent(4, 1, `{"db_password": "three", "card": [{"stripeApiKey": "four"}]}`),
	}
	quarantinedPush = pushedEvent(5, 2, `{"db_password": "five"}`)
)

// A history is what the release made, as its users remember it.
type history struct {
	moved    []simulator.Ledger // that moveMoney closed
	gap      [2]string          // the first and last ledger that the archive skipped
	feeds    map[string][]listener.FeedEvent
	pruned   map[string]int // how many events of each feed
	receiver *receiver
	webhook  string
}

func makeHistory(f *fixture) *history {
	h := &history{feeds: map[string][]listener.FeedEvent{}, pruned: map[string]int{}, receiver: &receiver{accepts: 20}}
	h.webhook = fmt.Sprintf(`{name: shop, url: %q, secret: whsec_%s}`,
		f.Serve(h.receiver), strings.Repeat("c2VjcmV0", 4))
	f.configure(threeStreams("1", h.webhook))
	grow := func() {
		f.Chain.Grow(15)
		h.moved = append(h.moved, f.moveMoney())
	}
	// prune takes all that a stream has applied so far.
	prune := func(d *daemon, stream string) {
		h.feeds[stream] = d.feed(stream, "", 5000)
		h.pruned[stream] = len(h.feeds[stream])
		f.succeed("prune", "--stream", stream, "--older-than", "1ms", "--reason", "the disk is full")
	}

	f.succeed("migrate")
	f.succeed("watch", "add", "--stream", "anchor", issuer)
	grow()
	d := f.start()
	f.AwaitTip("archive")
	for _, event := range prunedPushes {
		d.wantPush(event, "applied")
	}
	prune(d, "archive")
	prune(d, "pushed")
	d.stop()

	h.gap[0] = fmt.Sprint("ledger:", f.Chain.Latest()+1)
	grow()
	h.gap[1] = f.tip()
	f.Chain.Close()
	f.succeed("run", "--stream", "archive", "--start-cursor", f.tip(), "--end-cursor", f.tip(),
		"--accept-gap", "--reason", "an outage")

	// The customer's operations after this one are held behind it.
	unknownVersion := simulator.Payment(merchant, dollars, "8").With("schemaVersion", "2")
	f.Chain.Close(
		simulator.Tx{Source: customer, Ops: []simulator.Op{unknownVersion}},
		simulator.Tx{Source: simulator.Account("pioneer"), Ops: []simulator.Op{simulator.Unknown(99)}})
	grow()
	d = f.start()
	for _, stream := range horizonStreams {
		f.AwaitTip(stream)
	}
	f.succeed("quarantine", "discard", "--all", "--cause", "UNKNOWN_OPERATION_TYPE", "--reason", "it moves no money")
	for _, event := range keptPushes {
		d.wantPush(event, "applied")
	}
	d.wantPush(quarantinedPush, "quarantined")
	for _, stream := range append(horizonStreams, "pushed") {
		h.feeds[stream] = append(h.feeds[stream], d.feed(stream, "", 5000)...)
	}
	f.Await("the webhook to be refused", func() bool {
		return f.Count(`tidemark.feed_readers where position = 20 and problem <> ''`) == 1
	})
	d.stop()

	f.WantRows(`select distinct reason, state from tidemark.event_quarantine where stream_name = 'default' order by 1`,
		"HELD|pending", "UNKNOWN_OPERATION_TYPE|discarded", "UNKNOWN_SCHEMA_VERSION|pending")
	f.WantRows(`select stream_name from tidemark.stream_gaps`, "archive")
	f.WantRows(`select stream_name, pruned_position from tidemark.horizon_cursors where pruned_position > 0 order by 1`,
		fmt.Sprint("archive|", h.pruned["archive"]), "pushed|2")
	f.WantRows(`select distinct type from tidemark.transfers where stream_name = 'anchor' order by 1`,
		"clawback", "payment")
	require.Equal(f, 2, f.Count(`tidemark.horizon_events where payload::text ~ '"db_password":"(three|five)"'`))
	return h
}

// A receiver takes a webhook's events up to some position, and refuses the others.
type receiver struct {
	mu      sync.Mutex
	accepts int64
	taken   []int64          // positions
	ids     map[int64]string // the first message id that each position came with
	renamed []int64          // positions that came again with another
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var event listener.FeedEvent
	if json.UnmarshalRead(request.Body, &event) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	if r.ids == nil {
		r.ids = map[int64]string{}
	}
	if id, first := request.Header.Get("Webhook-Id"), r.ids[event.Position]; first == "" {
		r.ids[event.Position] = id
	} else if id != first {
		r.renamed = append(r.renamed, event.Position)
	}
	if event.Position > r.accepts {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	r.taken = append(r.taken, event.Position)
}

func (r *receiver) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

// stored returns what an upgrade must leave as it is.
func (f *fixture) stored() []string {
	return slices.Concat(
		f.Rows(`select stream_name, operation_id, paging_token, schema_version, feed_position, status,
			fingerprint, payload from tidemark.horizon_events order by 1, 2`),
		f.Rows(`select stream_name, paging_token, start_token, ledger, feed_position, pruned_position, definition
			from tidemark.horizon_cursors order by 1`),
		f.Rows(`select id, operation_id, reason, state from tidemark.event_quarantine order by 1`),
		f.Rows(`select stream_name, operation_id, fingerprint from tidemark.pruned_events order by 1, 2`),
		f.Rows(`select stream_name, after_token, through_token from tidemark.stream_gaps`),
		f.Rows(`select name, resume_token from tidemark.feed_readers`),
		f.Rows(`select * from public.receipts order by 1, 2`))
}

func TestAReleasedDatabaseOpensWhole(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	released := f.released()
	h := makeHistory(released)

	f.Exec(`create view public.news as select * from tidemark.feed('default')`) // a user's own
	before := f.stored()
	f.succeed("migrate")
	require.Equal(t, len(h.feeds["default"]), f.Count("public.news"))
	require.Equal(t, before, f.stored())
	f.wantMoneyMoved("default", h.moved[0])
	f.wantMoneyMoved("archive", h.moved[2])
	refused := released.Command(3, "run", "--config", f.config)
	require.Contains(t, refused.Log(), "the database is newer than this binary")
	require.Equal(t, before, f.stored())

	for _, stream := range append(horizonStreams, "pushed") {
		f.succeed("verify", "--stream", stream)
	}
	f.succeed("verify", "--stream", "default", "--start-cursor", "oldest")
	f.succeed("verify", "--stream", "archive", "--start-cursor", fmt.Sprint("ledger:", h.moved[1].Sequence+1))

	// The anchor's filter keeps more than it did, which is no fault of its event ledger.
	f.succeed("run", "--stream", "anchor", "--start-cursor", "oldest", "--end-cursor", f.tip())
	f.succeed("backfill", "--stream", "anchor", "--start-cursor", "oldest", "--end-cursor", f.tip(),
		"--reason", "the issuer is a party")
	f.WantRows(`select kind, count(*) from tidemark.transfers
		where stream_name = 'anchor' and type = 'invoke_host_function' group by 1 order by 1`,
		"burn|3", "clawback|3", "mint|3")
	f.succeed("verify", "--stream", "anchor", "--start-cursor", "oldest")

	d := f.start()
	f.moveMoney()
	f.AwaitTip("default")
	h.wantTokensValid(d)
	for _, event := range slices.Concat(keptPushes, []string{quarantinedPush}, prunedPushes) {
		d.wantPush(event, "duplicate")
	}
	d.stop()
	f.succeed("run", "--stream", "default", "--start-cursor", "oldest", "--end-cursor", f.tip())
	f.WantRows(`select operation_id, code from tidemark.event_rejections`)

	f.configure(threeStreams("1, 2", h.webhook))
	h.receiver.locked(func() { h.receiver.accepts = 1 << 30 })
	d = f.start()
	f.succeed("quarantine", "replay", "--all", "--cause", "UNKNOWN_SCHEMA_VERSION", "--reason", "version 2 is known")
	f.WantRows(`select operation_id, reason from tidemark.event_quarantine where resolved_at is null`)
	f.WantRows(`select count(*), count(distinct operation_id) from public.seen`, "5|5")
	h.wantWebhookResumed(f)
	d.stop()

	f.succeed("backfill", "--stream", "archive", "--start-cursor", h.gap[0], "--end-cursor", h.gap[1],
		"--reason", "the outage is over")
	f.succeed("run", "--end-cursor", f.tip())
	wantAsFresh(t, f, h.moved[0].Sequence)
}

// wantTokensValid checks that each token which the release gave out is followed by the same event as then.
func (h *history) wantTokensValid(d *daemon) {
	for stream, feed := range h.feeds {
		for i := max(h.pruned[stream]-1, 0); i < len(feed)-1; i++ {
			require.Equal(d.f, feed[i+1:i+2], d.feed(stream, feed[i].ResumeToken, 1))
		}
		if h.pruned[stream] > 1 {
			status, answer := d.request("/api/v1/feed?stream="+stream+"&after="+feed[0].ResumeToken, adminToken, "")
			require.Equal(d.f, http.StatusGone, status, answer)
		}
	}
	last := h.feeds["default"][len(h.feeds["default"])-1]
	next := d.feed("default", last.ResumeToken, 1)
	require.Len(d.f, next, 1)
	require.Equal(d.f, last.Position+1, next[0].Position)
	require.Equal(d.f, last.Position+2, d.feed("default", next[0].ResumeToken, 1)[0].Position)
}

func (h *history) wantWebhookResumed(f *fixture) {
	f.Await("the webhook to catch up", func() bool {
		return f.Count(`tidemark.feed_readers join tidemark.horizon_cursors using (stream_name)
			where position = feed_position`) == 1
	})
	var want []int64
	for i := range f.Count(`tidemark.horizon_events where stream_name = 'default' and status = 'applied'`) {
		want = append(want, int64(i+1))
	}
	h.receiver.locked(func() {
		require.Equal(f, want, slices.Compact(h.receiver.taken)) // one under way at a stop is sent again
		require.Empty(f, h.receiver.renamed, "a receiver tells a redelivery by its message id")
	})
}

// wantAsFresh compares the projections with those that this build makes of the same chain from nothing.
func wantAsFresh(t *testing.T, f *fixture, prunedThrough uint32) {
	fresh := newFixture(t)
	fresh.HorizonURL = f.HorizonURL
	fresh.configure(threeStreams("1, 2", ""))
	fresh.succeed("migrate")
	fresh.succeed("watch", "add", "--stream", "anchor", issuer)
	fresh.succeed("run", "--end-cursor", f.tip())
	// Only the event says what a path payment spent.
	fresh.Exec(`update tidemark.transfers set sent_asset = null, sent_amount = null
		where stream_name = 'archive' and type like 'path_payment%' and paging_token >> 32 <= $1`, prunedThrough)

	for _, table := range []string{"tidemark.transfers", "tidemark.contract_calls", "public.receipts"} {
		query := `select t::text from ` + table + ` t order by 1`
		require.NotEmpty(t, f.Rows(query))
		require.Equal(t, fresh.Rows(query), f.Rows(query), table)
	}
}
