//go:build deploy

package deploy_test

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/testbed"
)

func TestAMemoIsExactBehindAPgBouncerWhoseSessionsAreLatin1(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	database := pgx.Identifier{b.Pool.Config().ConnConfig.Database}.Sanitize()
	b.Exec(`alter database ` + database + ` set client_encoding = 'LATIN1'`)
	b.DatabaseURL = b.PgBouncer() + "&keepalives=1&gssencmode=disable"
	b.Chain.Close(simulator.Tx{
		Memo: simulator.TextMemo("Á😀"),
		Ops:  []simulator.Op{simulator.Payment(simulator.Account("bob"), simulator.Native, "1")},
	})
	b.Command(0, "run", "--horizon-url", b.HorizonURL, "--start-cursor", "oldest", "--end-cursor", "now")
	b.WantRows(`select encode(convert_to(memo, 'UTF8'), 'hex') from tidemark.transfers`, "c381f09f9880")
}
