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

// Table describes one table of a built-in projection. Rebuilding, verifying, searching and archiving a stream all go by
// this description, and know no table themselves.
type Table struct {
	// Name is the table's name in Tidemark's schema. Every table has the column stream_name.
	Name string

	// Fields lists SQL expressions of type text that spell out a row. It is empty unless each row belongs to one event,
	// and has its operation_id.
	Fields string
	// Matches reports whether rows, which hold Fields with the empty text for null, are what an event should have.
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

// closedAtField and closedAt spell an event's close time alike, for [Table.Matches].
const closedAtField = `extract(epoch from closed_at)::bigint::text`

func closedAt(e *Event) string { return strconv.FormatInt(e.ClosedAt.Unix(), 10) }

func sameRows(a, b [][]string) bool { return slices.EqualFunc(a, b, slices.Equal) }
