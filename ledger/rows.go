package ledger

import (
	"encoding/binary"
	"strings"
	"time"
)

// Rows is a part of a COPY in Postgres's binary format. Writing it field by
// field spares the boxing, the type look-ups and the extra round trip of
// pgx.CopyFrom, on the path that every operation takes.
type Rows struct {
	data []byte
}

// Row starts a row of so many fields.
func (r *Rows) Row(fields uint16) *Rows {
	r.data = binary.BigEndian.AppendUint16(r.data, fields)
	return r
}

func (r *Rows) field(size int) []byte { return binary.BigEndian.AppendUint32(r.data, uint32(size)) }

// Null adds a NULL.
func (r *Rows) Null() *Rows {
	r.data = r.field(-1)
	return r
}

// Text adds a text.
func (r *Rows) Text(text string) *Rows {
	r.data = append(r.field(len(text)), text...)
	return r
}

// TextOrNull adds a text, or NULL for the empty one.
func (r *Rows) TextOrNull(text string) *Rows {
	if text == "" {
		return r.Null()
	}
	return r.Text(text)
}

// Bytes adds a bytea or a json, or NULL for nil.
func (r *Rows) Bytes(value []byte) *Rows {
	if value == nil {
		return r.Null()
	}
	r.data = append(r.field(len(value)), value...)
	return r
}

// JSONB adds a jsonb.
func (r *Rows) JSONB(text []byte) *Rows {
	const formatVersion = 1
	r.data = append(append(r.field(len(text)+1), formatVersion), text...)
	return r
}

// Bool adds a boolean.
func (r *Rows) Bool(value bool) *Rows {
	if value {
		return r.Text("\x01")
	}
	return r.Text("\x00")
}

// Int adds an integer.
func (r *Rows) Int(n int) *Rows {
	r.data = binary.BigEndian.AppendUint32(r.field(4), uint32(n))
	return r
}

// Bigint adds a bigint.
func (r *Rows) Bigint(n int64) *Rows {
	r.data = binary.BigEndian.AppendUint64(r.field(8), uint64(n))
	return r
}

// BigintOrNull adds a bigint, or NULL for zero.
func (r *Rows) BigintOrNull(n int64) *Rows {
	if n == 0 {
		return r.Null()
	}
	return r.Bigint(n)
}

// Time adds a timestamptz.
func (r *Rows) Time(t time.Time) *Rows {
	const postgresEpoch = 946_684_800_000_000 // 2000-01-01, in microseconds
	return r.Bigint(t.UnixMicro() - postgresEpoch)
}

// Numeric adds a numeric given as digits with an optional point, or NULL for
// the empty text. Postgres takes them in groups of four around the point.
func (r *Rows) Numeric(decimal string) *Rows {
	if decimal == "" {
		return r.Null()
	}
	whole, fraction, _ := strings.Cut(decimal, ".")
	before, after := (len(whole)+3)/4, (len(fraction)+3)/4
	r.data = r.field(8 + 2*(before+after))
	for _, word := range [...]int{before + after, before - 1, 0, len(fraction)} { // groups, weight, sign, scale
		r.data = binary.BigEndian.AppendUint16(r.data, uint16(word))
	}
	for start := len(whole) - 4*before; start < len(whole); start += 4 {
		r.data = binary.BigEndian.AppendUint16(r.data, digitGroup(whole, start))
	}
	for start := 0; start < len(fraction); start += 4 {
		r.data = binary.BigEndian.AppendUint16(r.data, digitGroup(fraction, start))
	}
	return r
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
