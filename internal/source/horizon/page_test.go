package horizon

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/internal/chain"
	"github.com/tidemark/tidemark/internal/source"
)

// op returns the token of a ledger's nth operation, from 1.
func op(ledger uint32, n int) int64 { return chain.FirstToken(ledger) + 4096 + int64(n) }

// pageOf returns records as a host would serve them. The token 0 makes a record without one.
func pageOf(t *testing.T, tokens ...int64) (page []record) {
	t.Helper()
	for _, token := range tokens {
		text := fmt.Sprintf(`{"id":"%d","paging_token":"%[1]d","type":"payment","transaction_hash":"ours",
			"created_at":"2026-01-01T00:00:00Z"}`, token)
		r, err := readRecord(new(canonical.Parser), jsontext.NewDecoder(strings.NewReader(text)))
		if err != nil {
			t.Fatal(err)
		}
		page = append(page, r)
	}
	return page
}

func tokensOf(page []record) (tokens []int64) {
	for _, r := range page {
		tokens = append(tokens, r.token)
	}
	return tokens
}

// spanOf returns a span from ledger 10 on, whose ledgers hold so many operations each.
func spanOf(counts ...int) *span {
	s := new(span)
	for i, count := range counts {
		s.ledgers = append(s.ledgers, ledgerInfo{Sequence: uint32(10 + i), Operations: &count})
		s.operations += count
	}
	return s
}

// verdict names the kind of an error.
func verdict(err error) string {
	broken, isBreak := errors.AsType[*source.Break](err)
	switch {
	case err == nil:
		return ""
	case errors.Is(err, source.ErrLagging):
		return "lagging"
	case isBreak && broken.Resume != 0:
		return fmt.Sprint("gap until ", broken.Resume)
	case isBreak:
		return "another chain"
	}
	return "fault"
}

func TestWhatAPageProves(t *testing.T) {
	type step struct {
		served, accepted []int64
		done             bool
		verdict          string
	}
	type tokens = []int64
	anchor, a, b, c, beyond := op(9, 1), op(10, 1), op(10, 2), op(12, 1), op(13, 1)
	for name, tc := range map[string]struct {
		anchorHash string // empty for no anchor
		steps      []step
		next       int64
	}{
		"a full answer runs into the next span": {"ours", []step{
			{served: tokens{anchor, a, b, c, beyond}, accepted: tokens{a, b, c}, done: true},
		}, beyond},
		"a short page with all that was counted ends the span": {"", []step{
			{served: tokens{a, b, c}, accepted: tokens{a, b, c}, done: true},
		}, 0},
		"a capped page does not end the span": {"ours", []step{
			{served: tokens{anchor, a}, accepted: tokens{a}},
			{served: tokens{a, b}, accepted: tokens{b}},
			{served: tokens{b, c}, accepted: tokens{c}, done: true},
		}, 0},
		"a count that was too high needs a page that adds nothing": {"", []step{
			{served: tokens{a, c}, accepted: tokens{a, c}},
			{served: tokens{c}, done: true},
		}, 0},
		"a host that has not reached the anchor lags": {"ours", []step{
			{verdict: "lagging"},
			{served: tokens{anchor, a, b, c}, accepted: tokens{a, b, c}, done: true},
		}, 0},
		"a host that has not reached a ledger lags": {"ours", []step{
			{served: tokens{anchor, a, b}, accepted: tokens{a, b}},
			{served: tokens{b}, verdict: "lagging"},
		}, 0},
		"an anchor whose ledger is missing is a gap": {"ours", []step{
			{served: tokens{a, b, c}, verdict: "gap until 10"},
		}, 0},
		"an anchor that its ledger lacks is another chain": {"ours", []step{
			{served: tokens{op(9, 2), a}, verdict: "another chain"},
		}, 0},
		"an anchor in another transaction is another chain": {"theirs", []step{
			{served: tokens{anchor, a, b, c}, verdict: "another chain"},
		}, 0},
		"a first ledger without its operations is a gap": {"ours", []step{
			{served: tokens{anchor, c}, verdict: "gap until 12"},
		}, 0},
		"what lies before a gap is accepted first": {"", []step{
			{served: tokens{a, b, beyond}, accepted: tokens{a, b}},
			{served: tokens{b, beyond}, verdict: "gap until 13"},
		}, 0},
		"a record without a token stands for one ledger": {"ours", []step{
			{served: tokens{0, anchor, a, b, beyond}, accepted: tokens{0, a, b}, done: true},
		}, beyond},
		"a record without a token does not stand for two": {"ours", []step{
			{served: tokens{0, anchor, beyond}, verdict: "gap until 13"},
		}, 0},
		"a full page that adds nothing is a fault": {"", []step{
			{served: tokens{0, 0, 0, 0, 0}, verdict: "fault"},
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := spanOf(2, 0, 1)
			if tc.anchorHash != "" {
				s.from = &chain.Bookmark{Anchor: pageOf(t, anchor)[0].anchor()}
				s.from.Anchor.TransactionHash = tc.anchorHash
			}
			progress := newSpanProgress(s)
			for i, want := range tc.steps {
				page, err := progress.accept(pageOf(t, want.served...))
				got := tokensOf(page)
				if !slices.Equal(got, want.accepted) || progress.done != want.done || verdict(err) != want.verdict {
					t.Fatalf("page %d: accepted %v, done %t, error %v; want %+v", i, got, progress.done, err, want)
				}
			}
			if s.next.Token != tc.next {
				t.Errorf("the next span must begin with %d; want %d", s.next.Token, tc.next)
			}
		})
	}
}

