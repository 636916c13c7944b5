package postgres

import (
	"context"
	"encoding/binary"
	"io"
	"strings"
	"sync"
)

const (
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyTrailer = "\xff\xff"
	copyChunk   = 60 << 10 // just under what pgconn sends at once
)

// Copy adds rows to a table with COPY, and does nothing if there are none. It encodes them while Postgres takes the
// earlier ones.
func Copy[T any](ctx context.Context, tx Tx, table string, columns []Column[T], rows []T) error {
	if len(rows) == 0 {
		return nil
	}
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.name
	}
	source := &copySource[T]{rows: rows, columns: columns, buffer: []byte(copyHeader)}
	defer source.close()
	statement := "copy " + table + " (" + strings.Join(names, ", ") + ") from stdin (format binary)"
	_, err := tx.Pgx.Conn().PgConn().CopyFrom(ctx, source, tx.SQL(statement))
	return err
}

// copySource reads as rows in the binary format of COPY.
type copySource[T any] struct {
	mu      sync.Mutex // after an error, pgconn's goroutine may still be reading
	rows    []T        // not encoded yet
	columns []Column[T]
	buffer  []byte
	unread  []byte
}

func (s *copySource[T]) fill() {
	for ; len(s.rows) > 0 && len(s.buffer) < copyChunk; s.rows = s.rows[1:] {
		s.buffer = binary.BigEndian.AppendUint16(s.buffer, uint16(len(s.columns)))
		for _, column := range s.columns {
			s.buffer = column.encode(s.buffer, &s.rows[0])
		}
	}
	if len(s.rows) == 0 {
		s.buffer = append(s.buffer, copyTrailer...)
	}
	s.unread, s.buffer = s.buffer, s.buffer[:0]
}

func (s *copySource[T]) Read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unread) == 0 {
		if len(s.rows) == 0 {
			return 0, io.EOF
		}
		s.fill()
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *copySource[T]) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rows, s.unread = nil, nil
}
