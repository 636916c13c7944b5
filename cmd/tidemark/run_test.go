package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/pgtest"
	"github.com/tidemark/tidemark/internal/test/testbed"
)

func TestKillsAtRandomMomentsLeaveEveryOperationOnce(t *testing.T) {
	t.Parallel()
	b := testbed.On(t, pgtest.URL(t), simulator.ChainOptions{Seed: 2, Shape: simulator.Mainnet})
	b.Chain.Grow(1)
	run(b, exitDone, catchUp)
	random := rand.New(rand.NewPCG(2, 2))
	interrupted := 0
	for range 10 {
		b.Chain.Grow(4)
		p := b.Spawn("run", "--horizon-url", b.HorizonURL, "--start-cursor", "now", "--end-cursor", "now")
		b.Await("a write", func() bool {
			return p.Exited() || b.Count(`pg_locks where relation = 'tidemark.horizon_events'::regclass`) > 0
		})
		time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
		if p.Kill(); b.Count("tidemark.horizon_events") < b.Chain.Count() {
			interrupted++
		}
	}
	run(b, exitDone, "run --start-cursor now --end-cursor now")
	if b.WantExactlyOnce(testbed.Stream, b.Chain.Operations()); interrupted == 0 {
		t.Error("no kill came before the work was done")
	}
}

// addressOf waits for a daemon to say where it listens.
func addressOf(b *testbed.Fixture, p *testbed.Process) (url string) {
	b.Await("the address", func() bool {
		found := regexp.MustCompile(`"address":"([^"]+)"`).FindStringSubmatch(p.Log())
		if found != nil {
			url = "http://" + found[1]
		}
		return found != nil
	})
	return url
}

func awaitStatus(b *testbed.Fixture, url string, want int) {
	b.Await(fmt.Sprint(url, " to answer ", want), func() bool {
		client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
		response, err := client.Get(url)
		return err == nil && response.Body.Close() == nil && response.StatusCode == want
	})
}

func TestTheDaemonOutlastsHorizonAndStopsCleanly(t *testing.T) {
	b := newFixture(t, 20)
	b.Horizon.Set(func(o *simulator.Options) {
		o.Fault = func(*http.Request) simulator.Fault { return simulator.Status(http.StatusServiceUnavailable) }
	})
	p := b.Spawn("run", "--horizon-url", b.HorizonURL, "--start-cursor", "oldest", "--listen", "127.0.0.1:0")
	url := addressOf(b, p)
	b.Await("a logged retry", func() bool { return strings.Contains(p.Log(), "503 Service Unavailable") })
	awaitStatus(b, url+"/healthz", http.StatusOK)
	awaitStatus(b, url+"/readyz", http.StatusServiceUnavailable)
	run(b, exitFailed, "health --ready --listen "+strings.TrimPrefix(url, "http://"), "stalled")

	b.Horizon.Set(func(o *simulator.Options) { o.Fault = nil })
	awaitStatus(b, url+"/readyz", http.StatusOK)
	b.AwaitTip(testbed.Stream)
	run(b, exitDone, catchUp, fmt.Sprintf("0 applied, %d duplicate", b.Chain.Count())) // beside the daemon

	b.Must(p.Process.Signal(syscall.SIGTERM))
	if p.Code() != exitDone {
		t.Errorf("it exited %d", p.Code())
	}
	run(b, exitDone, "status --json", `"state": "stopped"`)
	for line := range strings.Lines(p.Log()) {
		if !jsontext.Value(line).IsValid() {
			t.Errorf("a log line is not JSON: %s", line)
		}
	}
}

func TestAConflictExits4AndAGapExits3(t *testing.T) {
	b := newFixture(t, 0)
	paid := b.Chain.Close(pay("1")).Operations[0].ID
	run(b, exitDone, catchUp, "1 applied")
	b.Horizon.Tamper(paid, "note\x1b[2J\u009b", `"x"`)
	b.Horizon.Tamper(paid, "amount", `"2.0000000"`)
	for _, p := range []*testbed.Process{
		run(b, exitMismatches, catchUp+" --log-format text", "1 conflict"),
		run(b, exitDone, "rejections", "EVENT_ID_CONFLICT", "amount"),
		run(b, exitDone, "rejections --json", `"path": "amount"`),
		run(b, exitMismatches, "verify --start-cursor oldest", fmt.Sprint(paid, "  differs")),
	} {
		if printed := p.Output() + p.Log(); strings.ContainsAny(printed, "\x1b\u009b") {
			t.Errorf("the chain's text can act on a terminal: %q", printed)
		}
	}

	b.Chain.Close(pay("2"))
	b.Chain.Close(pay("3"))
	b.Horizon.Set(func(o *simulator.Options) { o.Holes = []uint32{3} })
	run(b, exitHalted, "run", "ledgers 3 to 3")
	run(b, exitDone, "status", "halted", "--accept-gap")
	run(b, exitDone, "run --start-cursor ledger:4 --end-cursor ledger:4 --accept-gap --reason pruned")
	status := run(b, exitDone, "status", "stopped", "gap in ledgers 3 to 3").Output()
	advice := regexp.MustCompile("`tidemark (backfill .*) …`").FindStringSubmatch(status)

	b.Horizon.Set(func(o *simulator.Options) { o.Holes = nil })
	run(b, exitDone, advice[1]+" closing", "1 applied")
	run(b, exitDone, "status --json", `"gaps": []`)
	run(b, exitDone, "audit", "gap.accept", "pruned", "backfill", "closing")
}

func TestTheEmbeddedDatabasePersistsAndTheDemoShowsEachOutcome(t *testing.T) {
	b := newFixture(t, 10)
	dir, err := os.MkdirTemp("/tmp", "tidemark") // where an unprivileged Postgres can reach it
	b.Must(err)
	t.Cleanup(func() { b.Must(os.RemoveAll(dir)) })
	b.Must(os.Chmod(dir, 0o755))
	embedded := "TIDEMARK_DATABASE_URL= TIDEMARK_DATA_DIR=" + dir + "/db "

	demo := b.Spawn(strings.Fields(embedded + "demo --listen 127.0.0.1:0")...)
	b.Await("the demo's outcomes", func() bool {
		everyOutcome := regexp.MustCompile(`[1-9]\d* applied, [1-9]\d* duplicate, [1-9]\d* quarantined, 1 rejected`)
		return everyOutcome.MatchString(demo.Output())
	})
	run(b, exitDone, embedded+"quarantine list", "UNKNOWN_CONTRACT_SHAPE")
	if b.Must(demo.Process.Signal(os.Interrupt)); demo.Code() != exitDone {
		t.Errorf("the demo exited %d", demo.Code())
	}

	run(b, exitDone, embedded+catchUp, dir+"/db", fmt.Sprint(b.Chain.Count(), " applied"))
	run(b, exitDone, embedded+"status --json", fmt.Sprint(`"applied": `, b.Chain.Count()))
}
