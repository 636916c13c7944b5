package console_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tidemark/tidemark/internal/app/console"
)

const hostileMemo = "<img src=x>\u202egpj\x1b\x00\xff\u200b\n"

func TestChainTextStaysText(t *testing.T) {
	s := newSession(t)
	paid := s.pay(hostileMemo)
	s.fixture.CatchUp(s.listener)
	const contract = "<b>\u2066bonds"
	id := s.quarantine(contract, 1)[0]
	s.push(event(contract, 1, 2, `{"<i>\u202e": "<script>throw 1</script>"}`))

	s.open(fmt.Sprint("find?q=", paid.ID))
	s.see(".memo", "<img src=x>U+202EgpjU+001B0x000xffU+200BU+000A")
	const inert = `!document.querySelector("main :is(img, b, script, .card i)") &&
		!/[\0\x1b\u200b\u202e\u2066]/.test(document.body.textContent)`
	s.see(".json", "<img src=x>")
	s.until(inert)
	for _, page := range []string{"quarantine", "quarantine/" + id, "rejections"} {
		s.visit(page)
		s.see("main", "<b>U+2066bonds")
		s.until(inert)
	}
	s.see(".differences tr", "payload.<i>U+202E", "<script>throw 1</script>")
}

func TestPolicyRefusesMarkupFromStrings(t *testing.T) {
	s := newSession(t)
	s.open("streams")
	thrown := eval[string](s.browser, `try { document.body.innerHTML = "<p>"; "nothing" } catch (e) { e.message }`)
	if !strings.Contains(thrown, "TrustedHTML") {
		t.Errorf("assigning markup threw %s", thrown)
	}
	s.drain() // the breach was the test's own
	s.visit("audit")
	s.see(".empty", "Nothing on record")
}

func TestAnotherSiteAchievesNothing(t *testing.T) {
	s := newSession(t)
	s.quarantine("bonds", 1)
	s.open("streams")
	daemon := *s.handler.Load()
	answers := make(chan string, 10)
	s.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/discard") {
			daemon.ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		daemon.ServeHTTP(answer, r)
		answers <- fmt.Sprint(r.Method, " ", answer.Code)
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
	}))

	// The same tab goes there, while its session lasts.
	other := s.fixture.Serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<!doctype html><body>")
	}))
	s.load(chromedp.Navigate(strings.Replace(other, "127.0.0.1", "localhost", 1)))
	got := eval[[]string](s.browser, `(async (daemon) => {
		const discard = (options) => fetch(daemon + "/api/v1/events/quarantine/discard",
			{method: "POST", credentials: "include", body: '{"all": {}, "reason": "forged"}', ...options})
			.then(r => r.type, () => "blocked");
		const frame = Object.assign(document.createElement("iframe"), {src: daemon + "/console/"});
		await new Promise(loaded => { frame.onload = loaded; document.body.append(frame) });
		return [await discard({mode: "no-cors"}), await discard({headers: {Authorization: "Bearer guess"}}),
			String(sessionStorage.length)];
	})(%q)`, s.url)
	if want := []string{"opaque", "blocked", "0"}; !slices.Equal(got, want) {
		t.Errorf("the other site got %q, want %q", got, want)
	}
	if got, want := []string{<-answers, <-answers}, []string{"POST 401", "OPTIONS 405"}; !slices.Equal(got, want) {
		t.Errorf("the daemon answered %q, want %q", got, want)
	}
	if _, faults := s.drain(); !strings.Contains(strings.Join(faults, "\n"), "frame-ancestors") {
		t.Errorf("the frame was not refused: %q", faults)
	}
	s.wantStates("pending|1")

	s.load(chromedp.Navigate(s.url + "/console/#/quarantine"))
	s.seeRows(1) // so the session was there to be abused
}

func TestHandlerServesOnlyFilesAndAlwaysThePolicy(t *testing.T) {
	for path, want := range map[string]int{
		"/": 200, "/js/main.js": 200, "/css/theme.css": 200,
		"/js/": 404, "/js/pages": 404, "/missing": 404, "/../console.go": 404,
	} {
		answer := httptest.NewRecorder()
		console.Handler().ServeHTTP(answer, httptest.NewRequest("GET", path, nil))
		policy := answer.Header().Get("Content-Security-Policy")
		if answer.Code != want || !strings.HasPrefix(policy, "default-src 'none'") ||
			strings.Contains(policy, "unsafe") {
			t.Errorf("%s: status %d, want %d, under the policy %q", path, answer.Code, want, policy)
		}
	}
}
