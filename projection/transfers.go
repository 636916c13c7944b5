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
		memo_type, memo, memo_bytes, type, kind, transaction_hash, closed_at, paging_token, sent_asset, sent_amount)`
	return ledger.Copy(ctx, tx, table+columns, batch.Events, func(rows *ledger.Rows, e *Event) {
		for _, t := range e.Transfers {
			rows.Row(18).Text(batch.Stream).Text(e.OperationID).Int(t.Leg).TextOrNull(t.From).TextOrNull(t.To).
				Numeric(t.ToMuxedID).Text(t.Asset).Numeric(string(t.Amount)).Text(e.Memo.Type)
			if e.Memo.Type == "none" {
				rows.Null()
			} else {
				rows.Text(e.Memo.Text)
			}
			rows.Bytes(e.Memo.Bytes).Text(e.Type).Text(t.Kind).Text(e.TransactionHash).Time(e.ClosedAt).
				Bigint(e.PagingToken).TextOrNull(t.SentAsset).Numeric(string(t.SentAmount))
		}
	})
}

// RepairTransfers gives rows that schema version 1 wrote their issuers, paging
// tokens and what was sent. It takes about limit rows whose operation ids follow
// after, and returns the last of those ids, or "" if there were none.
//
// What a path payment spent is known only while the ledger has its event.
func RepairTransfers(ctx context.Context, db ledger.DB, stream, after string, limit int) (last string, err error) {
	const (
		findEnd = `
			select coalesce(max(operation_id), '') from (
				select operation_id from tidemark.transfers where stream_name = $1 and operation_id > $2
				order by operation_id limit $3) step`
		repair = `
			update tidemark.transfers t set
				paging_token = operation_id::bigint,
				from_account = case when kind = 'mint' then nullif(split_part(asset, ':', 2), '') else from_account end,
				to_account   = case when kind = 'burn' then nullif(split_part(asset, ':', 2), '') else to_account end,
				(sent_asset, sent_amount) = (
					select t.asset, t.amount where t.type not like 'path\_payment%'
					union all
					select spent.asset, round(spent.amount::numeric, 7)
					from tidemark.horizon_events e, lateral (
						select case when source_asset_type = 'native' then 'native'
						            else source_asset_code || ':' || source_asset_issuer end, source_amount
						from json_to_record(e.payload)
						     as (source_asset_type text, source_asset_code text, source_asset_issuer text, source_amount text)
					) spent (asset, amount)
					where t.type like 'path\_payment%' and e.stream_name = $1 and e.operation_id = t.operation_id
					  and spent.asset is not null and spent.amount ~ '^[0-9]{1,32}(\.[0-9]{0,7})?$')
			where stream_name = $1 and operation_id > $2 and operation_id <= $3 and paging_token is null`
	)
	if err := db.QueryRow(ctx, findEnd, stream, after, limit).Scan(&last); err != nil || last == "" {
		return "", err
	}
	_, err = db.Exec(ctx, repair, stream, after, last)
	return last, err
}
