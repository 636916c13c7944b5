package api_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/keypair"

	"github.com/tidemark/tidemark/listener"
	"github.com/tidemark/tidemark/projection"
)

func TestEachClassOfVersionHasItsAnswer(t *testing.T) {
	s := newServer(t)
	s.push(event("c", 1)).want(http.StatusAccepted, `"applied"`, `"c:e:1"`)
	s.push(event("c", 1, `"schemaVersion":1`)).want(http.StatusOK, "duplicate")
	s.push(event("c", 2, `"schemaVersion":1.0`)).want(http.StatusAccepted, `"applied"`)
	s.push(event("c", 3, version2)).want(http.StatusAccepted, "quarantined", "quarantineId", "UNKNOWN_SCHEMA_VERSION")
	s.push(event("c", 3, version2)).want(http.StatusOK, "duplicate")
	s.push(event("c", 1, version2)).want(http.StatusConflict, "EVENT_ID_CONFLICT", `"fields":["schemaVersion"]`)
	for _, malformed := range []string{
		`0`, `-1`, `1.5`, `null`, `"1"`, `true`, `[1]`, `1e30`, `1,"schemaVersion":2`, `1,"schema_version":2`,
	} {
		s.push(event("c", 4, `"schemaVersion":`+malformed)).want(http.StatusBadRequest, "INVALID_EVENT")
	}
	s.WantRows(`select operation_id, schema_version, status from tidemark.horizon_events order by 1`,
		"c:e:1|1|applied", "c:e:2|1|applied", "c:e:3|2|quarantined")
}

func TestOneBadItemNeverFailsItsBatch(t *testing.T) {
	s := newServer(t)
	for i, bad := range []string{
		`7`, `null`, `{}`, event("", 1), event("c", -1), eventWith("c", 1, `[]`), event("c", 1, `"schemaVersion":0`),
		event("c", 1, `"network":"public"`), event("c", 1, `"type":"twice"`), eventWith("c", 1, "{\"a\":\"\xff\"}"),
		eventWith("c", 1, `{"a":"\ud800"}`), eventWith("c", 1, `{"a":1e99999}`),
		eventWith("c", 1, nested(65)), eventWith("c", 1, nested(20_000)),
		padded(1<<20 + 1),
	} {
		wantText(t, fmt.Sprintf("around %.80s", bad),
			s.outcomes(event("good", i), bad, event("new", i, version2), event("good", i)),
			"applied rejected:INVALID_EVENT quarantined duplicate")
	}
	wantText(t, "in one batch", s.outcomes(eventWith("c", 1, `{"a":"\u0000"}`, `"network":"TESTNET"`), event("c", 1)),
		"applied rejected:EVENT_ID_CONFLICT")
}

func TestEmptyOversizedAndMalformedBatchesAreRefusedWhole(t *testing.T) {
	s := newServer(t)
	many := make([]string, 1001)
	for i := range many {
		many[i] = event("c", i)
	}
	s.pushBatch(batchOf()).want(http.StatusBadRequest, "1 to 1000 events")
	s.pushBatch(batchOf(many...)).want(http.StatusBadRequest, "1 to 1000 events")
	for _, body := range []string{
		``, `{}`, `[` + many[0] + `]`, `{"events":{}}`, batchOf(many[0])[:40], batchOf(many[0]) + "x",
	} {
		s.pushBatch(body).want(http.StatusBadRequest, "must be JSON such as")
	}
	s.WantRows(`select count(*) from tidemark.horizon_events`, "0")
	wantText(t, "applied", strings.Count(s.outcomes(many[:1000]...), "applied"), "1000")
}

func TestHistoryHoldsOnlyAppliedEventsInOrderOfSequence(t *testing.T) {
	s := newServer(t)
	const contract = "a/b:c"
	sibling := strings.Replace(event(contract, 9), `"e"`, `"f"`, 1)
	s.outcomes(event(contract, 10), sibling, event(contract, 9), event(contract, 5, version2), event("other", 1),
		event(contract, 0))
	history := func() (all []string) {
		for after := ""; ; {
			page := decode[struct {
				Events []struct{ Sequence, EventID any }
				Next   string
			}](s.get("/api/v1/contracts/%s/history?limit=2&after=%s",
				url.PathEscape(contract), after).want(http.StatusOK))
			if all, after = append(all, fmt.Sprint(page.Events)), page.Next; after == "" {
				return all
			}
		}
	}
	wantText(t, "pages", history(), "[[{0 e} {9 e}] [{9 f} {10 e}]]")
	s.upgraded().post(replay, `{"all":{},"reason":"version 2 is known"}`).want(http.StatusOK)
	wantText(t, "pages after the replay", history(), "[[{0 e} {5 e}] [{9 e} {9 f}] [{10 e}]]")
	s.get("/api/v1/contracts/%%00/history").want(http.StatusOK, `"events":[]`)
	s.get("/api/v1/contracts/c/history?after=x").want(http.StatusBadRequest, "after")
}

