package listener

import "github.com/tidemark/tidemark/internal/source"

// Position is a place on the chain: [Oldest], [Now], [AtLedger] or a paging token. The zero value is no place.
// Positions can be compared with ==.
type Position struct{ at source.Position }

var (
	// Oldest is the oldest ledger that any of a stream's endpoints has.
	Oldest = Position{source.Oldest}
	// Now is the end of the newest ledger. As a start, it is the next ledger to close.
	Now = Position{source.Now}
)

// AtLedger is a ledger's position. It includes the ledger, as a start and as an end.
func AtLedger(sequence uint32) Position { return Position{source.AtLedger(sequence)} }

// ParsePosition reads "oldest", "now", "ledger:N" or a paging token. A token excludes its operation as a start, and
// includes it as an end.
func ParsePosition(text string) (Position, error) {
	at, err := source.ParsePosition(text)
	return Position{at}, err
}

// UnmarshalText is [ParsePosition], for flags and files.
func (p *Position) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePosition(string(text))
	return err
}

// String returns the text that [ParsePosition] reads.
func (p Position) String() string { return p.at.String() }

// IsZero reports whether no position was given.
func (p Position) IsZero() bool { return p.at.IsZero() }
