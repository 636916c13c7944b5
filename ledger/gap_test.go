package ledger_test

import (
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/ledger"
)

func TestASkipRecordsOnlyWhatWasNotRead(t *testing.T) {
	db := migrated(t)
	// The stream's last operation is in ledger 5, and it has read the empty ledgers 6 and 7.
	for resume, want := range map[int64]string{7: "ledger 7, anchored, gaps []", 8: "ledger 7, unanchored, gaps []", 10: "ledger 9, unanchored, gaps [8 10]"} {
		stream := fmt.Sprint("s", resume)
		must(t, ledger.CreateStream(t.Context(), db.DB, stream, ledger.HorizonStream))
		must(t, db.Transact(t.Context(), func(tx ledger.Tx) error {
			b, err := ledger.Open(t.Context(), tx, stream, nil)
			must(t, err)
			b.Cursor.Advance(ledger.Position{Token: 5<<32 + 4097, Anchor: ledger.Anchor{Token: 5<<32 + 4097}, Ledger: 7})
			must(t, b.Skip(t.Context(), ledger.After(resume<<32), ledger.Intent{}))
			gaps, err := ledger.Gaps(t.Context(), tx.DB, stream)
			var bounds []int64
			for _, gap := range gaps {
				bounds = append(bounds, gap.After>>32, gap.Through>>32)
			}
			anchored := map[bool]string{true: "anchored", false: "unanchored"}[b.Cursor.Anchor.Token != 0]
			if got := fmt.Sprintf("ledger %d, %s, gaps %v", b.Cursor.Ledger, anchored, bounds); got != want {
				t.Errorf("resuming at %d: got %s, want %s", resume, got, want)
			}
			return err
		}))
	}
}
