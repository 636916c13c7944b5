package ledger_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tidemark/tidemark/ledger"
)

func TestCopiedValuesAreThoseThatPostgresParses(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	digits := func(n int) string {
		text := make([]byte, n)
		for i := range text {
			text[i] = "0000123456789"[random.IntN(13)]
		}
		return string(text)
	}
	must(t, migrated(t).Transact(t.Context(), func(tx ledger.Tx) error {
		_, err := tx.Exec(t.Context(), `create table copied (n numeric, n_text text, at timestamptz, at_text text)`)
		must(t, err)
		must(t, ledger.Copy(t.Context(), tx, "copied", make([]int, 3000), func(rows *ledger.Rows, _ int) {
			number, at := digits(1+random.IntN(34)), time.Unix(random.Int64N(1<<33), 0)
			if decimals := random.IntN(9); decimals > 0 {
				number += "." + digits(decimals)
			}
			rows.Row(4).Numeric(number).Text(number).Time(at).Text(at.Format(time.RFC3339))
		}))
		var agreeing int
		err = tx.QueryRow(t.Context(), `select count(*) from copied where n::text = n_text::numeric::text and at = at_text::timestamptz`).Scan(&agreeing)
		if agreeing != 3000 {
			t.Errorf("%d of 3000 rows agree", agreeing)
		}
		return err
	}))
}