// A host that stops exactly at the span's last operation may have more, so the span must ask for what follows.
func TestASpanThatEndsWithAFullPageAsksForTheNextOperation(t *testing.T) {
	var tokens []int64
	for n := range pageLimit {
		tokens = append(tokens, op(10, n+1))
	}
	last, progress := tokens[pageLimit-1], newSpanProgress(spanOf(pageLimit))
	if _, err := progress.accept(pageOf(t, tokens...)); err != nil || progress.done {
		t.Fatalf("done %t, error %v", progress.done, err)
	}
	if after, limit := progress.nextQuery(); after != last-1 || limit != 2 {
		t.Fatalf("it asks for %d after %d", limit, after)
	}
	if _, err := progress.accept(pageOf(t, last, op(11, 1))); err != nil || progress.next.Token != op(11, 1) {
		t.Fatalf("next %d, error %v", progress.next.Token, err)
	}
}

// However pages are capped, and however far each answering host lags, a span yields each operation once and in order.
// If the hosts have lost a ledger, it yields all before that one and reports the gap.
func TestASpanYieldsEveryOperationOnceOrReportsAGap(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		counts := make([]int, 1+random.IntN(8))
		lost := random.IntN(3 * len(counts)) // mostly none
		var history, want []int64
		wantGap := false
		for i := range counts {
			counts[i] = random.IntN(2) * random.IntN(6)
			wantGap = wantGap || i == lost && counts[i] > 0
			for n := 1; n <= counts[i] && i != lost; n++ {
				history = append(history, op(uint32(10+i), n))
			}
			if !wantGap {
				want = slices.Clone(history)
			}
		}
		beyond := uint32(10 + len(counts))
		history = append(history, op(beyond, 1))

		progress := newSpanProgress(spanOf(counts...))
		var got []int64
		var err error
		for pages := 0; !progress.done && source.ResumeAfter(err) == 0; pages++ {
			if pages == 1000 || err != nil && verdict(err) != "lagging" {
				t.Fatalf("seed %d: after %d pages: %v", seed, pages, err)
			}
			after, limit := progress.nextQuery()
			newest := min(beyond, 9+random.Uint32N(2*uint32(len(counts))+2))
			served := slices.DeleteFunc(slices.Clone(history), func(token int64) bool {
				return token <= after || chain.LedgerOf(token) > newest
			})
			var page []record
			page, err = progress.accept(pageOf(t, served[:min(len(served), limit, 2+random.IntN(8))]...))
			got = append(got, tokensOf(page)...)
		}
		if !slices.Equal(got, want) || progress.done == wantGap {
			t.Fatalf("seed %d: got %v, done %t, error %v; want %v, gap %t",
				seed, got, progress.done, err, want, wantGap)
		}
	}
}
