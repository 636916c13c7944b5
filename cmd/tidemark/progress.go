package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/app/terminal"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
)

func describeTally(t ledger.Tally) string {
	rejected := t.Conflict + t.Stale + t.Invalid
	return fmt.Sprintf(
		"%d applied, %d duplicate, %d quarantined, %d rejected (%d conflict, %d stale, %d invalid), %d passed over",
		t.Applied, t.Duplicate, t.Quarantined, rejected, t.Conflict, t.Stale, t.Invalid, t.PassedOver)
}

func describeReports(reports map[string]listener.Report) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		part := fmt.Sprintf("%s: %s", name, reports[name].State)
		if r := reports[name]; r.Problem != "" {
			part += " (" + r.Problem + ")"
		} else if r.Reached > 0 && r.State != listener.Standby {
			part += fmt.Sprint(" at ledger ", r.Reached)
		}
		parts = append(parts, part)
	}
	return terminal.Inert(strings.Join(parts, "; "))
}

func describePace(r listener.Report) string {
	left := "not gaining on the chain"
	if r.SecondsLeft >= 0 {
		left = terminal.Span(time.Duration(r.SecondsLeft*float64(time.Second))) + " left"
	}
	return fmt.Sprintf("%s operations/s, %s", terminal.Count(r.Rate), left)
}

// showCatchUp draws one bar for all the streams that are catching up.
func (a *app) showCatchUp(reports map[string]listener.Report) {
	var done, total int64
	var all listener.Report
	for _, r := range reports {
		if r.State == listener.CatchingUp {
			done, total = done+int64(r.Reached-r.From), total+int64(max(r.Target, r.Reached)-r.From)
			all.Rate += r.Rate
			// The slowest stream decides the time left. A negative time means that it is not gaining.
			if all.SecondsLeft >= 0 && (r.SecondsLeft < 0 || r.SecondsLeft > all.SecondsLeft) {
				all.SecondsLeft = r.SecondsLeft
			}
		}
	}
	if total == 0 {
		a.screen.EndProgress()
		return
	}
	a.screen.Progress(done, total, describePace(all))
}

// showProgress returns a function that draws a job's bar, or logs it now and
// then where there is no terminal.
func (a *app) showProgress() func(listener.Progress) {
	began, logged := time.Now(), time.Now()
	return func(p listener.Progress) {
		elapsed := time.Since(began).Seconds()
		pace := describePace(listener.Report{
			Rate:        float64(p.Operations) / elapsed,
			SecondsLeft: elapsed * float64(max(p.Total-p.Done, 0)) / float64(max(p.Done, 1)),
		})
		a.screen.Progress(p.Done, p.Total, pace)
		if time.Since(logged) > 30*time.Second {
			logged = time.Now()
			a.log.Info().Int64("done", p.Done).Int64("total", p.Total).Str("pace", pace).Msg("progress")
		}
	}
}

// findings prints a job's findings as they come, or keeps them for its JSON.
type findings struct {
	List    []listener.Finding `json:"findings"`
	LeftOut int64              `json:"findingsLeftOut,omitzero"`
}

func (f *findings) observer(a *app) listener.Observer {
	const mostInJSON = 1_000_000
	return listener.Observer{Progress: a.showProgress(), Finding: func(found listener.Finding) {
		switch {
		case !a.json:
			a.say("%s  %s: %s", found.OperationID, found.Kind, found.Detail)
		case len(f.List) < mostInJSON:
			f.List = append(f.List, found)
		default:
			f.LeftOut++
		}
	}}
}
