package filter_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/internal/filter"
	"github.com/tidemark/tidemark/internal/operation"
	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/projection"
)

var (
	ann, bob, issuer = simulator.Account("ann"), simulator.Account("bob"), simulator.Account("issuer")
	bob7, bob8       = simulator.Muxed(bob, 7), simulator.Muxed(bob, 8)
	token, vault     = simulator.Contract("token"), simulator.Contract("vault")
	usd              = "USD:" + issuer
)

const (
	inUSD    = `"asset_type":"credit_alphanum4","asset_code":"USD","asset_issuer":"$ISSUER","amount":"1"`
	callWith = `"type":"invoke_host_function","type_i":24,"function":"InvokeContract",` +
		`"parameters":[{"value":"$TOKEN"},{"value":"$FUNCTION"}],"asset_balance_changes":`
)

// samples are operations whose source is ann.
var samples = []struct{ name, fields string }{
	{"xlm", `"type":"payment","type_i":1,"from":"$ANN","to":"$BOB","asset_type":"native","amount":"1"`},
	{"muxed", `"type":"payment","type_i":1,"from":"$ANN","to":"$BOB","to_muxed":"$BOB7",` + inUSD},
	{"offer", `"type":"manage_sell_offer","type_i":3,"selling_asset_type":"native",` +
		`"buying_asset_type":"credit_alphanum4","buying_asset_code":"USD","buying_asset_issuer":"$ISSUER"`},
	{"claimable", `"type":"create_claimable_balance","type_i":14,"asset":"native",` +
		`"claimants":[{"destination":"$BOB"}]`},
	{"clawback", `"type":"clawback","type_i":19,"from":"$BOB",` + inUSD},
	{"mint", callWith + `[{"type":"mint","to":"$VAULT",` + inUSD + `}]`},
	{"call", callWith + `[{"type":"transfer","from":"$ANN","to":"$BOB","destination_muxed_id":"8",` + inUSD + `}]`},
}

func decodeSamples(t *testing.T) (operations []operation.Operation) {
	encode := func(v xdr.ScVal) string {
		encoded, err := xdr.MarshalBase64(v)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	fill := strings.NewReplacer("$ANN", ann, "$BOB7", bob7, "$BOB", bob, "$ISSUER", issuer, "$VAULT", vault,
		"$TOKEN", encode(simulator.Address(token)), "$FUNCTION", encode(simulator.Symbol("f")))
	for _, sample := range samples {
		const common = `{"source_account":"$ANN","transaction_hash":"h","created_at":"2026-01-01T00:00:00Z",`
		payload, err := new(canonical.Parser).Parse([]byte(fill.Replace(common + sample.fields + "}")))
		if err != nil {
			t.Fatal(sample.name, err)
		}
		e := new(projection.Event)
		e.Type = operation.Type(payload).Text()
		if err := operation.Decode(e, payload); err != nil {
			t.Fatal(sample.name, err)
		}
		operations = append(operations, operation.Operation{Payload: payload, Event: e})
	}
	return operations
}

// watching returns a watch list that, like the real one, answers only for the addresses that it is asked about.
func watching(accounts ...string) filter.WatchList {
	return func(_ context.Context, addresses []string) (map[string]bool, error) {
		watched := map[string]bool{}
		for _, address := range addresses {
			watched[address] = slices.Contains(accounts, address)
		}
		return watched, nil
	}
}

func TestMatch(t *testing.T) {
	type list = []string
	watched := filter.Filter{WatchedAccounts: true}
	operations := decodeSamples(t)
	for name, c := range map[string]struct {
		filter filter.Filter
		list   filter.WatchList
		want   string // the samples that are kept, with a * if that is only for their issuer
	}{
		"no filter":         {filter.Filter{}, nil, "xlm muxed offer claimable clawback mint call"},
		"types":             {filter.Filter{Types: list{"payment", "clawback"}}, nil, "xlm muxed clawback"},
		"the native asset":  {filter.Filter{Assets: list{"native"}}, nil, "xlm offer claimable"},
		"an issued asset":   {filter.Filter{Assets: list{usd}}, nil, "muxed offer clawback mint call"},
		"another issuer's":  {filter.Filter{Assets: list{"USD:" + bob}}, nil, ""},
		"a called contract": {filter.Filter{Contracts: list{token}}, nil, "mint call"},
		"a paid contract":   {filter.Filter{Contracts: list{vault}}, nil, "mint"},
		"type and asset":    {filter.Filter{Types: list{"payment"}, Assets: list{usd}}, nil, "muxed"},

		"a source":           {watched, watching(ann), "xlm muxed offer claimable clawback mint call"},
		"another party":      {watched, watching(bob), "xlm muxed claimable clawback call"},
		"a muxed receiver":   {watched, watching(bob7), "muxed"},
		"a call's muxed id":  {watched, watching(bob8), "call"},
		"an issuer":          {watched, watching(issuer), "clawback* mint*"},
		"issuer and a party": {watched, watching(issuer, vault), "clawback* mint"},
		"a stranger":         {watched, watching(simulator.Account("stranger")), ""},
		"party and asset": {
			filter.Filter{WatchedAccounts: true, Assets: list{"native"}}, watching(bob), "xlm claimable",
		},
	} {
		matches, err := c.filter.Match(t.Context(), c.list, operations)
		var kept []string
		for i, match := range matches {
			switch match {
			case filter.Matches:
				kept = append(kept, samples[i].name)
			case filter.ByIssuer:
				kept = append(kept, samples[i].name+"*")
			}
		}
		if got := strings.Join(kept, " "); got != c.want || err != nil {
			t.Errorf("%s: it keeps %q, with error %v; want %q", name, got, err, c.want)
		}
	}
}

func TestMatchFailsWithItsWatchList(t *testing.T) {
	failure := errors.New("no database")
	list := func(context.Context, []string) (map[string]bool, error) { return nil, failure }
	_, err := filter.Filter{WatchedAccounts: true}.Match(t.Context(), list, decodeSamples(t))
	if !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
}

func TestNarrows(t *testing.T) {
	types := func(names ...string) filter.Filter { return filter.Filter{Types: names} }
	all := filter.Filter{Assets: []string{"native"}, Contracts: []string{"C"}, WatchedAccounts: true}
	for _, c := range []struct {
		old, now filter.Filter
		want     string
	}{
		{all, all, ""},
		{all, filter.Filter{}, ""},
		{types("a"), types("b", "a"), ""},
		{types(), types("a", "b"), "only the types a, b"},
		{types("a", "b", "c"), types("b", "d"), "no longer the types a, c"},
		{types("a"), all, "only the assets native; only the contracts C; only watched accounts"},
	} {
		if got := strings.Join(c.now.Narrows(c.old), "; "); got != c.want {
			t.Errorf("from %+v to %+v: got %q, want %q", c.old, c.now, got, c.want)
		}
	}
}
