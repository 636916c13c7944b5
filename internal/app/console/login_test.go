package console_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestLoginTakesOnlyAnAdminToken(t *testing.T) {
	s := newSession(t)
	s.load(chromedp.Navigate(s.url + "/console/#/audit"))
	s.see("h1", "Sign in")
	s.keys("not the token ☃" + kb.Enter)
	s.see("[role=alert]", "does not know this token")
	s.keys(ingestToken + kb.Enter)
	s.see("[role=alert]", "lacks the admin role")
	s.until("sessionStorage.length === 0")

	s.keys(adminToken + kb.Enter)
	s.see("h1", "Audit log")
	s.load(chromedp.Reload())
	s.see("h1", "Audit log")
	s.until("document.cookie === '' && localStorage.length === 0 && Object.values(sessionStorage).includes(%q)",
		adminToken)

	s.press("Sign out")
	s.see("h1", "Sign in")
	s.until("sessionStorage.length === 0")
}

func TestLinkSignsInAndLeavesNoTrace(t *testing.T) {
	s := newSession(t)
	s.load(chromedp.Navigate(s.url + "/console/#token=wrong"))
	s.see("[role=alert]", "does not know this token")
	// As when the link is pasted into the same tab.
	s.do(chromedp.Evaluate[chromedp.Void]("location.hash = 'token=" + adminToken + "'"))
	s.see("h1", "Streams")

	if address := run(s.browser, chromedp.Location()); address != s.url+"/console/" {
		t.Errorf("the address is %s", address)
	}
	for _, entry := range run(s.browser, chromedp.NavigationEntries()).Entries {
		if strings.Contains(entry.URL+entry.Title, "token") {
			t.Errorf("the history holds %s, titled %q", entry.URL, entry.Title)
		}
	}
}

func TestRevokedTokenEndsTheSession(t *testing.T) {
	s := newSession(t)
	s.open("streams")
	eval[string](s.browser, "sessionStorage[sessionStorage.key(0)] = 'one that the daemon has dropped'")
	s.see(".login", "no longer accepts your token")
	s.until("sessionStorage.length === 0")
}
