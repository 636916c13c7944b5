package main

import (
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/app/terminal"
)

// say prints a line for people. Text in it cannot act on the terminal.
func (a *app) say(format string, args ...any) {
	a.screen.EndProgress()
	_, _ = fmt.Fprintln(a.out, terminal.Inert(fmt.Sprintf(format, args...))) // a closed pipe ends the process by its signal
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

// page prints a listing whose first column is what the flag for the next page takes.
func (a *app) page(rows [][]string, what, nextFlag string, limit int) {
	if len(rows) == 1 {
		a.say("There are no %s.", what)
		return
	}
	if a.table(rows); len(rows)-1 == limit {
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
