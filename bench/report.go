package main

import (
	"fmt"
	"log"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

type verdict string

const (
	met    verdict = "met"
	missed verdict = "**missed**"
)

func verdictOf(holds bool) verdict {
	if holds {
		return met
	}
	return missed
}

type report struct {
	lines  []string
	panels []panel
}

func (r *report) add(work, measured, target string, v verdict) {
	line := fmt.Sprintf("| %s | %s | %s | %s |", work, measured, target, v)
	log.Print("   ", line)
	r.lines = append(r.lines, line)
}

// note adds a figure that has no target.
func (r *report) note(work, measured string) { r.add(work, measured, "", "") }

func (r *report) rate(work string, rates series, least float64) {
	r.add(work, perSecond(rates), count(least)+"/s", verdictOf(rates.median() >= least))
}

// ratio adds one rate as a multiple of another.
func (r *report) ratio(work string, ours, theirs series, least float64) {
	ratio := ours.median() / theirs.median()
	measured := fmt.Sprintf("%.2fx (%s against %s)", ratio, perSecond(ours), perSecond(theirs))
	r.add(work, measured, fmt.Sprintf("%gx", least), verdictOf(ratio >= least))
}

func (r *report) atMost(work string, figure, most float64, unit string) {
	target := fmt.Sprintf("at most %g %s", most, unit)
	r.add(work, fmt.Sprintf("%.1f %s", figure, unit), target, verdictOf(figure <= most))
}

func (r *report) markdown(setting string) string {
	const header = "| Work | Measured | Target | Result |\n|---|---|---|---|\n"
	return setting + "\n\n" + header + strings.Join(r.lines, "\n") + "\n"
}

func count[N int | float64](n N) string {
	return message.NewPrinter(language.English).Sprintf("%.0f", float64(n))
}

func perSecond(rates series) string { return count(rates.median()) + "/s" }
