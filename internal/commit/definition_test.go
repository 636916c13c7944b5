package commit

import (
	"testing"

	"github.com/tidemark/tidemark/internal/filter"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/quarantine"
)

func TestWhichWritersAreCompatibleWithAStoredDefinition(t *testing.T) {
	rules := func() *Rules {
		r := &Rules{Projections: []projection.Projection{{Name: "a", Version: "1"}, {Name: "b"}}}
		r.Filter = filter.Filter{Types: []string{"payment", "clawback"}}
		r.Classifier = quarantine.Classifier{KnownVersions: []int64{1, 2}, Contracts: []quarantine.Contract{
			{ID: "C1", Calls: []quarantine.Declaration{{Function: "bond", Version: 1}}},
		}}
		return r
	}
	stored, err := decodeDefinition(rules().Definition().encode())
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		change func(*Rules)
		want   string
	}{
		"the same":             {func(*Rules) {}, ""},
		"types in other order": {func(r *Rules) { r.Filter.Types = []string{"clawback", "payment"} }, ""},
		"fewer known versions": {func(r *Rules) { r.Classifier.KnownVersions = []int64{1} }, ""},
		"one more contract": {func(r *Rules) {
			r.Classifier.Contracts = append(r.Classifier.Contracts, quarantine.Contract{ID: "C2"})
		}, ""},

		"another account":    {func(r *Rules) { r.Account = "G" }, "its filter differs"},
		"a watch list":       {func(r *Rules) { r.Filter.WatchedAccounts = true }, "its filter differs"},
		"a projection fewer": {func(r *Rules) { r.Projections = r.Projections[:1] }, `it has the projection "b"`},
		"a projection more": {
			func(r *Rules) { r.Projections = append(r.Projections, projection.Projection{Name: "c"}) },
			`it does not have the projection "c"`,
		},
		"other code":    {func(r *Rules) { r.Projections[0].Version = "2" }, `its projection "a" differs`},
		"another order": {func(r *Rules) { r.Projections[1].Order = projection.Strict }, `its projection "b" differs`},
		"no contract":   {func(r *Rules) { r.Classifier.Contracts = nil }, "it declares the contract C1"},
		"another call": {
			func(r *Rules) { r.Classifier.Contracts[0].Calls[0].Version = 2 },
			"it declares version 1 of bond for contract C1",
		},
	} {
		mine, got := rules(), ""
		c.change(mine)
		if err := mine.Definition().checkCompatible(stored); err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	if rules().Definition().checkCompatible(nil) == nil {
		t.Error("a writer may write before any definition is stored")
	}
}
