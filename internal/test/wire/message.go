package wire

import (
	"bytes"
	"sync/atomic"
)

// Direction is the way that a message travels.
type Direction int

// The two directions.
const (
	ToServer Direction = iota
	ToClient
)

// Type bytes that hooks often look for. Postgres gives some letters another
// meaning in the other direction, so check that too.
const (
	Startup  byte = 0   // to the server: opens a connection or cancels a query, and has no type byte
	Query    byte = 'Q' // to the server
	Parse    byte = 'P' // to the server
	Bind     byte = 'B' // to the server
	Execute  byte = 'E' // to the server
	Sync     byte = 'S' // to the server
	CopyData byte = 'd' // either way
	CopyDone byte = 'c' // either way

	CommandComplete byte = 'C' // to the client
	ReadyForQuery   byte = 'Z' // to the client

	password       byte = 'p' // to the server
	copyFail       byte = 'f' // to the server
	copyInResponse byte = 'G' // to the client
	authentication byte = 'R' // to the client
)

// Message is one message of the Postgres protocol.
type Message struct {
	Conn      int // numbers the proxy's connections from 1
	Direction Direction
	Type      byte
	Body      []byte // without type and length; valid only until the hook returns

	sql string
}

// SQL is the statement that the message runs: the text of a Query, or that of
// the prepared statement named by a Bind. It is empty for other messages, so a
// hook sees each execution once, whether or not the client caches statements.
func (m Message) SQL() string { return m.sql }

// Verdict is what becomes of a message.
type Verdict int

const (
	// Pass delivers the message.
	Pass Verdict = iota
	// Cut breaks the connection in place of the message. Earlier ones arrive.
	Cut
	// LoseAnswer delivers the message, with the rest of its request up to the Sync
	// or the end of the COPY data, and breaks the connection when the server has
	// finished with it. The client hears none of the answer. A message on its way
	// to the client is delivered, and is the last.
	LoseAnswer
	// Stall stops this direction for good, from this message on, as a frozen peer
	// would. The server's end stays open, with its locks, even if the client hangs
	// up: until the server closes it or [Proxy.CutAll] is called.
	Stall
)

// A Hook decides a message's verdict. It is called from many goroutines, in order for each
// direction of a connection, and may block to hold that direction for a while,
// along with any messages that arrived in the same packet.
type Hook func(Message) Verdict

// Once gives the verdict to the first message that matches, and passes all others.
func Once(verdict Verdict, matches func(Message) bool) Hook {
	var spent atomic.Bool
	return func(m Message) Verdict {
		if !spent.Load() && matches(m) && spent.CompareAndSwap(false, true) {
			return verdict
		}
		return Pass
	}
}

// statements holds the text of a connection's prepared statements by name.
type statements map[string]string

// follow takes note of a message to the server, and returns the SQL that it runs.
func (s statements) follow(m Message) string {
	switch m.Type {
	case Query:
		sql, _ := twoStrings(m.Body)
		return sql
	case Parse:
		name, sql := twoStrings(m.Body)
		s[name] = sql
	case Bind:
		_, name := twoStrings(m.Body)
		return s[name]
	}
	return ""
}

func twoStrings(body []byte) (string, string) {
	first, rest, _ := bytes.Cut(body, []byte{0})
	second, _, _ := bytes.Cut(rest, []byte{0})
	return string(first), string(second)
}
