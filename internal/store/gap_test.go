package store_test

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"github.com/tidemark/tidemark/internal/chain"
	"github.com/tidemark/tidemark/internal/postgres"
	"github.com/tidemark/tidemark/internal/store"
	"github.com/tidemark/tidemark/internal/test/pgtest"
	"github.com/tidemark/tidemark/migrations"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestASkipRecordsOnlyWhatWasNotRead(t *testing.T) {
	db := postgres.OnPool(pgtest.Pool(t), "Books")
	_, err := migrations.Apply(t.Context(), db.Pgx, db.Schema())
	require.NoError(t, err)
	// The stream's last operation is in ledger 5, and it has read the empty ledgers 6 and 7.
	for resume, want := range map[int64]string{
		7:  "ledger 7, anchored, gaps []",
		8:  "ledger 7, unanchored, gaps []",
		10: "ledger 9, unanchored, gaps [8 10]",
	} {
		stream := fmt.Sprint("s", resume)
		require.NoError(t, store.CreateStream(t.Context(), db.DB, stream, "horizon"))
		require.NoError(t, db.Transact(t.Context(), func(tx postgres.Tx) error {
			b, err := store.Lock(t.Context(), tx, stream, nil, pgtype.TID{})
			require.NoError(t, err)
			b.Cursor.Advance(chain.Bookmark{Token: 5<<32 + 4097, Anchor: chain.Anchor{Token: 5<<32 + 4097}, Ledger: 7})
			_, err = b.Skip(t.Context(), chain.After(resume<<32), "")
			require.NoError(t, err)
			gaps, err := store.Gaps(t.Context(), tx.DB, stream)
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
