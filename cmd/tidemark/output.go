package main

import (
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/app/terminal"
)

// say prints a line for people. Control characters in it are escaped.
func (a *app) say(format string, args ...any) {
	a.screen.EndProgress()
	// The error can be ignored, because a closed pipe ends the process with SIGPIPE.
	_, _ = fmt.Fprintln(a.out, terminal.Inert(fmt.Sprintf(format, args...)))
}

// report prints a result as JSON if that was asked for, and else calls human.
func (a *app) report(result any, human func()) error {
	a.screen.EndProgress()
	if a.json {
		return terminal.JSON(a.out, result)
	}
	human()
	return nil
}

func (a *app) table(rows [][]string) { _ = terminal.Table(a.out, rows) } // as in say

// page prints one page of a listing. If the page is full it says how to get the
// next: by giving nextFlag the first column of the last row.
func (a *app) page(rows [][]string, what, nextFlag string, limit int) {
	if len(rows) == 1 {
		a.say("There are no %s.", what)
		return
	}
	a.table(rows)
	if len(rows)-1 == limit {
		a.say("For more, add %s %s.", nextFlag, rows[limit][0])
	}
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func (a *app) dryRunPrefix() string {
	if a.dryRun {
		return "Dry run, nothing was changed: "
	}
	return ""
}
