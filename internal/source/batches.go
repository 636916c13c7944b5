package source

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/chain"
)

const (
	batchBytes = 10 << 20
	queueBytes = 4 << 20

	// linger is how long a batch may wait to fill while more is ready to be
	// read. At the tip it never waits.
	linger = 200 * time.Millisecond
)

// ReadBatches reads as [Reader.Read] does, and meanwhile hands write what has arrived
// since its last call as one chunk. Everything before a halt is written first.
func (r *Reader) ReadBatches(ctx context.Context, from chain.Bookmark, until int64, write func(context.Context, Chunk) error) error {
	chunks := NewQueue[Chunk](queueBytes)
	group, ctx := errgroup.WithContext(ctx)
	var readErr error
	group.Go(func() error {
		defer chunks.Close()
		readErr = r.Read(ctx, from, until, func(chunk Chunk) error { return chunks.Put(ctx, chunk, chunk.Size) })
		return nil
	})
	group.Go(func() error {
		for batch, ok := chunks.Take(ctx); ok; batch, ok = chunks.Take(ctx) {
			for began := time.Now(); len(batch.Items) < r.BatchSize && batch.Size < batchBytes && time.Since(began) < 2*linger; {
				deadline := began
				if batch.More {
					deadline = began.Add(linger)
				}
				next, ok := chunks.TakeBy(ctx, deadline)
				if !ok {
					break
				}
				batch.add(next)
			}
			if err := write(ctx, batch); err != nil {
				return err
			}
		}
		return context.Cause(ctx)
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return readErr
}

func (c *Chunk) add(next Chunk) {
	c.Items, c.Unwanted = append(c.Items, next.Items...), append(c.Unwanted, next.Unwanted...)
	c.To, c.More = next.To, next.More
	c.PassedOver += next.PassedOver
	c.Size += next.Size
}
