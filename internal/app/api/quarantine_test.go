package api_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidemark/tidemark/internal/store/worklist"
	"github.com/tidemark/tidemark/listener"
	"github.com/tidemark/tidemark/quarantine"
)

func TestListingFiltersPagesAndCounts(t *testing.T) {
	s := newServer(t)
	for i, contract := range []string{"a", "b", "a", "b", "a"} {
		s.quarantined(contract, i)
	}
	s.push(strings.Replace(event("b", 6, version2), "bond", "slash", 1)).want(http.StatusAccepted)
	s.Chain.Grow(5)
	s.Horizon.Tamper(s.Chain.Operations()[0].ID, "type_i", "99")
	s.CatchUp(s.listener)
	s.post(discard, `{"quarantineId":"3","reason":"a test call"}`).want(http.StatusAccepted)
	s.Exec(`update tidemark.event_quarantine set created_at = now() - interval '3 days' where id <= 2`)

	for query, want := range map[string]string{
		"":                              "[1 2 4 5 6 7]",
		"stream=default":                "[7]",
		"stream=%00":                    "[]",
		"reason=unknown_schema_version": "[1 2 4 5 6]",
		"state=discarded":               "[3]",
		"state=all&contractId=a":        "[1 3 5]",
		"type=slash":                    "[6]",
		"olderThan=2d":                  "[1 2]",
		"newerThan=1h&contractId=b":     "[4 6]",
	} {
		wantText(t, query, worklist.IDs(s.list(query).Entries), want)
	}
	var pages [][]int64
	for page := s.list("limit=2"); ; page = s.list(fmt.Sprint("limit=2&after=", page.Next)) {
		if pages = append(pages, worklist.IDs(page.Entries)); page.Next == 0 {
			break
		}
	}
	wantText(t, "pages", pages, "[[1 2] [4 5] [6 7]]")
	wantText(t, "counts", s.list("stream=pushed&limit=1").Counts,
		"map[discarded:1 evicted:0 exhausted:0 pending:5 replayed:0 superseded:0]")

	for _, query := range []string{"reason=NEW", "state=open", "limit=0", "limit=1001", "after=x", "olderThan=3"} {
		name, _, _ := strings.Cut(query, "=")
		s.get("%s?%s", entries, query).want(http.StatusBadRequest, name+": takes")
	}
	s.WantRows(`select actor, count(*) from tidemark.audit_log where action = 'quarantine.list' group by 1`,
		"day-shift|13")
}

func TestReplayBeforeAndAfterSupportShips(t *testing.T) {
	s := newServer(t)
	first := s.quarantined("c", 1)
	early := s.post(replay, `{"quarantineId":"%d","reason":"too early"}`, first)
	second := decode[quarantine.EntryResult](early.want(http.StatusAccepted, "re-quarantined")).NewID
	s.post(replay, `{"quarantineId":"%d","reason":"again"}`, first).want(http.StatusConflict, "superseded")

	next := s.upgraded()
	next.post(replay, `{"quarantineId":%d,"reason":"version 2 is known"}`, second).want(http.StatusAccepted,
		`"applied"`)
	next.post(replay, `{"quarantineId":%d,"reason":"again"}`, second).want(http.StatusConflict, "replayed")
	next.push(event("c", 1, version2)).want(http.StatusOK, "duplicate")

	s.WantRows(`select state, attempts from tidemark.event_quarantine order by id`, "superseded|0", "replayed|1")
	s.WantRows(`select status, feed_position from tidemark.horizon_events where contract_id = 'c'`, "applied|2")
	s.WantRows(`select stream_name, actor, reason, detail#>>'{entries,0,operationId}', detail#>>'{entries,0,status}'
		from tidemark.audit_log where action = 'quarantine.replay' order by id`,
		"pushed|day-shift|too early|c:e:1|re-quarantined", "pushed|day-shift|version 2 is known|c:e:1|applied")
}

