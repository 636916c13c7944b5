package exchange_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

var (
	hot, cold = simulator.Account("hot wallet"), simulator.Account("cold wallet")
	usdc      = simulator.Asset("USDC", simulator.Account("issuer"))
	token     = simulator.Contract("usdc")
)

// deposits returns one transaction for each case: first those to credit, with the amounts 1 to 8,
// and then those to ignore.
func deposits() []simulator.Tx {
	tx := func(memo simulator.Memo, op simulator.Op) simulator.Tx {
		return simulator.Tx{Memo: memo, Ops: []simulator.Op{op}}
	}
	ann, none := simulator.TextMemo("ann"), simulator.Memo{}
	failed := tx(ann, simulator.Payment(hot, usdc, "100"))
	failed.Failed = true
	return []simulator.Tx{
		tx(ann, simulator.Payment(hot, usdc, "1")),
		tx(simulator.IDMemo(7), simulator.Payment(hot, usdc, "2")),
		tx(none, simulator.Payment(simulator.Muxed(hot, 7), usdc, "3")),
		tx(none, simulator.Payment(simulator.Muxed(hot, 0), usdc, "4")),
		tx(ann, simulator.Payment(simulator.Muxed(hot, 7), usdc, "5")),
		tx(simulator.TextMemo("nobody\x00"), simulator.Payment(hot, usdc, "6")),
		tx(ann, simulator.Merge(hot, "7.0000001")),
		tx(none, simulator.Invoke(token, "transfer").Moving(simulator.BalanceChange{
			Type: "transfer", From: simulator.Contract("vault"), To: simulator.Muxed(hot, 0), Asset: usdc, Amount: "8",
		})),

		tx(ann, simulator.Payment(hot, simulator.Asset("USDC", simulator.Account("forger")), "100")),
		tx(ann, simulator.Payment(hot, usdc, "100").From(hot)),
		tx(ann, simulator.Payment(hot, usdc, "100").From(cold)),
		tx(none, simulator.Invoke(token, "burn").Moving(simulator.BalanceChange{
			Type: "burn", From: hot, Asset: usdc, Amount: "100",
		})),
		tx(ann, simulator.Payment(hot, usdc, "0")),
		failed,
	}
}

func TestDepositsAreCreditedOnceThroughKillsAndAReplay(t *testing.T) {
	const rounds = 6
	b := testbed.New(t)
	schema, err := os.ReadFile("schema.sql")
	b.Must(err)
	b.Exec(string(schema))
	b.Exec(`insert into wallets values ($1), ($2)`, hot, cold)
	b.Exec(`insert into accepted_assets values ('native'), ($1)`, usdc)
	b.Exec(`insert into customers values (1, 'ann'), (2, '7'), (3, '0')`)
	tidemark := func(args ...string) []string {
		return append([]string{"HORIZON_URL=" + b.HorizonURL, "TIDEMARK_CONFIG=tidemark.yaml"}, args...)
	}
	b.Command(0, tidemark("watch", "add", hot, cold)...)

	random := rand.New(rand.NewPCG(1, 1))
	for range rounds {
		b.Chain.Grow(50)
		b.Chain.Close(deposits()...)
		p := b.Spawn(tidemark("run", "--start-cursor", "oldest", "--end-cursor", "now")...)
		time.Sleep(time.Duration(random.IntN(150)) * time.Millisecond)
		p.Kill()
	}
	for range 2 { // the second run re-reads everything
		b.Command(0, tidemark("run", "--start-cursor", "oldest", "--end-cursor", "now")...)
		var want []string
		for _, credit := range []string{
			"1|1.0000000", "2|2.0000000", "2|3.0000000", "3|4.0000000",
			"2|5.0000000", "|6.0000000", "1|7.0000001", "3|8.0000000",
		} {
			want = append(want, fmt.Sprint(credit, "|", rounds))
		}
		b.WantRows(`select customer, amount, count(*) from credits group by 1, 2 order by 2`, want...)
		b.WantRows(`select detail from tidemark.event_quarantine`)
	}
}
