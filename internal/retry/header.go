package retry

import (
	"net/http"
	"strconv"
	"time"
)

// WaitIn returns how long a header such as Retry-After or X-RateLimit-Reset says to
// wait, or zero if it is absent, unreadable or past. Horizon gives seconds. Gateways
// also give an HTTP date, or a Unix time in seconds or milliseconds.
func WaitIn(header http.Header, name string) time.Duration {
	const (
		leastUnixSeconds = 1e9 // in 2001, and a wait of 31 years
		leastUnixMillis  = 1e12
		largest          = 1e15
	)
	until, err := http.ParseTime(header.Get(name))
	if err != nil {
		switch n, _ := strconv.ParseFloat(header.Get(name), 64); {
		case n > 0 && n < leastUnixSeconds:
			return time.Duration(n * float64(time.Second))
		case n >= leastUnixSeconds && n < leastUnixMillis:
			until = time.UnixMilli(int64(n * 1000))
		case n >= leastUnixMillis && n < largest:
			until = time.UnixMilli(int64(n))
		default:
			return 0
		}
	}
	// The time is by the host's clock. Date gives that in whole seconds, so ours is
	// the better one wherever the two agree.
	now := time.Now()
	if date, err := http.ParseTime(header.Get("Date")); err == nil && now.Sub(date).Abs() > 2*time.Second {
		now = date
	}
	return max(until.Sub(now), 0)
}
