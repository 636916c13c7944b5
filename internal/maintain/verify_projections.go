package maintain

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/projection"
)

// builtInTable states a built-in projection a second time, as text: what its
// rows are, and what an event's should be.
type builtInTable struct {
	name    string
	columns string // an SQL array of each row's fields
	rows    func(*projection.Event) [][]string
	// plain gives the rows that a call had if it was applied before it was declared.
	plain bool
}

var builtInTables = []builtInTable{
	{
		name: "transfers",
		columns: `leg::text, from_account, to_account, to_muxed_id::text, asset, round(amount, greatest(7, min_scale(amount)))::text,
			memo_type, memo, encode(memo_bytes, 'hex'), type, kind, transaction_hash, extract(epoch from closed_at)::bigint::text,
			paging_token::text, sent_asset, round(sent_amount, greatest(7, min_scale(sent_amount)))::text`,
		rows: func(e *projection.Event) (rows [][]string) {
			for _, t := range e.Transfers {
				rows = append(rows, []string{strconv.Itoa(t.Leg), t.From, t.To, t.ToMuxedID, t.Asset, string(t.Amount), e.Memo.Type,
					e.Memo.Text, fmt.Sprintf("%x", e.Memo.Bytes), e.Type, t.Kind, e.TransactionHash, closedAt(e),
					e.OperationID, t.SentAsset, string(t.SentAmount)})
			}
			return rows
		},
	},
	{
		name:    "contract_calls",
		columns: `contract_id, function, schema_version::text, source_account, transaction_hash, extract(epoch from closed_at)::bigint::text, args::text`,
		plain:   true,
		rows: func(e *projection.Event) [][]string {
			if e.Call == nil {
				return nil
			}
			version := strings.TrimPrefix(strconv.FormatInt(e.Call.Version, 10), "0")
			return [][]string{{e.Call.ContractID, e.Call.Function, version, e.SourceAccount, e.TransactionHash, closedAt(e), string(e.Call.ArgsJSON())}}
		},
	},
	{
		name:    "bonds",
		columns: `contract_id, identity, amount::text, duration::text, paging_token::text, extract(epoch from closed_at)::bigint::text`,
		rows: func(e *projection.Event) [][]string {
			if e.Call == nil || e.Call.Function != projection.BondFunction || e.Call.Version == 0 {
				return nil
			}
			return [][]string{{e.Call.ContractID, e.Call.Arg("identity").Text(), e.Call.Arg("amount").Text(), e.Call.Arg("duration").Text(),
				e.OperationID, closedAt(e)}}
		},
	},
}

func closedAt(e *projection.Event) string { return strconv.FormatInt(e.ClosedAt.Unix(), 10) }

// sameField compares text, and JSON whatever its spelling.
func sameField(a, b string) bool {
	if a == b || !strings.HasPrefix(a, "{") && !strings.HasPrefix(a, "[") {
		return a == b
	}
	differences, err := ledger.Diff(ledger.ClaimedStream, []byte(a), []byte(b))
	return err == nil && differences == nil
}

func sameRows(a, b [][]string) bool {
	return slices.EqualFunc(a, b, func(x, y []string) bool { return slices.EqualFunc(x, y, sameField) })
}

func (v *Verifier) checkProjections(ctx context.Context, applied []*commit.Item) error {
	ids := make([]string, len(applied))
	for i, item := range applied {
		ids[i] = item.OperationID
	}
	for _, table := range builtInTables {
		if !v.stored.Has(table.name) {
			continue
		}
		query := `
			select operation_id, array_replace(array[` + table.columns + `], null, '') from unnest($2::text[]) d (id),
			lateral (select * from tidemark.` + table.name + ` where stream_name = $1 and operation_id = d.id offset 0) r`
		stored := map[string][][]string{}
		var id string
		var row []string
		_, err := pgx.ForEachRow(v.db.Query(ctx, query, v.cursor.Stream, ids), []any{&id, &row}, func() error {
			stored[id] = append(stored[id], row)
			return nil
		})
		if err != nil {
			return err
		}
		for _, item := range applied {
			if item.FeedPosition > v.stored.Joined[table.name] && !table.matches(item.Event, stored[item.OperationID]) {
				v.find(item.OperationID, "projection", "its rows in %s are not what the ledger gives; run `tidemark rebuild %[1]s`", table.name)
			}
		}
	}
	return nil
}

