//go:build upgrade

package upgrade

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/testbed"
)

// A fixture is a chain and a database, and a configuration file for both builds.
type fixture struct {
	*testbed.Fixture
	config string // the file's path
}

// newFixture returns a fixture that runs this build. The application's tables
// have no keys, so they show an event that was applied twice.
func newFixture(t *testing.T) *fixture {
	f := &fixture{Fixture: testbed.New(t), config: filepath.Join(t.TempDir(), "tidemark.yaml")}
	f.Exec(applicationTables)
	return f
}

const (
	applicationTables = `
		create table public.seen (stream_name text, operation_id text);
		create table public.receipts (operation_id text, leg integer, amount numeric)`
	seenProjection = `{name: seen, order: any,
        apply: "insert into public.seen select stream_name, operation_id from new_events"}`
	// As it depends on order, a quarantined event holds the later ones of its account.
	receiptsProjection = `{name: receipts, order: per-key, reset: "delete from public.receipts",
        apply: "insert into public.receipts select operation_id, leg, amount from new_transfers"}`
)

// released returns the same fixture, running the released build.
func (f *fixture) released() *fixture {
	released := *f.Fixture
	var err error
	released.Binary, err = releasedBinary()
	f.Must(err)
	return &fixture{&released, f.config}
}

// configure writes the configuration, in which HORIZON stands for the simulator's URL.
func (f *fixture) configure(yaml string) {
	f.Must(os.WriteFile(f.config, []byte(strings.ReplaceAll(yaml, "HORIZON", f.HorizonURL)), 0o600))
}

// succeed runs a command with the configuration, and returns its output.
func (f *fixture) succeed(args ...string) string {
	f.Helper()
	return f.Command(0, append(args, "--config", f.config)...).Output()
}

// tip is the newest ledger, as a position.
func (f *fixture) tip() string { return fmt.Sprint("ledger:", f.Chain.Latest()) }

var (
	issuer   = simulator.Account("issuer")
	customer = simulator.Account("customer")
	merchant = simulator.Account("merchant")
	dollars  = simulator.Asset("USD", issuer)
)

// moveMoney closes a ledger with each kind of transfer that the migration treats in its own way.
func (f *fixture) moveMoney() simulator.Ledger {
	call := func(kind, from, to, amount string) simulator.Tx {
		change := simulator.BalanceChange{Type: kind, From: from, To: to, Asset: dollars, Amount: amount}
		op := simulator.Invoke(simulator.Contract("dollars"), kind).Moving(change)
		return simulator.Tx{Source: merchant, Ops: []simulator.Op{op}}
	}
	return f.Chain.Close(
		call("mint", "", customer, "1"), call("burn", customer, "", "2"), call("clawback", customer, "", "3"),
		simulator.Tx{Source: customer, Ops: []simulator.Op{
			simulator.Clawback(merchant, dollars, "4"),
			simulator.Payment(issuer, dollars, "5"),
			simulator.PathPaymentStrictSend(merchant, dollars, "6", simulator.Native, "60"),
			simulator.PathPaymentStrictReceive(merchant, simulator.Native, "7", dollars, "0.7"),
		}})
}

// wantMoneyMoved checks the transfers of a ledger that moveMoney closed.
func (f *fixture) wantMoneyMoved(stream string, l simulator.Ledger) {
	f.Helper()
	row := func(from, to, asset, amount, sentAsset, sentAmount string) string {
		return strings.Join([]string{from, to, asset, amount, sentAsset, sentAmount}, "|")
	}
	f.WantRows(fmt.Sprintf(`
		select from_account, to_account, asset, trim_scale(amount), sent_asset, trim_scale(sent_amount)
		from tidemark.transfers where stream_name = '%s' and paging_token >> 32 = %d
		order by paging_token`, stream, l.Sequence),
		row(issuer, customer, dollars, "1", dollars, "1"),
		row(customer, issuer, dollars, "2", dollars, "2"),
		row(customer, "", dollars, "3", dollars, "3"),
		row(merchant, "", dollars, "4", dollars, "4"),
		row(customer, issuer, dollars, "5", dollars, "5"),
		row(customer, merchant, dollars, "6", simulator.Native, "60"),
		row(customer, merchant, simulator.Native, "7", dollars, "0.7"))
}

// unrepaired selects the transfers that are as the release wrote them, in a stream that was not pruned.
const unrepaired = `tidemark.transfers
	where paging_token is distinct from operation_id::bigint or sent_asset is null or sent_amount is null
	   or kind = 'mint' and from_account is null or kind = 'burn' and to_account is null`

// migrated reports whether transfers has its new columns.
func (f *fixture) migrated() bool {
	return f.Count(`pg_attribute where attrelid = 'tidemark.transfers'::regclass and attname = 'sent_asset'`) > 0
}