func TestASecretIsInNoTableLogOrAnswer(t *testing.T) {
	const password = "correct-horse-battery"
	seed := keypair.Root("a test").Seed()
	s := newServer(t, func(c *listener.Config) {
		// Postgres quotes the payload in this projection's failure.
		c.Push.Projections = []projection.Projection{projection.SQL("casts", projection.AnyOrder,
			`select (payload->>'payload')::int from new_events where operation_id = 'fails:e:1'`, "")}
	})
	payload := fmt.Sprintf(
		`{"Pass-Word":%q,"list":[{"apiKey":{"deep":%[1]q}},"key: %s."],"token":"USDC","signer_key":"kept"}`,
		password, seed)

	s.push(eventWith("c", 1, payload)).want(http.StatusAccepted, "applied")
	s.push(eventWith("c", 1, payload, `"ledger":5`)).want(http.StatusConflict)
	s.push(eventWith("c", 2, payload, version2)).want(http.StatusAccepted, "quarantined")
	s.push(eventWith("fails", 1, payload)).want(http.StatusAccepted, "PROJECTION_FAILED")
	for _, invalid := range []string{
		eventWith("c", -1, payload), eventWith("c", 3, payload)[:200], eventWith(seed, 3, payload),
		payload, `"` + seed + `"`,
		eventWith("c", 3, `{"`+seed+`":1}`), event("c", 3, `"network":"`+seed+`"`),
		eventWith("c", 3, payload, `"payload":{}`),
	} {
		s.push(invalid).want(http.StatusBadRequest)
		s.pushBatch(batchOf(invalid))
	}
	s.post(replay, `{"all":{},"reason":"pasted %s"}`, seed).want(http.StatusOK)
	s.get("/api/v1/feed?stream=%s", seed).want(http.StatusNotFound)
	s.get("/api/v1/find?q=%s", seed).want(http.StatusBadRequest)
	for _, path := range []string{
		entries, entries + "/1", "/api/v1/rejections", "/api/v1/audit", "/api/v1/status", "/api/v1/feed?stream=pushed",
	} {
		s.get("%s", path).want(http.StatusOK)
	}
	s.get("/api/v1/contracts/c/history").want(http.StatusOK,
		`{"Pass-Word":"[REDACTED]","list":[{"apiKey":"[REDACTED]"},"key: [REDACTED]."],`+
			`"signer_key":"kept","token":"USDC"}`)

	everything := s.said.String()
	for _, table := range s.Rows(`select tablename from pg_tables where schemaname = 'tidemark'`) {
		everything += strings.Join(s.Rows(`select t::text from tidemark.`+table+` t`), "\n")
	}
	for _, secret := range []string{password, seed[:16], tokenAffix} {
		if at := strings.Index(everything, secret); at >= 0 {
			t.Errorf("a secret shows after %q", everything[max(at-200, 0):at])
		}
	}
}

func TestAFaultIsAnsweredWithoutItsCause(t *testing.T) {
	s := newServer(t)
	s.Exec(`alter table tidemark.event_rejections rename to gone`)
	a := s.get("/api/v1/rejections").want(http.StatusServiceUnavailable, "sent again")
	if strings.Contains(a.body, "event_rejections") {
		t.Errorf("the answer holds SQL: %s", a.body)
	}
	if !strings.Contains(s.said.String(), "event_rejections") {
		t.Error("the log lacks the cause")
	}
}

func TestAnOperatorsMistakeIsNotBlamedOnTheSender(t *testing.T) {
	s := newServer(t)
	s.push(event("c", 1)).want(http.StatusAccepted)
	withoutStart := deploy(s.Fixture, func(c *listener.Config) {
		c.Push.Projections = []projection.Projection{projection.SQL("late", projection.AnyOrder, `select 1`, "")}
	})
	withoutStart.push(event("c", 2)).want(http.StatusServiceUnavailable)
}
