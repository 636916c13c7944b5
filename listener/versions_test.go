package listener_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/store/worklist"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/quarantine"
)

var (
	bondContract = simulator.Contract("bonds")
	bondV1       = declared("create_bond", 1, "identity address, amount i128, duration u64")
	bondV2       = declared(
		"create_bond",
		2,
		"identity address, amount i128, duration u64, rolling bool, notice option<u64>",
	)
)

func declared(function string, version int64, args string) quarantine.Declaration {
	d := quarantine.Declaration{Function: function, Version: version}
	for arg := range strings.SplitSeq(args, ", ") {
		name, kind, _ := strings.Cut(arg, " ")
		d.Args = append(d.Args, quarantine.Parameter{Name: name, Type: kind})
	}
	return d
}

// declaringBonds declares the bond contract's calls, and turns on every built-in projection.
func declaringBonds(calls ...quarantine.Declaration) func(*listener.Config) {
	return func(c *listener.Config) {
		projecting(projection.Bonds())(c)
		c.Streams[0].Contracts = []quarantine.Contract{{ID: bondContract, Calls: calls}}
	}
}

func knowingVersions(versions ...int64) func(*listener.Config) {
	return onStream(func(s *listener.Stream) { s.KnownVersions = versions })
}

func bondCall(identity string, amount int64, more ...xdr.ScVal) simulator.Op {
	args := append(
		[]xdr.ScVal{simulator.Address(identity), simulator.I128(amount), simulator.U64(uint64(amount) * 10)},
		more...)
	return simulator.Invoke(bondContract, "create_bond", args...)
}

// closeEach closes a ledger with one transaction of carol's for each operation.
func closeEach(b *testbed.Fixture, ops ...simulator.Op) simulator.Ledger {
	txs := make([]simulator.Tx, len(ops))
	for i, op := range ops {
		txs[i] = simulator.Tx{Source: carol, Ops: []simulator.Op{op}}
	}
	return b.Chain.Close(txs...)
}

// redeployed returns a listener whose definition has become the stream's.
func redeployed(b *testbed.Fixture, changes ...func(*listener.Config)) *listener.Listener {
	b.Helper()
	l := b.Listener(changes...)
	b.CatchUp(l)
	return l
}

func replayEverything(b *testbed.Fixture, l *listener.Listener) quarantine.Summary {
	b.Helper()
	done, err := l.Replay(b.Context(), quarantine.Request{All: &quarantine.Filter{}, By: byTester})
	b.Must(err)
	return done
}

const fatesInChainOrder = `
	select coalesce(q.reason, e.status) from tidemark.horizon_events e
	left join tidemark.event_quarantine q on q.operation_id = e.operation_id and q.resolved_at is null
	order by e.paging_token`

func TestOnePageMayHoldEveryClassOfVersion(t *testing.T) {
	b := newFixture(t, 0)
	var ops []simulator.Op
	for i, version := range []string{"", "1", "2", "3", "0", "-1", "1.5", `"1"`, "null", `""`, "[]", ""} {
		ops = append(ops, simulator.Payment(bob, simulator.Native, fmt.Sprint(i+1)).With("schemaVersion", version))
	}
	closeEach(b, append(ops, ops[0].With("schema_version", "2"))...)
	if tally := b.CatchUp(
		b.Listener(knowingVersions(1, 3)),
	); tally != (ledger.Tally{Applied: 4, Quarantined: 1, Invalid: 8}) {
		t.Errorf("got %+v", tally)
	}
	b.WantRows(`select schema_version, status from tidemark.horizon_events order by paging_token`,
		"1|applied", "1|applied", "2|quarantined", "3|applied", "1|applied")
	b.WantRows(`select amount::int from tidemark.transfers order by 1`, "1", "2", "4", "12")
	b.WantRows(`select reason, state from tidemark.event_quarantine`, "UNKNOWN_SCHEMA_VERSION|pending")
	b.WantRows(`select code, count(*) from tidemark.event_rejections group by 1`, "INVALID_EVENT|8")
}

func TestAnAbsentVersionIsOneAndMayBeUnknown(t *testing.T) {
	b := newFixture(t, 0)
	b.Chain.Close(pay(alice, bob, "1"))
	b.CatchUp(b.Listener(knowingVersions(2)))
	b.WantRows(fatesInChainOrder, "UNKNOWN_SCHEMA_VERSION")
}

