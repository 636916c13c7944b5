package commit

import (
	"context"

	"github.com/tidemark/tidemark/internal/postgres"
	"github.com/tidemark/tidemark/internal/store/worklist"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/quarantine"
)

// Resolver replays and discards quarantine entries, in any number of streams.
type Resolver struct {
	DB postgres.DB
	// Open returns a stream's writer, and the way to read its operations again. For a replay, the writer must have the
	// stream's configuration.
	Open func(stream string) (*Writer, Refetch, error)
}

// Refetch reads operations from the chain again, and returns them by id. No transaction is open meanwhile.
type Refetch func(ctx context.Context, tokens []int64) (map[string]ledger.Event, error)

// Replay takes the chosen entries' events through the commit path again, in chain order.
func (r *Resolver) Replay(ctx context.Context, request quarantine.Request) (quarantine.Summary, error) {
	return r.resolve(ctx, request, (*Writer).replay)
}

// Discard gives up on the chosen entries' events.
func (r *Resolver) Discard(ctx context.Context, request quarantine.Request) (quarantine.Summary, error) {
	request.Refetch = false
	return r.resolve(ctx, request, (*Writer).discard)
}

// resolve calls act for each batch of each stream's chosen entries, and then releases the events that they held.
func (r *Resolver) resolve(
	ctx context.Context, request quarantine.Request,
	act func(*Writer, context.Context, []int64, replayOptions) ([]quarantine.EntryResult, error),
) (quarantine.Summary, error) {
	summary := quarantine.Summary{Counts: map[quarantine.Result]int64{}}
	selections, err := choose(ctx, r.DB, request)
	if err != nil {
		return summary, err
	}
	how := replayOptions{By: request.By, Force: request.Force, DryRun: request.DryRun}
	for _, selection := range selections {
		w, refetch, err := r.Open(selection.stream)
		if err != nil {
			return summary, err
		}
		for entries, err := range w.batches(ctx, selection) {
			if err == nil && request.Refetch {
				how.Refetched, err = refetch(ctx, tokensOf(entries))
			}
			if err != nil {
				return summary, err
			}
			results, err := act(w, ctx, worklist.IDs(entries), how)
			if err != nil {
				return summary, err
			}
			summarise(&summary, results, request.OnResult)
		}
		if !request.DryRun {
			if err := w.followUp(ctx, &summary, request.By); err != nil {
				return summary, err
			}
		}
	}
	return summary, nil
}

func tokensOf(entries []quarantine.Entry) []int64 {
	tokens := make([]int64, len(entries))
	for i, e := range entries {
		tokens[i] = e.PagingToken
	}
	return tokens
}

func summarise(summary *quarantine.Summary, results []quarantine.EntryResult, onResult func(quarantine.EntryResult)) {
	for _, result := range results {
		summary.Counts[result.Status]++
		if result.State == quarantine.Exhausted {
			summary.LeftExhausted++
		}
		if onResult != nil {
			onResult(result)
		}
	}
}
