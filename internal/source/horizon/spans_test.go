package horizon

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/tidemark/tidemark/internal/chain"
)

func TestLedgersAreCutIntoSpans(t *testing.T) {
	for name, tc := range map[string]struct {
		counts []int
		err    error // comes with the ledgers
		most   int   // how many spans start accepts
		want   []string
	}{
		"no ledgers": {nil, nil, 9, nil},
		"by operations": {[]int{spanOperations - 1, 1, 5, 0}, nil, 9,
			[]string{"10-11 from the bookmark", "12-13"}},
		"by ledgers, with the bookmark kept for the first operations": {append(make([]int, spanLedgers), 1), nil, 9,
			[]string{"10-8009", "8010-8010 from the bookmark"}},
		"up to an error": {[]int{1, 1}, errors.New("a gap"), 9, []string{"10-11 from the bookmark"}},
		"until start refuses": {[]int{spanOperations, spanOperations, 1}, nil, 1,
			[]string{"10-10 from the bookmark"}},
	} {
		t.Run(name, func(t *testing.T) {
			pages := func(yield func([]ledgerInfo, error) bool) { yield(spanOf(tc.counts...).ledgers, tc.err) }
			var got []string
			err := cutSpans(pages, new(chain.Bookmark), func(s *span) bool {
				text := fmt.Sprintf("%d-%d", s.ledgers[0].Sequence, s.last().Sequence)
				if s.from != nil {
					text += " from the bookmark"
				}
				got = append(got, text)
				return len(got) < tc.most
			})
			if !slices.Equal(got, tc.want) || !errors.Is(err, tc.err) {
				t.Errorf("got %q, %v; want %q, %v", got, err, tc.want, tc.err)
			}
		})
	}
}
