package projection

import (
	"context"

	"github.com/tidemark/tidemark/ledger"
)

// Transfers fills the table transfers with one row for each movement of an asset.
func Transfers() Projection {
	return builtIn("transfers", func(ctx context.Context, tx ledger.Tx, batch Batch) error {
		return copyTransfers(ctx, tx, "tidemark.transfers", batch)
	}, "transfers")
}

func copyTransfers(ctx context.Context, tx ledger.Tx, table string, batch Batch) error {
	const columns = ` (stream_name, operation_id, leg, from_account, to_account, to_muxed_id, asset, amount,
		memo_type, memo, memo_bytes, type, kind, transaction_hash, closed_at)`
	return ledger.Copy(ctx, tx, table+columns, batch.Events, func(rows *ledger.Rows, e *Event) {
		for _, t := range e.Transfers {
			rows.Row(15).Text(batch.Stream).Text(e.OperationID).Int(t.Leg).TextOrNull(t.From).TextOrNull(t.To).
				Numeric(t.ToMuxedID).Text(t.Asset).Numeric(string(t.Amount)).Text(e.Memo.Type)
			if e.Memo.Type == "none" {
				rows.Null()
			} else {
				rows.Text(e.Memo.Text)
			}
			rows.Bytes(e.Memo.Bytes).Text(e.Type).Text(t.Kind).Text(e.TransactionHash).Time(e.ClosedAt)
		}
	})
}
