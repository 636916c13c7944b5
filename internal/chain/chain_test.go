package chain

import (
	"testing"
	"time"
)

// token is the second operation of the third transaction in ledger 7.
const token = 7<<32 | 3<<12 | 2

func TestTokenArithmetic(t *testing.T) {
	for name, tc := range map[string]struct{ got, want int64 }{
		"FirstToken":                    {FirstToken(7), 7 << 32},
		"LastToken":                     {LastToken(7), 8<<32 - 1},
		"LedgerOf":                      {int64(LedgerOf(token)), 7},
		"LedgerOf the last token":       {int64(LedgerOf(LastToken(7))), 7},
		"LedgerOf Forever":              {int64(LedgerOf(Forever)), 1<<31 - 1},
		"TransactionOf":                 {TransactionOf(token), token - 2},
		"EndOfTransaction":              {EndOfTransaction(token), 7<<32 | 4<<12 - 1},
		"OperationIndex":                {int64(OperationIndex(token)), 1},
		"OperationIndex of a non-token": {int64(OperationIndex(FirstToken(7))), -1},
		"ReadThrough within a ledger":   {After(token).ReadThrough(), token},
		"ReadThrough empty ledgers":     {Bookmark{Token: token, Ledger: 9}.ReadThrough(), 10 << 32},
	} {
		if tc.got != tc.want {
			t.Errorf("%s: got %d, want %d", name, tc.got, tc.want)
		}
	}
}

func TestALedgerIsReadOnlyWithItsLastToken(t *testing.T) {
	for after, want := range map[int64]uint32{-1: 0, 0: 0, FirstToken(7): 6, token: 6, LastToken(7): 7} {
		if got := After(after); got != (Bookmark{Token: after, Ledger: want}) {
			t.Errorf("After(%d) is %+v; want ledger %d", after, got, want)
		}
	}
}

func TestABookmarkNeverGoesBack(t *testing.T) {
	from := Bookmark{Token: token, Anchor: Anchor{Token: token - 1}, Ledger: 6, LedgerHash: "six"}
	for name, tc := range map[string]struct{ to, want Bookmark }{
		"behind": {
			Bookmark{Token: 1, Anchor: Anchor{Token: 1}, Ledger: 5, LedgerHash: "five"}, from,
		},
		"the same ledger without its hash": {After(token), from},
		"an anchor from behind the token":  {Bookmark{Token: token - 1, Anchor: Anchor{Token: token}}, from},
		"an operation": {
			Bookmark{Token: token + 1, Anchor: Anchor{Token: token + 1}},
			Bookmark{Token: token + 1, Anchor: Anchor{Token: token + 1}, Ledger: 6, LedgerHash: "six"},
		},
		"empty ledgers": {
			Bookmark{Ledger: 9, LedgerHash: "nine"},
			Bookmark{Token: token, Anchor: from.Anchor, Ledger: 9, LedgerHash: "nine"},
		},
	} {
		got := from
		got.Advance(tc.to)
		if got != tc.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}

func TestAnchorsAreComparedByWhatBothKnow(t *testing.T) {
	closed := time.Unix(1000, 0)
	anchor := Anchor{token, "a", closed}
	for other, want := range map[Anchor]bool{
		{token, "a", closed.UTC()}:            true,
		{Token: token}:                        true,
		{Token: token + 1}:                    false,
		{token, "b", closed}:                  false,
		{token, "a", closed.Add(time.Second)}: false,
	} {
		if anchor.Equal(other) != want || other.Equal(anchor) != want {
			t.Errorf("%+v: want %t", other, want)
		}
	}
}
