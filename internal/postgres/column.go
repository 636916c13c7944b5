package postgres

import (
	"encoding/binary"
	"strings"
	"time"
)

// Column is a column for [Copy], with the way to get its value from a row of type T.
//
// Values go straight into Postgres's binary format. That spares the boxing, the type look-ups and the extra round trip
// of pgx.CopyFrom, on the path that every operation takes.
type Column[T any] struct {
	name   string
	encode func(dst []byte, row *T) []byte
}

// Text is a text column.
func Text[T any](name string, value func(*T) string) Column[T] {
	return Column[T]{name, func(dst []byte, row *T) []byte { return appendText(dst, value(row)) }}
}

// TextOrNull is a text column, which is null for the empty text.
func TextOrNull[T any](name string, value func(*T) string) Column[T] {
	return orNull(name, value, appendText)
}

// Bytes is a bytea, json or text column, which is null for nil.
func Bytes[T any](name string, value func(*T) []byte) Column[T] {
	return Column[T]{name, func(dst []byte, row *T) []byte {
		if data := value(row); data != nil {
			return append(appendSize(dst, len(data)), data...)
		}
		return appendSize(dst, nullSize)
	}}
}

// JSONB is a jsonb column.
func JSONB[T any](name string, value func(*T) []byte) Column[T] {
	const formatVersion = 1
	return Column[T]{name, func(dst []byte, row *T) []byte {
		text := value(row)
		return append(append(appendSize(dst, len(text)+1), formatVersion), text...)
	}}
}

// Bool is a boolean column.
func Bool[T any](name string, value func(*T) bool) Column[T] {
	return Text(name, func(row *T) string {
		if value(row) {
			return "\x01"
		}
		return "\x00"
	})
}

// Int is an integer column.
func Int[T any](name string, value func(*T) int) Column[T] {
	return Column[T]{name, func(dst []byte, row *T) []byte {
		return binary.BigEndian.AppendUint32(appendSize(dst, 4), uint32(value(row)))
	}}
}

// Bigint is a bigint column.
func Bigint[T any](name string, value func(*T) int64) Column[T] {
	return Column[T]{name, func(dst []byte, row *T) []byte { return appendBigint(dst, value(row)) }}
}

// BigintOrNull is a bigint column, which is null for zero.
func BigintOrNull[T any](name string, value func(*T) int64) Column[T] {
	return orNull(name, value, appendBigint)
}

// Time is a timestamptz column.
func Time[T any](name string, value func(*T) time.Time) Column[T] {
	const postgresEpoch = 946_684_800_000_000 // 2000-01-01, in microseconds
	return Bigint(name, func(row *T) int64 { return value(row).UnixMicro() - postgresEpoch })
}

// Numeric is a numeric column, given as digits with an optional point. It is null for the empty text.
func Numeric[T any](name string, value func(*T) string) Column[T] {
	return orNull(name, value, appendNumeric)
}

// orNull makes a column that is null for the zero value.
func orNull[T any, V comparable](name string, value func(*T) V, encode func([]byte, V) []byte) Column[T] {
	var zero V
	return Column[T]{name, func(dst []byte, row *T) []byte {
		if v := value(row); v != zero {
			return encode(dst, v)
		}
		return appendSize(dst, nullSize)
	}}
}

// Each value follows its size in bytes. A null has this size, and no bytes.
const nullSize = -1

func appendSize(dst []byte, size int) []byte { return binary.BigEndian.AppendUint32(dst, uint32(size)) }

func appendText(dst []byte, text string) []byte { return append(appendSize(dst, len(text)), text...) }

func appendBigint(dst []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(appendSize(dst, 8), uint64(n))
}

// appendNumeric encodes digits with an optional point. Postgres takes them in groups of four around the point.
func appendNumeric(dst []byte, decimal string) []byte {
	whole, fraction, _ := strings.Cut(decimal, ".")
	before, after := (len(whole)+3)/4, (len(fraction)+3)/4
	dst = appendSize(dst, 8+2*(before+after))
	for _, word := range [...]int{before + after, before - 1, 0, len(fraction)} { // groups, weight, sign, scale
		dst = binary.BigEndian.AppendUint16(dst, uint16(word))
	}
	for start := len(whole) - 4*before; start < len(whole); start += 4 {
		dst = binary.BigEndian.AppendUint16(dst, digitGroup(whole, start))
	}
	for start := 0; start < len(fraction); start += 4 {
		dst = binary.BigEndian.AppendUint16(dst, digitGroup(fraction, start))
	}
	return dst
}

// digitGroup reads four digits from start, with zeros beyond both ends.
func digitGroup(digits string, start int) (group uint16) {
	for i := start; i < start+4; i++ {
		group *= 10
		if i >= 0 && i < len(digits) {
			group += uint16(digits[i] - '0')
		}
	}
	return group
}
