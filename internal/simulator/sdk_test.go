package simulator_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/stellar/go-stellar-sdk/amount"
	"github.com/stellar/go-stellar-sdk/clients/horizonclient"
	"github.com/stellar/go-stellar-sdk/protocols/horizon/operations"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/tidemark/tidemark/internal/simulator"
)

func TestTheSDKPagesThroughTheTruth(t *testing.T) {
	chain := grown(3, simulator.Small, 150)
	client := horizonclient.Client{HorizonURL: serve(t, chain, simulator.Options{Gzip: true}).url}

	var records []operations.Operation
	page, err := client.Operations(horizonclient.OperationRequest{Limit: 200, Join: "transactions"})
	for ; err == nil && len(page.Embedded.Records) > 0; page, err = client.NextOperationsPage(page) {
		records = append(records, page.Embedded.Records...)
	}
	check(t, err)
	equal(t, "count", len(records), chain.Count())

	bumpedMerges := 0
	for i, want := range chain.Operations() {
		got := records[i].GetBase()
		equal(t, "record",
			fmt.Sprintln(got.ID, got.Type, got.SourceAccount, got.TransactionHash, got.LedgerCloseTime),
			fmt.Sprintln(want.ID, want.Type, want.Source, want.TransactionHash, want.ClosedAt))
		if want.Memo.Type == "text" {
			equal(t, "memo", got.Transaction.MemoBytes, base64.StdEncoding.EncodeToString([]byte(want.Memo.Value)))
		}
		var result xdr.TransactionResult
		check(t, xdr.SafeUnmarshalBase64(got.Transaction.ResultXdr, &result))
		results, _ := result.OperationResults()

		switch record := records[i].(type) {
		case operations.Payment:
			equal(
				t,
				"payment",
				record.From+record.To+record.Amount,
				want.Legs[0].From+want.Legs[0].To+want.Legs[0].Amount,
			)
		case operations.InvokeHostFunction:
			equal(t, "balance changes", len(record.AssetBalanceChanges), len(want.Legs))
		case operations.AccountMerge:
			balance := results[want.ID&4095-1].Tr.AccountMergeResult.SourceAccountBalance
			equal(t, "merged amount", amount.String(*balance), want.Legs[0].Amount)
			if got.Transaction.InnerTransaction != nil {
				bumpedMerges++
			}
		}
	}
	equal(t, "a merge under a fee bump was among them", bumpedMerges > 0, true)
}

func TestTheSDKStreamsAcrossReconnects(t *testing.T) {
	client := horizonclient.Client{HorizonURL: serve(t, payments(26), simulator.Options{}).url}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	next := int64(2)
	check(t, client.StreamOperations(ctx, horizonclient.OperationRequest{Cursor: "1"}, func(op operations.Operation) {
		equal(t, "id", op.GetID(), fmt.Sprint(token(next, 1, 1)))
		next++
		if next > 26 {
			stop()
		}
	}))
	equal(t, "next ledger", next, 27)
}
