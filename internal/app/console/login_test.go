package console_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestLoginTakesOnlyAnAdminToken(t *testing.T) {
	d := newDesk(t)
	d.load(chromedp.Navigate(d.url + "/console/#/audit"))
	d.see("h1", "Sign in")
	d.keys("not the token ☃" + kb.Enter)
	d.see("[role=alert]", "does not know this token")
	d.keys(ingestToken + kb.Enter)
	d.see("[role=alert]", "lacks the admin role")
	d.until("sessionStorage.length === 0")

	d.keys(adminToken + kb.Enter)
	d.see("h1", "Audit log")
	d.load(chromedp.Reload())
	d.see("h1", "Audit log")
	d.until("document.cookie === '' && localStorage.length === 0 && Object.values(sessionStorage).includes(%q)", adminToken)

	d.press("Sign out")
	d.see("h1", "Sign in")
	d.until("sessionStorage.length === 0")
}

func TestLinkSignsInAndLeavesNoTrace(t *testing.T) {
	d := newDesk(t)
	d.load(chromedp.Navigate(d.url + "/console/#token=wrong"))
	d.see("[role=alert]", "does not know this token")
	d.do(chromedp.Evaluate[chromedp.Void]("location.hash = 'token=" + adminToken + "'")) // as when pasted into the same tab
	d.see("h1", "Streams")

	if address := run(d.browser, chromedp.Location()); address != d.url+"/console/" {
		t.Errorf("the address is %s", address)
	}
	for _, entry := range run(d.browser, chromedp.NavigationEntries()).Entries {
		if strings.Contains(entry.URL+entry.Title, "token") {
			t.Errorf("the history holds %s, titled %q", entry.URL, entry.Title)
		}
	}
}

func TestRevokedTokenEndsTheSession(t *testing.T) {
	d := newDesk(t)
	d.open("streams")
	eval[string](d.browser, "sessionStorage[sessionStorage.key(0)] = 'one that the daemon has dropped'")
	d.see(".login", "no longer accepts your token")
	d.until("sessionStorage.length === 0")
}
