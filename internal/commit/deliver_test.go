package commit

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/internal/chain"
	"github.com/tidemark/tidemark/internal/classify"
	"github.com/tidemark/tidemark/quarantine"
)

func itemsAt(tokens ...int64) (items []*classify.Item) {
	for _, token := range tokens {
		item := new(classify.Item)
		item.PagingToken, item.TransactionHash = token, fmt.Sprint("hash ", token)
		items = append(items, item)
	}
	return items
}

func TestEachPartOfADeliveryMovesTheCursorOnlyOverItsOwnItems(t *testing.T) {
	in := func(ledger uint32, n int64) int64 { return chain.FirstToken(ledger) + n }
	whole := Delivery{
		Items: itemsAt(in(7, 1), in(7, 2), in(8, 1), in(9, 1)),
		After: in(7, 0), To: chain.Bookmark{Token: in(9, 5), Ledger: 9, LedgerHash: "nine"},
	}
	for n := 1; n < len(whole.Items); n++ {
		first, rest := whole.split(n)
		last := whole.Items[n-1]
		want := chain.Bookmark{
			Token: last.PagingToken, Ledger: chain.LedgerOf(last.PagingToken) - 1, // its own may hold more
			Anchor: chain.Anchor{Token: last.PagingToken, TransactionHash: last.TransactionHash},
		}
		if first.After != whole.After || first.To != want || rest.After != want.Token || rest.To != whole.To {
			t.Errorf("split at %d: %d to %+v, then %d to %+v", n, first.After, first.To, rest.After, rest.To)
		}
		if len(first.Items) != n || !slices.Equal(slices.Concat(first.Items, rest.Items), whole.Items) {
			t.Errorf("split at %d: the parts do not add up", n)
		}
	}
	if first, rest := whole.split(len(whole.Items)); first.To != whole.To || len(rest.Items) > 0 {
		t.Errorf("a delivery that fits ends at %+v and leaves %d items", first.To, len(rest.Items))
	}

	whole.Items[0].Cause.Reason = quarantine.Undecodable
	if first, _ := whole.split(1); first.To.Anchor != (chain.Anchor{Token: in(7, 1)}) {
		t.Errorf("an unreadable operation gave the anchor %+v", first.To.Anchor)
	}
}

func TestPartsOfAPushMoveNoCursor(t *testing.T) {
	first, rest := Delivery{Items: itemsAt(5, 3, 9)}.split(2)
	if first.To != (chain.Bookmark{}) || rest.After != 0 || len(rest.Items) != 1 {
		t.Errorf("the first ends at %+v, and %d items follow %d", first.To, len(rest.Items), rest.After)
	}
}

func TestTheBatchLimitShrinksOnTimeoutsAndGrowsBack(t *testing.T) {
	const timeout, quick = time.Minute, time.Second
	var limit batchLimit
	expect := func(when string, want int) {
		t.Helper()
		if got := limit.take(1000); got != want {
			t.Fatalf("%s it takes %d of 1000, want %d", when, got, want)
		}
	}
	expect("at first", 1000)
	limit.shrinkIfTimedOut(1000, nil)
	limit.shrinkIfTimedOut(1000, errors.New("connection reset"))
	limit.shrinkIfTimedOut(1000, &pgconn.PgError{Code: "23505"})
	expect("after other errors", 1000)
	limit.shrinkIfTimedOut(1000, &projectionError{"projection p", errTimeout})
	expect("after a projection's timeout", 250)
	limit.shrinkIfTimedOut(250, &pgconn.PgError{Code: "57014"})
	expect("after a statement's timeout", 62)
	limit.growIfQuick(61, quick, timeout)
	limit.growIfQuick(62, timeout/2, timeout)
	expect("after a short batch and a slow one", 62)
	limit.growIfQuick(62, quick, timeout)
	expect("after a full, quick batch", 124)
	limit.shrinkIfTimedOut(2, errTimeout)
	expect("at the least", 1)
}
