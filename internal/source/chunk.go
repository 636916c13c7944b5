package source

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"sync"

	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/internal/chain"
	"github.com/tidemark/tidemark/internal/classify"
	"github.com/tidemark/tidemark/internal/operation"
	"github.com/tidemark/tidemark/ledger"
)

// Chunk is the next part of a stream: all that it keeps of the operations past the token After, up to To.
type Chunk struct {
	Items      []*classify.Item
	After      int64
	To         chain.Bookmark
	PassedOver int     // operations that failed, or that the filter dropped
	Unwanted   []int64 // the tokens of those that the filter dropped
	Size       int     // an estimate of the items' memory, in bytes
	More       bool    // the source has more that is ready to be read
}

// Operation is a successful operation as a transport has read it.
type Operation struct {
	Token   int64                // zero if it has no valid one, and so no place on the chain
	Payload *canonical.Value     // in the form of Horizon's JSON, whatever the transport
	Invalid *ledger.InvalidError // set if it is not a valid operation
}

// MakeChunk turns operations into a chunk's items: normalised, classified, filtered and fingerprinted. That is all the
// work that an operation needs, so it is done side by side with other reads and before any lock is taken.
//
// The filter comes first, since a transaction may cost a request. Then attach is called with the indexes of the
// operations that are kept, and must call [operation.Attach] for each that has a transaction.
func (r *Reader) MakeChunk(
	ctx context.Context, operations []Operation, attach func(kept []int) error,
) (Chunk, error) {
	all := make([]classify.Item, len(operations))
	items, payloads := make([]*classify.Item, len(operations)), make([]*canonical.Value, len(operations))
	for i, op := range operations {
		items[i], payloads[i] = &all[i], op.Payload
		op.identify(items[i])
		r.Rules.Classify(items[i], op.Payload)
	}
	chunk, kept, err := r.filter(ctx, items, payloads)
	if err != nil {
		return Chunk{}, err
	}
	if err := attach(kept); err != nil {
		return Chunk{}, err
	}

	scratch := payloadBuffers.Get().(*[]byte)
	defer payloadBuffers.Put(scratch)
	for i, item := range chunk.Items {
		payload := payloads[kept[i]]
		r.Rules.AddTransaction(item, payload)
		*scratch = payload.Append((*scratch)[:0])
		item.SetPayload(slices.Clone(*scratch))
		chunk.Size += item.Size()
	}
	return chunk, nil
}

var payloadBuffers = sync.Pool{New: func() any { return new([]byte) }}

// identify normalises the operation's payload, and gives an item its id, token and type.
func (op Operation) identify(item *classify.Item) {
	item.PagingToken, item.Invalid = op.Token, op.Invalid
	if op.Invalid != nil {
		id := operation.ID(op.Payload).Bytes()
		item.OperationID = string(bytes.ToValidUTF8(id[:min(len(id), 100)], nil))
		return
	}
	operation.Normalise(op.Payload)
	item.OperationID, item.Type = strconv.FormatInt(op.Token, 10), operation.Type(op.Payload).Text()
}

// filter returns a chunk of the items that the stream keeps, and their indexes.
func (r *Reader) filter(
	ctx context.Context, items []*classify.Item, payloads []*canonical.Value,
) (chunk Chunk, kept []int, err error) {
	if r.Rules.Filter.IsZero() && r.Only == nil {
		kept = make([]int, len(items))
		for i := range kept {
			kept[i] = i
		}
		return Chunk{Items: items}, kept, nil
	}
	keeps, err := r.Rules.Keeps(ctx, r.WatchList, r.Only, items, payloads)
	if err != nil {
		return Chunk{}, nil, err
	}
	for i, item := range items {
		if keeps[i] {
			// The copy lets the array of all the items be freed.
			chunk.Items, kept = append(chunk.Items, new(*item)), append(kept, i)
		} else {
			chunk.Unwanted = append(chunk.Unwanted, item.PagingToken)
		}
	}
	chunk.PassedOver = len(chunk.Unwanted)
	return chunk, kept, nil
}
