package projection

import (
	"context"

	"github.com/tidemark/tidemark/ledger"
)

// ContractCalls fills the table contract_calls with one row for each direct call.
func ContractCalls() Projection {
	return builtIn("contract_calls", func(ctx context.Context, tx ledger.Tx, batch Batch) error {
		return copyCalls(ctx, tx, "tidemark.contract_calls", batch)
	}, "contract_calls")
}

func copyCalls(ctx context.Context, tx ledger.Tx, table string, batch Batch) error {
	const columns = ` (stream_name, operation_id, contract_id, function, schema_version, args, source_account, transaction_hash, closed_at)`
	return ledger.Copy(ctx, tx, table+columns, batch.Events, func(rows *ledger.Rows, e *Event) {
		if call := e.Call; call != nil {
			rows.Row(9).Text(batch.Stream).Text(e.OperationID).Text(call.ContractID).Text(call.Function).
				BigintOrNull(call.Version).JSONB(call.ArgsJSON()).Text(e.SourceAccount).Text(e.TransactionHash).Time(e.ClosedAt)
		}
	})
}
