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
	s := newSession(t)
	id := s.quarantine("bonds", 2)[1]
	s.load(chromedp.Navigate(s.url))
	s.see("h1", "Sign in")
	s.keys(adminToken + kb.Enter)
	s.see(".stream", "pushed")

	s.tabTo("2") // the link to the stream's quarantine, which keeps the focus while its number changes
	s.quarantine("other", 1)
	s.until("document.activeElement.textContent === '3'")
	s.keys(kb.Enter)
	s.seeRows(3)

	s.tabTo("Select entry " + id)
	s.keys(" ")
	s.tabTo("Discard selected")
	s.keys(kb.Enter)
	s.see("dialog", "Discard 1 entry")
	s.keys(kb.Escape)
	s.until("!document.querySelector('dialog') && document.activeElement.textContent === 'Discard selected'")
	s.keys(kb.Enter + "by keyboard" + kb.Enter)
	s.see("dialog", "Done")
	s.keys(kb.Enter)
	s.seeRows(2)
	s.fixture.WantRows("select id from tidemark.event_quarantine where state = 'discarded'", id)

	s.tabTo("Audit log")
	s.keys(kb.Enter)
	s.see("tr", "by keyboard")
	s.tabTo("Skip to content")
	s.keys(kb.Enter)
	s.until("document.activeElement.matches('h1')")
}

func TestThemeFollowsTheSystemUntilSwitched(t *testing.T) {
	s := newSession(t)
	const red = `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]`
	s.open("streams")
	s.until(red + " > 200")
	s.prefer("dark")
	s.until(red + " < 50")

	s.press("Switch theme")
	s.load(chromedp.Reload())
	s.until(red + " > 200")
	s.press("Switch theme")
	s.until(red + " < 50")
	s.prefer("light")
	s.until(red + " > 200")
}

func TestEveryPageFitsWideAndNarrow(t *testing.T) {
	s := newSession(t)
	s.troubled()
	paid := s.fixture.Chain.Operations()[0]
	s.conflict(paid.ID)
	id := s.quarantine(strings.Repeat("C", 56), 2)[0]
	s.push(event("bonds", 1, 1, `{"amount": 9007199254740992, "note": "refund"}`))
	s.push(event("bonds", 1, 1, `{"amount": 9007199254740993, "note": "<b>\u202erefund", "tier": "gold"}`))
	s.open("audit")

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
		s.visit(page.address)
		s.see("main", page.shows)
		s.look(page.name)
	}
	s.press("Replay entry")
	s.press("Dry run")
	s.see("dialog", "nothing was changed")
	s.look("replay")
	s.press("Cancel")
	s.press("Sign out")
	s.see("h1", "Sign in")
	s.look("login")
}

// look fails the test if the page scrolls sideways at a desktop's or a phone's width.
func (b *browser) look(name string) {
	b.Helper()
	for _, view := range []struct {
		name, scheme string
		width        int64
	}{{"narrow", "light", 375}, {"dark", "dark", 1280}, {"light", "light", 1280}} {
		b.prefer(view.scheme)
		b.do(chromedp.EmulateViewport(view.width, 800))
		if eval[bool](b,
			"[...document.querySelectorAll('html, dialog, .card')].some(e => e.scrollWidth > e.clientWidth)") {
			b.Errorf("%s overflows at %d pixels", name, view.width)
		}
		if *shots != "" {
			if err := os.WriteFile(filepath.Join(*shots, name+"-"+view.name+".png"),
				run(b, chromedp.FullScreenshot(100)), 0o644); err != nil {
				b.Fatal(err)
			}
		}
	}
}
