package console_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"go.uber.org/goleak"

	"github.com/tidemark/tidemark/internal/test/pgtest"
)

// The tests share one Chromium, which is slow to start. After a failure it ends with the process.
var stopChromium = func() {}

func TestMain(m *testing.M) {
	pgtest.Main(m, func() error {
		stopChromium()
		return goleak.Find()
	})
}

var errNoChromium = errors.New("the console's tests need Chromium on the PATH; on Debian, `apt-get install chromium`")

var startChromium = sync.OnceValues(func() (context.Context, error) {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		var allocator context.Context
		allocator, stopChromium = chromedp.NewExecAllocator(context.Background(),
			append(chromedp.DefaultExecAllocatorOptions[:],
				chromedp.ExecPath(path),
				chromedp.DisableGPU,
				chromedp.Flag("disable-background-networking", true),
				chromedp.Flag("disable-component-update", true),
				chromedp.Flag("no-proxy-server", true),
				chromedp.Flag("host-resolver-rules", "MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
			)...)
		chromium, _ := chromedp.NewContext(allocator) // it ends with the allocator
		return chromium, chromedp.Do(chromium)
	}
	return nil, errNoChromium
})

// sharedChromium skips the test on a machine that has none, except in CI.
func sharedChromium(t *testing.T) context.Context {
	chromium, err := startChromium()
	if errors.Is(err, errNoChromium) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	return chromium
}
