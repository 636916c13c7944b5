package quarantine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/quarantine"
)

func TestAVersionIsNeverGuessed(t *testing.T) {
	const refused = 0
	for members, want := range map[string]int64{
		``: 1, `"schemaVersion":2`: 2, `"schemaVersion":20e-1`: 2, `"payload":{"schemaVersion":2}`: 1,
		`"schemaVersion2":3,"schema":3`: 1,
		`"schema_version":1`:            1, `"schemaVersion":2,"SchemaVersion":2`: 2,
		`"schemaVersion":"2"`: refused, `"schemaVersion":9223372036854775808`: refused, `"schema_version":2`: refused,
		`"_schemaVersion":2`: refused, `" SCHEMA-VERSION":"1"`: refused, `"schemaVersion":2,"schemaversion":1`: refused,
		`"schema` + strings.Repeat("_", 5000) + `version":2`: refused,
	} {
		envelope, err := new(ledger.Parser).Parse([]byte("{" + members + "}"))
		if err != nil {
			t.Fatal(err)
		}
		got, invalid := quarantine.ReadVersion(envelope)
		if got != want || (invalid != nil) != (want == refused) || invalid != nil && len(invalid.Detail) > 200 {
			t.Errorf("%.60s: got %d, %.200v; want %d", members, got, invalid, want)
		}
	}
}

func TestTwoVersionsThatOneCallCouldMatchAreRefused(t *testing.T) {
	const id = "CDZB32TU3CMM72XYG3WMTGWQGMN23YEXCH7ZE43F5ENNUL7UZNOK6T3M"
	kinds := []string{"u64", "i128", "void"}
	types := append([]string{"any", "option<any>", "option<u64>", "option<i128>"}, kinds...)
	declare := func(version int64, kind string) quarantine.Declaration {
		return quarantine.Declaration{
			Function: "f",
			Version:  version,
			Args:     []quarantine.Parameter{{Name: "a", Type: kind}},
		}
	}
	matches := func(d quarantine.Declaration, kind string) bool {
		classifier := quarantine.Classifier{
			Contracts: []quarantine.Contract{{ID: id, Calls: []quarantine.Declaration{d}}},
		}
		found, _ := classifier.Call(id, "f", []string{kind}, 1)
		return found != nil
	}
	for _, first := range types {
		for _, second := range types {
			contract, ambiguous := quarantine.Contract{
				ID:    id,
				Calls: []quarantine.Declaration{declare(1, first), declare(2, second)},
			}, false
			for _, kind := range kinds {
				ambiguous = ambiguous || matches(contract.Calls[0], kind) && matches(contract.Calls[1], kind)
			}
			if err := contract.Validate(kinds); strings.Contains(fmt.Sprint(err), "from_ledger") != ambiguous {
				t.Errorf("%s and %s: got %v", first, second, err)
			}
			contract.Calls[1].FromLedger = 9
			if err := contract.Validate(kinds); err != nil {
				t.Errorf("%s and %s with from_ledger: %v", first, second, err)
			}
		}
	}
}