func TestArgumentTypesSelectAContractsVersion(t *testing.T) {
	b := newFixture(t, 0)
	void, yes := xdr.ScVal{Type: xdr.ScValTypeScvVoid}, simulator.Bool(true)
	closeEach(b, bondCall(alice, 1), bondCall(alice, 2, yes, simulator.U64(7)), bondCall(alice, 3, yes, void),
		bondCall(alice, 4, void, void), bondCall(alice, 5, yes, simulator.I128(7)), bondCall(alice, 6, yes),
		simulator.Invoke(bondContract, "pause", yes))
	b.CatchUp(b.Listener(declaringBonds(bondV1, bondV2)))

	const shape = "UNKNOWN_CONTRACT_SHAPE"
	b.WantRows(fatesInChainOrder, "applied", "applied", "applied", shape, shape, shape, "applied")
	b.WantRows(`select function, schema_version, args - 'identity' from tidemark.contract_calls order by operation_id`,
		`create_bond|1|{"amount": "1", "duration": "10"}`,
		`create_bond|2|{"amount": "2", "notice": "7", "rolling": true, "duration": "20"}`,
		`create_bond|2|{"amount": "3", "notice": null, "rolling": true, "duration": "30"}`,
		`pause||[true]`)
	b.WantRows(`select amount from tidemark.bonds order by 1`, "1", "2", "3")
}

func TestUndeclaredFunctionsOfAStrictContractAreQuarantined(t *testing.T) {
	b := newFixture(t, 0)
	closeEach(
		b,
		bondCall(alice, 1),
		simulator.Invoke(bondContract, "pause"),
		simulator.Invoke(simulator.Contract("other"), "pause"),
	)
	b.CatchUp(
		b.Listener(
			declaringBonds(bondV1),
			onStream(func(s *listener.Stream) { s.Contracts[0].QuarantineUndeclared = true }),
		),
	)
	b.WantRows(fatesInChainOrder, "applied", "UNKNOWN_CONTRACT_SHAPE", "applied")
}

func TestFromLedgerTellsApartVersionsOfOneShape(t *testing.T) {
	b := newFixture(t, 0)
	var ledgers []uint32
	for amount := range int64(4) {
		ledgers = append(ledgers, closeEach(b, bondCall(alice, amount)).Sequence)
	}
	first, second := bondV1, bondV1
	second.Version = 2
	_, err := listener.New(nil, b.Config(declaringBonds(first, second)))
	wantError[*listener.UsageError](t, err, "streams[0].contracts[0].calls[1]", "from_ledger")
	_, err = listener.New(
		nil,
		b.Config(declaringBonds(declared("create_bond", 1, "who address, amount i128, duration u64"))),
	)
	wantError[*listener.UsageError](t, err, "the bonds projection needs")

	first.FromLedger, second.FromLedger = ledgers[1], ledgers[2]
	b.CatchUp(b.Listener(declaringBonds(second, first)))
	b.WantRows(fatesInChainOrder, "UNKNOWN_CONTRACT_SHAPE", "applied", "applied", "applied")
	b.WantRows(`select schema_version from tidemark.contract_calls order by operation_id::bigint`, "1", "2", "2")
}

func TestOnlyADeclaredSuccessfulCallMakesABond(t *testing.T) {
	b := newFixture(t, 0)
	args := []xdr.ScVal{simulator.Address(bob), simulator.I128(9), simulator.U64(9)}
	imitation := append([]xdr.ScVal{simulator.Address(bondContract), simulator.Symbol("create_bond")}, args...)
	b.Chain.Close(simulator.Tx{Failed: true, Ops: []simulator.Op{bondCall(bob, 9)}})
	closeEach(
		b,
		simulator.Invoke(simulator.Contract("other"), "create_bond", args...),
		simulator.Construct(imitation...),
		bondCall(alice, 5),
	)
	b.CatchUp(b.Listener(declaringBonds(bondV1)))

	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
	b.WantRows(`select identity, amount, duration from tidemark.bonds`, alice+"|5|50")
	b.WantRows(`select address, bonded_amount from tidemark.identities`, alice+"|5") // not carol, who sent it
}

