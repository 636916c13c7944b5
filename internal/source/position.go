package source

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/chain"
)

// Position is a place on the chain as an operator writes it. The zero value is no place.
type Position struct {
	text   string
	token  int64
	ledger uint32
}

// The positions that only a source can turn into numbers.
var (
	Oldest = Position{text: "oldest"}
	Now    = Position{text: "now"}
)

// ParsePosition reads a paging token, ledger:N, oldest or now.
func ParsePosition(text string) (Position, error) {
	const takes = "takes a paging token, ledger:N, oldest or now"
	text = strings.ToLower(strings.TrimSpace(text))
	switch text {
	case "", Oldest.text, Now.text:
		return Position{text: text}, nil
	case "0": // the cursor that means this to Horizon
		return Oldest, nil
	}
	if number, ok := strings.CutPrefix(text, "ledger:"); ok {
		sequence, err := strconv.ParseUint(number, 10, 31)
		if err != nil || sequence == 0 || sequence == math.MaxInt32 {
			return Position{}, errors.New("it names no ledger, and " + takes)
		}
		return AtLedger(uint32(sequence)), nil
	}
	token, err := strconv.ParseUint(text, 10, 63)
	switch {
	case err != nil || token == math.MaxInt64:
		return Position{}, errors.New("it " + takes)
	case chain.LedgerOf(int64(token)) == 0:
		return Position{}, fmt.Errorf("%d is too small for a paging token; for a ledger, write ledger:%[1]d", token)
	}
	return AfterToken(int64(token)), nil
}

// AfterToken returns the position of a paging token.
func AfterToken(token int64) Position { return Position{text: fmt.Sprint(token), token: token} }

// AtLedger returns the position ledger:N.
func AtLedger(sequence uint32) Position {
	return Position{text: fmt.Sprint("ledger:", sequence), ledger: sequence}
}

func (p Position) String() string { return p.text }

// IsZero reports whether no position was given.
func (p Position) IsZero() bool { return p.text == "" }

// Start returns the token after which reading from a position begins. Reading from [Now] begins after the newest
// ledger, and reading from ledger:N includes that ledger.
func (r *Reader) Start(ctx context.Context, p Position) (int64, error) {
	switch {
	case p == Now:
		root, err := r.Root(ctx)
		return chain.FirstToken(root.Latest + 1), err
	case p == Oldest:
		oldest, err := r.Oldest(ctx)
		return chain.FirstToken(oldest), err
	case p.ledger > 0:
		return chain.FirstToken(p.ledger), nil
	}
	return p.token, nil
}

// End returns the last token that reading to a position includes, and [chain.Forever]
// for no position.
func (r *Reader) End(ctx context.Context, p Position) (int64, error) {
	start, err := r.Start(ctx, p)
	switch {
	case p.IsZero():
		return chain.Forever, nil
	case p == Now:
		return start - 1, err
	case p.token == 0:
		return chain.LastToken(chain.LedgerOf(start)), err
	}
	return start, err
}

// Precedes reports whether p, taken as a range's end, lies before start. It is false if only a source could tell.
func (p Position) Precedes(start Position) bool {
	end, after := p.token, start.token
	if p.ledger > 0 {
		end = chain.LastToken(p.ledger)
	}
	if start.ledger > 0 {
		after = chain.FirstToken(start.ledger)
	}
	return end != 0 && end < after
}
