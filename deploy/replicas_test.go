//go:build deploy

package deploy_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tidemark/tidemark/internal/test/testbed"
)

// How soon a standby is promised to take over.
const (
	afterStop   = 3 * time.Second
	afterDeath  = 10 * time.Second
	afterFreeze = 15 * time.Second
)

// pair is a deployment with two replicas, known by their host names.
type pair struct{ *deployment }

func newPair(t *testing.T, config string) pair {
	p := pair{newDeployment(t)}
	p.launch("a", config)
	p.launch("b", config)
	return p
}

func (p pair) container(host string) string { return p.network + "-" + host }

func (p pair) launch(host, config string) {
	p.start(host, slices.Concat(smallSockets, []string{
		"--volume", write(p, config) + ":/tidemark.yaml", "--env=TIDEMARK_CONFIG=/tidemark.yaml",
		"--env=TIDEMARK_DATABASE_URL=" + containerDatabase, "--env=TIDEMARK_HORIZON_URL=" + containerHorizon,
		daemonImage,
	})...)
}

// settle waits until the stream has caught up and both replicas bid for it.
func (p pair) settle() (leading, standby string) {
	p.Helper()
	awaitHorizon(p.Fixture, p.horizon)
	for _, host := range []string{"a", "b"} {
		awaitOK(p.Fixture, "http://"+address(p, p.container(host), 9470)+"/readyz")
	}
	p.Await("a leader and a standby", func() bool {
		leading = p.leader()
		return leading != "" && p.Count(`tidemark.heartbeats where expires_at > now()`) == 2
	})
	return leading, map[string]string{"a": "b", "b": "a"}[leading]
}

func (p pair) leader() string {
	return strings.Join(p.Rows(`
		select split_part(holder, '/', 1) from tidemark.stream_leaders join tidemark.heartbeats using (holder)
		where expires_at > now()`), "")
}

// takeover times a fault from before it is ordered until the standby holds the
// lease and has committed, and fails the test if that takes longer than promised.
func (p pair) takeover(name string, promise time.Duration, standby string, fault func()) {
	p.Helper()
	began := time.Now()
	fault()
	p.Await(standby+" to lead", func() bool { return p.leader() == standby })
	led := time.Since(began)
	const position = `select paging_token from tidemark.horizon_cursors`
	before := p.Rows(position)
	p.Await(standby+" to commit", func() bool { return !slices.Equal(p.Rows(position), before) })
	took := time.Since(began)
	p.Logf("%s: the standby led after %.2f s and committed after %.2f s", name, led.Seconds(), took.Seconds())
	if took > promise {
		p.Errorf("%s: the takeover is promised within %s", name, promise)
	}
}

// stop ends both replicas, and returns how many operations the stream must have.
func (p pair) stop() int {
	p.settle()
	run(p, "docker", "stop", p.container("a"), p.container("b"))
	operations := len(wantChain(p.Fixture, 0))
	p.WantRows(`select code from tidemark.event_rejections`)
	p.Logf("%d operations, each once", operations)
	return operations
}

// Not parallel, so that no other test runs while it measures.
func TestStandbyTakesOver(t *testing.T) {
	p := newPair(t, `streams: [{name: default, start: oldest}]`)
	for _, fault := range []struct {
		name     string
		promise  time.Duration
		do, undo []string
	}{
		{"stop", afterStop, []string{"stop"}, []string{"start"}},
		{"kill", afterDeath, []string{"kill"}, []string{"start"}},
		{"pause", afterFreeze, []string{"pause"}, []string{"unpause"}},
		{"disconnect", afterFreeze,
			[]string{"network", "disconnect", p.network}, []string{"network", "connect", p.network}},
	} {
		for range 2 { // so that each replica suffers it, and a survivor leads again
			leading, standby := p.settle()
			p.takeover(fault.name, fault.promise, standby,
				func() { run(t, "docker", append(fault.do, p.container(leading))...) })
			run(t, "docker", append(fault.undo, p.container(leading))...)
		}
	}

	leading, standby := p.settle()
	lock, backend := p.blockCopy()
	p.takeover("pause in mid-COPY", afterFreeze, standby, func() {
		run(t, "docker", "pause", p.container(leading))
		p.Must(lock.Rollback(t.Context()))
		p.Await("Postgres to wait for the rest of the COPY", func() bool {
			return p.Count(copying+` and pid = $1 and wait_event = 'ClientRead'`, backend) == 1
		})
	})
	run(t, "docker", "unpause", p.container(leading))
	p.stop()
}

const copying = `pg_stat_activity where state = 'active' and query ilike 'copy %horizon_events%'`

// blockCopy returns a lock behind which the leader's COPY waits, and that COPY's backend.
func (p pair) blockCopy() (lock pgx.Tx, backend int) {
	lock, err := p.Pool.Begin(p.Context())
	p.Must(err)
	p.Cleanup(func() { _ = lock.Rollback(p.Context()) })
	_, err = lock.Exec(p.Context(), `lock tidemark.horizon_events in share mode`)
	p.Must(err)
	p.Await("a COPY", func() bool {
		return p.Pool.QueryRow(p.Context(),
			`select pid from `+copying+` and wait_event_type = 'Lock'`).Scan(&backend) == nil
	})
	return lock, backend
}

func TestRollingChangesLoseNothing(t *testing.T) {
	p := newPair(t, bondStream(false, "bonds"))
	replace := func(host, config string) {
		run(t, "docker", "stop", p.container(host))
		if code := inspect(t, p.container(host), "{{.State.ExitCode}}"); code != "0" {
			t.Fatalf("replica %s exited %s", host, code)
		}
		run(t, "docker", "rm", p.container(host))
		p.launch(host, config)
		p.settle()
	}
	const unresolved = `tidemark.event_quarantine where state = 'pending'`

	p.Exec(createSeen)
	leading, standby := p.settle()
	added := bondStream(false, "bonds, "+seenProjection)
	replace(standby, added)
	replace(leading, added)
	if p.Count("public.seen") == 0 || p.Count(unresolved) == 0 {
		t.Fatal("want the new projection running, and calls of the undeclared version in quarantine")
	}

	leading, standby = p.settle()
	declared := bondStream(true, "bonds, "+seenProjection)
	replace(leading, declared)
	replace(standby, declared)
	run(t, "docker", "exec", p.container(standby), "tidemark", "quarantine", "replay", "--all",
		"--reason=version 2 is declared")

	leading, standby = p.settle()
	retired := bondStream(true, "{name: bonds, retired: true}, "+seenProjection)
	replace(standby, retired)
	replace(leading, retired)
	bonds := p.Count("tidemark.bonds")
	calls := p.Count(`tidemark.contract_calls where function = 'create_bond'`)
	p.Await("another bond",
		func() bool { return p.Count(`tidemark.contract_calls where function = 'create_bond'`) > calls })

	wantSeenOnce(p.Fixture, p.stop())
	if now := p.Count("tidemark.bonds"); bonds == 0 || now != bonds {
		t.Errorf("bonds had %d rows when it was retired and has %d, want the same and some", bonds, now)
	}
	if n := p.Count(`tidemark.audit_log where stream_name = $1 and action = 'stream.define'`, testbed.Stream); n != 4 {
		t.Errorf("the stream was defined %d times, want at the start and for each of three changes", n)
	}
}
