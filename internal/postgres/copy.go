package postgres

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// Column is a column for [Copy]: its name, and the way to get its value from a row of type T.
type Column[T any] struct {
	name  string
	value func(*T) any
}

// Value is a column of any type that pgx can encode V as. A nil slice is null.
func Value[T, V any](name string, value func(*T) V) Column[T] {
	return Column[T]{name, func(row *T) any { return value(row) }}
}

// ValueOrNull is a column that is null where the value is zero or empty.
func ValueOrNull[T any, V comparable](name string, value func(*T) V) Column[T] {
	var zero V
	return Column[T]{name, func(row *T) any {
		if v := value(row); v != zero {
			return v
		}
		return nil
	}}
}

// Numeric is a numeric column whose value is decimal text. It is null for the empty text.
func Numeric[T any](name string, value func(*T) string) Column[T] {
	return Column[T]{name, func(row *T) any {
		var number pgtype.Numeric
		if text := value(row); text != "" && number.Scan(text) != nil {
			return text // pgx refuses it, and says why
		}
		return number
	}}
}

// Copy adds rows to a table with COPY, and does nothing if there are none. The table is named as in this package's
// other SQL, such as "tidemark.transfers".
func Copy[T any](ctx context.Context, tx Tx, table string, columns []Column[T], rows []T) error {
	if len(rows) == 0 {
		return nil
	}
	target := pgx.Identifier(strings.Split(table, "."))
	if target[0] == writtenSchema {
		target[0] = tx.Schema()
	}
	names, values := make([]string, len(columns)), make([]any, len(columns))
	for i, column := range columns {
		names[i] = column.name
	}
	_, err := tx.Pgx.CopyFrom(ctx, target, names, pgx.CopyFromSlice(len(rows), func(row int) ([]any, error) {
		for i, column := range columns {
			values[i] = column.value(&rows[row])
		}
		return values, nil
	}))
	return err
}