func (t builtInTable) matches(e projection.Event, stored [][]string) bool {
	slices.SortFunc(stored, func(a, b []string) int { // by leg
		return strings.Compare(fmt.Sprintf("%10s", a[0]), fmt.Sprintf("%10s", b[0]))
	})
	if sameRows(t.rows(&e), stored) {
		return true
	}
	if !t.plain || e.Call == nil {
		return false
	}
	undeclared := *e.Call
	undeclared.Version, e.Call = 0, &undeclared
	return sameRows(t.rows(&e), stored)
}

// checkStrays finds what no applied event accounts for. Each check is one
// statement, so a commit in the meantime cannot mislead it.
func (v *Verifier) checkStrays(ctx context.Context, span Range) error {
	const (
		rowsWithoutEvent = `
			select distinct operation_id from tidemark.%s r, lateral (
				select case when operation_id ~ '^[0-9]+$' then operation_id::numeric else $3::bigint end) id (token)
			where stream_name = $1 and operation_id between $4 and $5 and token > $2::bigint and token <= $3
			  and token > (select pruned_token from tidemark.horizon_cursors where stream_name = $1)
			  and not exists (select from tidemark.horizon_events e
			                  where e.stream_name = $1 and e.operation_id = r.operation_id and e.status = 'applied')`
		eventsWithoutEntry = `
			select operation_id from tidemark.horizon_events e
			where stream_name = $1 and paging_token > $2 and paging_token <= $3 and status = 'quarantined'
			  and not exists (select from tidemark.event_quarantine q
			                  where q.stream_name = $1 and q.operation_id = e.operation_id and q.resolved_at is null)`
		wrongIdentities = `
			select coalesce(i.address, b.identity) from (select * from tidemark.identities where stream_name = $1) i
			full join (
				select distinct on (identity) identity, amount, duration,
				       first_value(closed_at) over (partition by identity order by paging_token) as start
				from tidemark.bonds where stream_name = $1 order by identity, paging_token desc) b on b.identity = i.address
			where (i.bonded_amount, i.bond_duration, i.bond_start) is distinct from (b.amount, b.duration, b.start)`
	)
	report := func(rows pgx.Rows, kind, detail string) error {
		var id string
		_, err := pgx.ForEachRow(rows, []any{&id}, func() error {
			v.find(id, kind, "%s", detail)
			return nil
		})
		return err
	}
	stream := v.cursor.Stream
	if span != Everything {
		span.Through = min(span.Through, v.cursor.Token)
	}
	first, last := strconv.FormatInt(span.After, 10), strconv.FormatInt(span.Through, 10)
	if span.After < 0 || len(first) != len(last) { // ids are text, whose order is that of numbers only at one length
		first, last = "", "~"
	}
	for _, table := range builtInTables {
		rows := v.db.Query(ctx, fmt.Sprintf(rowsWithoutEvent, table.name), stream, span.After, span.Through, first, last)
		if err := report(rows, "projection", "it has rows in "+table.name+", and is not applied in the ledger"); err != nil {
			return err
		}
	}
	if span == Everything {
		if err := report(v.db.Query(ctx, wrongIdentities, stream), "projection", "this identity is not what its bonds give"); err != nil {
			return err
		}
	}
	return report(v.db.Query(ctx, eventsWithoutEntry, stream, span.After, span.Through), "quarantine", "it is quarantined, and has no unresolved entry")
}
