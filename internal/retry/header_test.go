package retry

import (
	"net/http"
	"testing"
)

func FuzzWait(f *testing.F) {
	for _, seed := range []string{"3", "1798900000", "1798900000000", "NaN", "-1", "Thu, 01 Jan 2026 00:00:07 GMT"} {
		f.Add(seed, "Thu, 01 Jan 2026 00:00:00 GMT")
	}
	f.Fuzz(func(t *testing.T, value, date string) {
		if got := WaitIn(http.Header{"Retry-After": {value}, "Date": {date}}, "Retry-After"); got < 0 {
			t.Errorf("%q at %q gave %s", value, date, got)
		}
	})
}