func TestChainPositionDecidesAnIdentityWhateverTheOrderOfReplay(t *testing.T) {
	for _, order := range [][]int64{{1, 2, 3}, {3, 2, 1}, {2, 3, 1}} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			b := newFixture(t, 0)
			newer := []xdr.ScVal{simulator.Bool(true), simulator.U64(7)}
			earliest := closeEach(b, bondCall(alice, 40, newer...))
			closeEach(b, bondCall(alice, 30))
			closeEach(b, bondCall(alice, 20, newer...), bondCall(alice, 10, newer...))
			b.CatchUp(b.Listener(declaringBonds(bondV1)))
			b.WantRows(`select bonded_amount from tidemark.identities`, "30")

			l := redeployed(b, declaringBonds(bondV1, bondV2))
			for _, id := range order {
				_, err := l.Replay(t.Context(), quarantine.Request{IDs: []int64{id}, By: byTester})
				b.Must(err)
			}
			b.WantRows(
				`select bonded_amount, bond_duration, extract(epoch from bond_start)::bigint from tidemark.identities`,
				fmt.Sprint("10|100|", earliest.ClosedAt.Unix()),
			)
		})
	}
}

func TestAnyOrderOfQuarantineAndReplayEndsInTheSameProjections(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			b, random := newFixture(t, 0), rand.New(rand.NewPCG(seed, 0))
			omniscient := []func(*listener.Config){knowingVersions(1, 2, 3), declaringBonds(bondV1, bondV2)}
			var support int // how much the deployment knows; it only grows
			for round := range 6 {
				growVersionedChain(b, random)
				if round > 1 {
					support = min(support+random.IntN(2), 2)
				}
				l := redeployed(
					b,
					knowingVersions([]int64{1, 2, 3}[:support+1]...),
					declaringBonds([]quarantine.Declaration{bondV1, bondV2}[:support/2+1]...),
					func(c *listener.Config) { c.Quarantine = quarantine.Limits{Capacity: 10, MaxAttempts: 2} },
				)
				replayAtRandom(b, l, random, 0.4)
			}
			replayAtRandom(b, redeployed(b, omniscient...), random, 1)
			b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())

			b.CatchUp(b.Listener(append(omniscient, func(c *listener.Config) { c.Schema = "reference" })...))
			for _, table := range []string{"transfers", "contract_calls", "bonds", "identities"} {
				const dump = `select t::text from %s.%s t order by 1`
				b.WantRows(fmt.Sprintf(dump, "tidemark", table), b.Rows(fmt.Sprintf(dump, "reference", table))...)
			}
			b.WantRows(
				`select count(*) filter (where state = 'replayed') > 10,
					count(*) filter (where state = 'superseded') > 0,
				(select count(*) > 10 from reference.bonds) from tidemark.event_quarantine`,
				"t|t|t",
			)
		})
	}
}

// growVersionedChain adds random ledgers and bonds of both shapes, and gives each operation a version from 1 to 3.
func growVersionedChain(b *testbed.Fixture, random *rand.Rand) {
	known := b.Chain.Count()
	b.Chain.Grow(2)
	for range 4 {
		newer := []xdr.ScVal{simulator.Bool(true), simulator.U64(7)}[:2*random.IntN(2)]
		closeEach(b, bondCall([]string{alice, bob}[random.IntN(2)], random.Int64N(1000), newer...))
	}
	for _, op := range b.Chain.Operations()[known:] {
		b.Horizon.Tamper(op.ID, "schemaVersion", fmt.Sprint(1+random.IntN(3)))
	}
}

// replayAtRandom replays a share of the unresolved entries, shuffled and in small groups.
func replayAtRandom(b *testbed.Fixture, l *listener.Listener, random *rand.Rand, share float64) {
	listing, err := l.Quarantine(b.Context(), quarantine.Filter{States: quarantine.Unresolved}, 0, 1000)
	b.Must(err)
	ids := worklist.IDs(listing.Entries)
	random.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	for group := range slices.Chunk(ids[:int(share*float64(len(ids)))], 1+random.IntN(4)) {
		_, err := l.Replay(b.Context(), quarantine.Request{IDs: group, By: byTester, Force: true})
		b.Must(err)
	}
}
