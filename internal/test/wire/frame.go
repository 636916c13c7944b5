package wire

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
)

const (
	lengthSize = 4
	maxLength  = 1 << 30 // Postgres's own limit

	sslRequestCode = 80877103
	gssRequestCode = 80877104
)

// A framer splits a stream into messages.
type framer struct {
	in  *bufio.Reader
	raw []byte // the last message as it came, header and all
}

func newFramer(r io.Reader) *framer { return &framer{in: bufio.NewReaderSize(r, chunkSize)} }

// next reads a message, which has a type byte unless it opens the connection.
func (f *framer) next(typed bool) (Message, error) {
	var m Message
	start := 0
	if typed {
		start = 1
	}
	header, err := f.in.Peek(start + lengthSize)
	if err != nil {
		return m, err
	}
	if typed {
		m.Type = header[0]
	}
	length := int(binary.BigEndian.Uint32(header[start:]))
	if length < lengthSize || length > maxLength {
		return m, fmt.Errorf("a message of %d bytes", length)
	}
	f.raw = slices.Grow(f.raw[:0], start+length)[:start+length]
	_, err = io.ReadFull(f.in, f.raw)
	m.Body = f.raw[start+lengthSize:]
	return m, err
}

// hasNext reports whether a typed message can be read without waiting.
func (f *framer) hasNext() bool {
	if f.in.Buffered() < 1+lengthSize {
		return false
	}
	header, _ := f.in.Peek(1 + lengthSize)
	return f.in.Buffered() > int(binary.BigEndian.Uint32(header[1:]))
}

func asksForEncryption(m Message) bool {
	if m.Type != Startup || len(m.Body) != 4 {
		return false
	}
	code := binary.BigEndian.Uint32(m.Body)
	return code == sslRequestCode || code == gssRequestCode
}
