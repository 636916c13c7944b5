package main

import (
	"bytes"
	"fmt"
)

// A panel is a group of bars under a title.
type panel struct {
	title string
	bars  []bar
}

type bar struct {
	name  string
	rates series
}

const ourBar = "Tidemark"

// chart draws the panels on one scale. It has no background, and only middle
// tones, since a page's theme need not be the one that the browser reports.
func chart(panels []panel) []byte {
	const (
		width, labels, longest, step = 640, 130, 440, 26
		grey, blue                   = "#768390", "#2f81f7"
	)
	var fastest float64
	for _, p := range panels {
		for _, b := range p.bars {
			fastest = max(fastest, b.rates.median())
		}
	}
	var body bytes.Buffer
	y := 0
	for _, p := range panels {
		y += step
		fmt.Fprintf(&body, "<text x='0' y='%d' font-weight='600'>%s, operations a second</text>\n", y-6, p.title)
		for _, b := range p.bars {
			length, colour := max(int(b.rates.median()/fastest*longest), 1), grey
			if b.name == ourBar {
				colour = blue
			}
			fmt.Fprintf(&body, "<g fill='%s'><text x='%d' y='%d' text-anchor='end'>%s</text>",
				colour, labels-8, y+18, b.name)
			fmt.Fprintf(&body, "<rect x='%d' y='%d' width='%d' height='18' rx='2'/>", labels, y+4, length)
			fmt.Fprintf(&body, "<text x='%d' y='%d'>%s</text></g>\n", labels+length+8, y+18, count(b.rates.median()))
			y += step
		}
		y += step / 2
	}
	return fmt.Appendf(nil,
		"<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %[1]d %[2]d' role='img' "+
			"font-family='system-ui, sans-serif' font-size='14' fill='%s'>\n<title>Catch-up rates</title>\n%s</svg>\n",
		width, y, grey, &body)
}
