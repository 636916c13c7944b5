package projection

import (
	"context"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/tidemark/tidemark/internal/postgres"
)

// BuiltIns returns Tidemark's own projections.
func BuiltIns() []Projection { return []Projection{Transfers(), ContractCalls(), Bonds()} }

// BuiltIn returns the built-in projection of that name.
func BuiltIn(name string) (Projection, bool) {
	for _, p := range BuiltIns() {
		if p.Name == name {
			return p, true
		}
	}
	return Projection{}, false
}

// Table describes one table of a built-in projection. Tidemark rebuilds, verifies, searches and archives the table by
// this description. A projection of your own needs none.
type Table struct {
	// Name is the table's name in Tidemark's schema. Every table has the column stream_name.
	Name string

	// Fields is a select list that gives a row's values as text. It is set only if each row belongs to one event, and
	// has that event's operation_id.
	Fields string
	// Matches reports whether an event's stored rows are right. Each row holds the values of Fields, with "" for null.
	Matches func(e *Event, rows [][]string) bool

	// Mismatches is a query for the keys of wrong rows in the stream $1, for a table that sums up many events.
	Mismatches string
	// Mismatch says what is wrong with such a row.
	Mismatch string

	// ByHash is a SQL condition for the rows of the transaction whose hash is $2. It may be empty.
	ByHash string
	// ByAddress is a SQL condition for the rows that name the address $2. It may be empty.
	ByAddress string
}

// Tables describes a built-in projection's tables. Other projections have none.
func (p *Projection) Tables() []Table { return slices.Clone(p.tables) }

// builtIn makes a built-in projection, whose Reset deletes the stream's rows from its tables.
func builtIn(name string, apply func(context.Context, postgres.Tx, Batch) error, tables ...Table) Projection {
	return Projection{
		Name: name, Order: AnyOrder, Start: FromOldest, tables: tables,
		Apply: func(ctx context.Context, tx pgx.Tx, batch Batch) error {
			return apply(ctx, postgres.InTx(tx, batch.Schema), batch)
		},
		Reset: func(ctx context.Context, tx pgx.Tx, batch Batch) error {
			var statements pgx.Batch
			for _, table := range tables {
				statements.Queue(`delete from tidemark.`+table.Name+` where stream_name = $1`, batch.Stream)
			}
			return postgres.InTx(tx, batch.Schema).Send(ctx, &statements)
		},
	}
}

// closedAtField and closedAt give an event's close time as the same text, in SQL and in Go, for [Table.Matches].
const closedAtField = `extract(epoch from closed_at)::bigint::text`

func closedAt(e *Event) string { return strconv.FormatInt(e.ClosedAt.Unix(), 10) }

func sameRows(a, b [][]string) bool { return slices.EqualFunc(a, b, slices.Equal) }

// eventRow is an event on its way into a table.
type eventRow struct {
	*Event
	stream string
}
