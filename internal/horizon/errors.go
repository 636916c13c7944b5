package horizon

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/ledger"
)

// statusError is an answer other than 200. It never quotes the body, in which a
// proxy may echo the key.
type statusError struct {
	status     int
	retryAfter time.Duration
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("%d %s", e.status, http.StatusText(e.status))
	switch {
	case e.keyRefused():
		return text + ": the key was refused; check the endpoint's URL and headers"
	case e.status/100 == 3:
		return text + ": redirects are not followed; configure the final address"
	}
	return text
}

func (e *statusError) keyRefused() bool {
	return e.status == http.StatusUnauthorized || e.status == http.StatusForbidden
}

func statusOf(err error) int {
	if answer, ok := errors.AsType[*statusError](err); ok {
		return answer.status
	}
	return 0
}

func retryAfter(response *http.Response) time.Duration {
	return min(retry.WaitIn(response.Header, "Retry-After"), 2*time.Minute)
}

var errLagging = errors.New("the host lags behind")

// Break is evidence that a host cannot continue a stream. When every endpoint
// keeps giving one, the stream halts.
type Break struct {
	// Resume is the first ledger after missing history, from which the host
	// could go on. It is zero for another chain or network.
	Resume uint32

	text string
}

func (b *Break) Error() string { return b.text }

func missingLedgers(first, last uint32) *Break {
	return &Break{Resume: last + 1, text: fmt.Sprintf(
		"history has a gap: ledgers %d to %d are missing (pruned, or never ingested); add an endpoint that has them, "+
			"or skip them with `--start-cursor ledger:%d --accept-gap --reason …` and backfill them later", first, last, last+1)}
}

func anotherChain(format string, args ...any) *Break {
	return &Break{text: "the chain is not the one that this stream has read: " + fmt.Sprintf(format, args...) +
		"; if the network was reset, run `tidemark stream reset --reason …`, else correct the endpoint"}
}

func anchorContradicted(anchor ledger.Anchor) *Break {
	return anotherChain("operation %d in ledger %d is not the one that was read before", anchor.Token, LedgerOf(anchor.Token))
}

func anotherNetwork(served, bound string) *Break {
	return &Break{text: fmt.Sprintf("the host serves another network: its passphrase is %.100q and the stream's is %q; correct the endpoint", served, bound)}
}
