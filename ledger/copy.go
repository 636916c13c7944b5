package ledger

import (
	"context"
	"io"
	"sync"
)

const (
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyTrailer = "\xff\xff"
	copyChunk   = 60 << 10 // just under what pgconn sends at once
)

// Copy runs COPY into target, such as "tidemark.t (a, b)", with the rows that
// write adds for each item. It does nothing if there are none. Rows are written
// while Postgres takes the earlier ones.
func Copy[T any](ctx context.Context, tx Tx, target string, items []T, write func(*Rows, T)) error {
	source := &copySource[T]{items: items, write: write, rows: Rows{[]byte(copyHeader)}}
	if source.fill(); len(source.unread) == len(copyHeader+copyTrailer) {
		return nil
	}
	defer source.close()
	_, err := tx.Pgx.Conn().PgConn().CopyFrom(ctx, source, tx.SQL("copy "+target+" from stdin (format binary)"))
	return err
}

type copySource[T any] struct {
	mu     sync.Mutex // after an error, pgconn's goroutine may still be reading
	items  []T
	write  func(*Rows, T)
	rows   Rows
	unread []byte
}

func (s *copySource[T]) fill() {
	for ; len(s.items) > 0 && len(s.rows.data) < copyChunk; s.items = s.items[1:] {
		s.write(&s.rows, s.items[0])
	}
	if len(s.items) == 0 {
		s.rows.data = append(s.rows.data, copyTrailer...)
	}
	s.unread, s.rows.data = s.rows.data, s.rows.data[:0]
}

func (s *copySource[T]) Read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unread) == 0 {
		if len(s.items) == 0 {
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
	s.items, s.unread = nil, nil
}
