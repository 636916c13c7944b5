package ledger

import (
	"context"
	"errors"
	"fmt"
)

// Claim takes one event into a stream of the caller's own, inside the caller's
// transaction, and creates the stream if need be. Paging tokens must be
// positive and rise from one new event to the next.
//
// On [Applied], write the event's effects in the same transaction and commit.
// On [Duplicate], there is nothing to do. On [Rejected], the error is a
// [*ConflictError] or a [*StaleError]; only the rejection was written, so commit
// to keep it. After any other error, roll back.
func Claim(ctx context.Context, tx Tx, stream string, e Event) (Outcome, error) {
	if e.OperationID == "" || e.PagingToken <= 0 {
		return "", errors.New("an event needs an operation id and a positive paging token")
	}
	if err := CreateStream(ctx, tx.DB, stream, ClaimedStream); err != nil {
		return "", err
	}
	b, err := Open(ctx, tx, stream, nil)
	if err != nil {
		return "", err
	}
	if b.Cursor.Kind != ClaimedStream {
		return "", fmt.Errorf("stream %q belongs to a listener, whose projections a claim would bypass; use a name of your own", stream)
	}

	verdicts, err := b.Judge(ctx, []*Event{&e}, false)
	if err != nil {
		return "", err
	}
	switch verdict := verdicts[0]; {
	case verdict.Refusal != nil:
		if err := b.Reject(ctx, []Refused{{&e, verdict.Refusal}}); err != nil {
			return "", err
		}
		return Rejected, verdict.Refusal
	case !verdict.New():
		return verdict.Outcome, nil
	}

	b.Cursor.Advance(Position{Token: e.PagingToken})
	if err := b.Insert(ctx, []Row{b.Append(&e)}); err != nil {
		return "", err
	}
	if err := b.Save(ctx, nil); err != nil {
		return "", err
	}
	return Applied, nil
}
