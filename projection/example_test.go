package projection_test

import (
	"fmt"

	"github.com/tidemark/tidemark/projection"
)

func ExampleBatch_Transfers() {
	batch := projection.Batch{Events: []*projection.Event{{
		Memo:      projection.Memo{Type: "text", Text: "invoice 7"},
		Transfers: []projection.Transfer{{Asset: "native", Amount: "12.5000000"}},
	}}}
	for event, transfer := range batch.Transfers() {
		fmt.Println(event.Memo.Text, transfer.Asset, transfer.Amount.Stroops())
	}
	// Output: invoice 7 native 125000000
}

func ExampleBlame() {
	fmt.Println(projection.Blame(projection.Reject("customer %d is closed", 7)))
	// Output: customer 7 is closed true
}
