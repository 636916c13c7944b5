package quarantine_test

import (
	"fmt"
	"log"

	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/quarantine"
)

// The types of a call's arguments select its version. After the contract's
// upgrade, calls wait in quarantine until the new shape is declared.
func Example() {
	const id = "CDZB32TU3CMM72XYG3WMTGWQGMN23YEXCH7ZE43F5ENNUL7UZNOK6T3M"
	classifier := quarantine.Classifier{Contracts: []quarantine.Contract{{ID: id, Calls: []quarantine.Declaration{
		{Function: "deposit", Version: 1, Args: []quarantine.Parameter{
			{Name: "from", Type: "address"}, {Name: "amount", Type: "i128"},
		}},
	}}}}

	declaration, _ := classifier.Call(id, "deposit", []string{"address", "i128"}, 100)
	fmt.Println("version", declaration.Version)
	_, cause := classifier.Call(id, "deposit", []string{"address", "i128", "bool"}, 200)
	fmt.Println(cause.Reason+":", cause.Detail)
	// Output:
	// version 1
	// UNKNOWN_CONTRACT_SHAPE: deposit(address, i128, bool) in ledger 200 matches no declared version
}

func ExampleClassifier_Envelope() {
	event, err := new(ledger.Parser).Parse([]byte(`{"schemaVersion": 2, "type": "invoice"}`))
	if err != nil {
		log.Fatal(err)
	}
	version, invalid := quarantine.ReadVersion(event)
	if invalid != nil {
		log.Fatal(invalid)
	}
	classifier := quarantine.Classifier{KnownVersions: []int64{1}}
	cause := classifier.Envelope(version)
	fmt.Println(cause.Reason+":", cause.Detail)
	// Output: UNKNOWN_SCHEMA_VERSION: schema version 2 is not in known_versions [1]
}

func ExampleRedactor() {
	event, err := new(ledger.Parser).Parse([]byte(`{"token": "USDC", "users": [{"API-Key": "k", "taxId": 7}]}`))
	if err != nil {
		log.Fatal(err)
	}
	quarantine.NewRedactor("tax_id").Redact(event)
	fmt.Println(string(event.Append(nil)))
	// Output: {"token":"USDC","users":[{"API-Key":"[REDACTED]","taxId":"[REDACTED]"}]}
}