func TestAReplayThatIsRefusedChangesNothing(t *testing.T) {
	s := newServer(t)
	s.quarantined("c", 1)
	before := s.Snapshot()
	for _, path := range []string{replay, discard} {
		for body, status := range map[string]int{
			`{"quarantineId":"1"}`: 400, `{"quarantineId":"1","reason":" "}`: 400,
			`{"reason":"r"}`: 400, `{"all":{}}`: 400, `[]`: 400,
			`{"quarantineId":"1","reason":"r","dry_run":true}`: 400,
			`{"quarantineIds":[],"all":{},"reason":"r"}`:       400,
			`{"quarantineId":"1","all":{},"reason":"r"}`:       400,
			`{"all":{"contract":"other"},"reason":"r"}`:        400,
			`{"all":{"state":"open"},"reason":"r"}`:            400,
			`{"all":{"contractId":"\u0000"},"reason":"r"}`:     200,
			`{"quarantineId":"99","reason":"r"}`:               404,
			`{"quarantineId":"no-such-id","reason":"r"}`:       404,
			`{"quarantineIds":[1,99],"reason":"r"}`:            404,
		} {
			if a := s.post(path, "%s", body); a.status != status {
				t.Errorf("%s %s got %d %s, want %d", path, body, a.status, a.body, status)
			}
		}
	}
	s.post(replay, `{"quarantineId":1,"reason":"r","refetch":true}`).want(http.StatusBadRequest, "no pushed events")
	s.get("%s/99", entries).want(http.StatusNotFound)
	wantText(t, "the tables", s.Snapshot(), before)
	s.WantRows(`select action from tidemark.audit_log where action like 'quarantine.%'`)
}

func TestAnExhaustedEntryNeedsForce(t *testing.T) {
	s := newServer(t)
	id := s.quarantined("c", 1)
	for range 5 {
		answer := s.post(replay, `{"quarantineId":%d,"reason":"hope"}`, id).want(http.StatusAccepted)
		id = decode[quarantine.EntryResult](answer).NewID
	}
	s.WantRows(`select state, attempts from tidemark.event_quarantine where resolved_at is null`, "exhausted|5")
	s.quarantined("c", 2)

	next := s.upgraded()
	next.post(replay, `{"quarantineId":%d,"reason":"known"}`, id).want(http.StatusConflict, "exhausted")
	bulk := decode[quarantine.Summary](next.post(replay, `{"all":{},"reason":"known"}`).want(http.StatusOK))
	wantText(t, "the bulk replay", fmt.Sprint(bulk.Counts, bulk.LeftExhausted), "map[applied:1 exhausted:1] 1")
	next.post(replay, `{"quarantineId":%d,"reason":"known","force":true}`, id).want(http.StatusAccepted, `"applied"`)
	s.WantRows(`select detail->>'forced' from tidemark.audit_log order by id desc limit 1`, "true")
}

func TestTwoAdminsReplayingAtOnceHaveOneEffect(t *testing.T) {
	s := newServer(t)
	id := s.quarantined("c", 1)
	replicas := map[string]*server{"day-shift": s.upgraded(),
		"night-shift": deploy(s.Fixture, func(c *listener.Config) { c.Push.KnownVersions = []int64{1, 2} })}
	lock, err := s.Pool.Begin(t.Context())
	s.Must(err)
	defer lock.Rollback(t.Context())
	_, err = lock.Exec(t.Context(), `select from tidemark.horizon_cursors for update`)
	s.Must(err)

	statuses := make(chan int, 2)
	var admins sync.WaitGroup
	for admin, replica := range replicas {
		admins.Go(func() {
			body := fmt.Sprintf(`{"quarantineId":%d,"reason":"mine"}`, id)
			statuses <- replica.send(admin, "POST", replay, strings.NewReader(body)).status
		})
	}
	s.Await("both to have seen the entry pending", func() bool {
		return s.Count(`pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`) == 2
	})
	s.Must(lock.Rollback(t.Context()))
	admins.Wait()

	wantText(t, "statuses", slices.Sorted(slices.Values([]int{<-statuses, <-statuses})), "[202 409]")
	s.WantRows(`select feed_position from tidemark.horizon_cursors`, "2")
	s.WantRows(`select count(*) from tidemark.audit_log where action = 'quarantine.replay'`, "1")
}

func TestADiscardedEventStaysInTheLedgerAndIsNeverApplied(t *testing.T) {
	s := newServer(t)
	id := s.quarantined("c", 1)
	s.post(discard, `{"quarantineId":%d,"dryRun":true}`, id).want(http.StatusOK, "discarded")
	s.post(discard, `{"quarantineId":%d,"reason":"a test call"}`, id).want(http.StatusAccepted, "discarded")

	next := s.upgraded()
	next.push(event("c", 1, version2)).want(http.StatusOK, "duplicate")
	next.post(replay, `{"quarantineId":%d,"reason":"regret","force":true}`, id).want(http.StatusConflict, "discarded")
	next.get("%s/%d", entries, id).want(http.StatusOK, `"status":"discarded"`, `"amount":5`)
	s.WantRows(`select actor, reason from tidemark.audit_log where action = 'quarantine.discard'`,
		"day-shift|a test call")
}
