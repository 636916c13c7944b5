package console_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// patience is long enough for a loaded machine under the race detector.
const patience = time.Minute

// Chromium drops requests, even on loopback, when an interface comes or goes, as
// one does each time another package's test starts a container.
const networkChanged = "net::ERR_NETWORK_CHANGED"

// browser is a tab with storage of its own. Its methods fail the test.
type browser struct {
	*testing.T
	tab context.Context

	interrupted atomic.Bool // the loading of a page

	mu       sync.Mutex
	requests []string // the URLs that were asked for
	faults   []string // uncaught exceptions and breaches of the content security policy
}

func newBrowser(t *testing.T) *browser {
	tab, closeTab := chromedp.NewContext(sharedChromium(t), chromedp.WithNewBrowserContext())
	t.Cleanup(closeTab)

	b := &browser{T: t, tab: tab}
	if err := chromedp.Listen(tab, b.hear); err != nil {
		t.Fatalf("opening a tab: %v", err)
	}
	b.do(chromedp.EmulateViewport(1280, 800))
	b.prefer("light")
	return b
}

func (b *browser) hear(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, e.Request.URL)
	case *network.EventLoadingFailed:
		if e.ErrorText == networkChanged && e.Type != network.ResourceTypeFetch {
			b.interrupted.Store(true)
		}
	case *runtime.EventExceptionThrown:
		b.faults = append(b.faults, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
	case *log.EventEntryAdded:
		if e.Entry.Source == "security" {
			b.faults = append(b.faults, e.Entry.Text)
		}
	}
}

// drain returns the requests and the faults since it was last called.
func (b *browser) drain() (requests, faults []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	requests, faults, b.requests, b.faults = b.requests, b.faults, nil, nil
	return requests, faults
}

// asked counts the requests whose URL holds part.
func (b *browser) asked(part string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(b.requests),
		func(url string) bool { return !strings.Contains(url, part) }))
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.tab, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.Fatal(err)
	}
	return result
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	run(b, chromedp.Steps(steps...))
}

// load navigates, and reloads for as long as a change of network gets in the way.
func (b *browser) load(navigation chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.tab, 2*patience)
	defer cancel()
	err := chromedp.Do(ctx, navigation)
	for b.interrupted.Swap(false) {
		err = chromedp.Do(ctx, chromedp.Reload())
	}
	if err != nil {
		b.Fatal(err)
	}
}

// eval returns the value of an expression, or of the promise that it gives.
func eval[T any](b *browser, format string, args ...any) T {
	b.Helper()
	return run(b, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
}

// until waits for an expression to be truthy.
func (b *browser) until(format string, args ...any) {
	b.Helper()
	condition := fmt.Sprintf(format, args...)
	holds := func() bool { return eval[bool](b, "Boolean(%s)", condition) }
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("waited in vain for %s; the page says:\n%s", condition, eval[string](b, "document.body.innerText"))
		}
	}
}

// see waits until an element that the selector matches shows all the texts.
func (b *browser) see(selector string, texts ...string) {
	b.Helper()
	condition := "true"
	for _, text := range texts {
		condition += fmt.Sprintf(" && e.innerText.includes(%q)", text)
	}
	b.until("[...document.querySelectorAll(%q)].some(e => %s)", selector, condition)
}

// seeRows waits until the page's table has n rows.
func (b *browser) seeRows(n int) {
	b.Helper()
	b.until("document.querySelectorAll('main tbody tr').length === %d && !document.querySelector('.skeleton, dialog')",
		n)
}

// press clicks, with the mouse, the link or button that has this label.
func (b *browser) press(label string) {
	b.Helper()
	control := fmt.Sprintf(`[...(document.querySelector("dialog") ?? document)
		.querySelectorAll("a, button, summary, label")]
		.find(e => e.textContent.startsWith(%q) && !e.disabled)`, label)
	b.until("%s", control)
	b.do(chromedp.Click(chromedp.JSPath(control)))
}

func (b *browser) keys(keys string) {
	b.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// prefer sets the system's colour scheme.
func (b *browser) prefer(scheme string) {
	b.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(b.tab, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.Fatal(err)
	}
}
