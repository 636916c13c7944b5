package console_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

var shots = flag.String("shots", "", "keep a picture of every page in this `directory`")

// tabTo presses Tab until the control with this label has the focus, which must show at each stop.
func (b *browser) tabTo(label string) {
	b.Helper()
	for range 40 {
		b.keys(kb.Tab)
		focus := eval[struct{ Label, Outline string }](b, `(e => ({
			Label: e === document.body ? "" : e.ariaLabel ?? e.labels?.[0]?.textContent ?? e.textContent,
			Outline: getComputedStyle(e).outlineStyle,
		}))(document.activeElement)`)
		if focus.Label != "" && focus.Outline == "none" {
			b.Errorf("the focus on %q does not show", focus.Label)
		}
		if strings.HasPrefix(focus.Label, label) {
			return
		}
	}
	b.Fatalf("Tab never reaches %q", label)
}

func TestKeyboardIsEnough(t *testing.T) {
	d := newDesk(t)
	id := d.quarantine("bonds", 2)[1]
	d.load(chromedp.Navigate(d.url))
	d.see("h1", "Sign in")
	d.keys(adminToken + kb.Enter)
	d.see(".stream", "pushed")

	d.tabTo("2") // the link to the stream's quarantine, which keeps the focus while its number changes
	d.quarantine("other", 1)
	d.until("document.activeElement.textContent === '3'")
	d.keys(kb.Enter)
	d.seeRows(3)

	d.tabTo("Select entry " + id)
	d.keys(" ")
	d.tabTo("Discard selected")
	d.keys(kb.Enter)
	d.see("dialog", "Discard 1 entry")
	d.keys(kb.Escape)
	d.until("!document.querySelector('dialog') && document.activeElement.textContent === 'Discard selected'")
	d.keys(kb.Enter + "by keyboard" + kb.Enter)
	d.see("dialog", "Done")
	d.keys(kb.Enter)
	d.seeRows(2)
	d.bed.WantRows("select id from tidemark.event_quarantine where state = 'discarded'", id)

	d.tabTo("Audit log")
	d.keys(kb.Enter)
	d.see("tr", "by keyboard")
	d.tabTo("Skip to content")
	d.keys(kb.Enter)
	d.until("document.activeElement.matches('h1')")
}

func TestThemeFollowsTheSystemUntilSwitched(t *testing.T) {
	d := newDesk(t)
	const red = `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]`
	d.open("streams")
	d.until(red + " > 200")
	d.prefer("dark")
	d.until(red + " < 50")

	d.press("Switch theme")
	d.load(chromedp.Reload())
	d.until(red + " > 200")
	d.press("Switch theme")
	d.until(red + " < 50")
	d.prefer("light")
	d.until(red + " > 200")
}

func TestEveryPageFitsWideAndNarrow(t *testing.T) {
	d := newDesk(t)
	d.troubled()
	paid := d.bed.Chain.Operations()[0]
	d.conflict(paid.ID)
	id := d.quarantine(strings.Repeat("C", 56), 2)[0]
	d.push(event("bonds", 1, 1, `{"amount": 9007199254740992, "note": "refund"}`))
	d.push(event("bonds", 1, 1, `{"amount": 9007199254740993, "note": "<b>\u202erefund", "tier": "gold"}`))
	d.open("audit")

	for _, page := range []struct{ name, address, shows string }{
		{"streams", "streams", "Rebuild due"},
		{"find-empty", "find", "Follow one payment"},
		{"find", fmt.Sprint("find?q=", paid.ID), "transaction_hash"},
		{"rejections", "rejections", "Delivered payload"},
		{"quarantine-error", "quarantine?olderThan=soon", "could not be loaded"},
		{"quarantine", "quarantine", "Select page"},
		{"audit", "audit", "gap.accept"},
		{"entry", "quarantine/" + id, "schemaVersion"},
	} {
		d.visit(page.address)
		d.see("main", page.shows)
		d.look(page.name)
	}
	d.press("Replay entry")
	d.press("Dry run")
	d.see("dialog", "nothing was changed")
	d.look("replay")
	d.press("Cancel")
	d.press("Sign out")
	d.see("h1", "Sign in")
	d.look("login")
}

// look fails the test if the page scrolls sideways at a desk's or a phone's width.
func (b *browser) look(name string) {
	b.Helper()
	for _, view := range []struct {
		name, scheme string
		width        int64
	}{{"narrow", "light", 375}, {"dark", "dark", 1280}, {"light", "light", 1280}} {
		b.prefer(view.scheme)
		b.do(chromedp.EmulateViewport(view.width, 800))
		if eval[bool](b, "[...document.querySelectorAll('html, dialog, .card')].some(e => e.scrollWidth > e.clientWidth)") {
			b.Errorf("%s overflows at %d pixels", name, view.width)
		}
		if *shots != "" {
			if err := os.WriteFile(filepath.Join(*shots, name+"-"+view.name+".png"), run(b, chromedp.FullScreenshot(100)), 0o644); err != nil {
				b.Fatal(err)
			}
		}
	}
}
