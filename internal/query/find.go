// Package query answers questions about what is stored: what became of an operation, and which deliveries were
// rejected. It changes nothing.
package query

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/redact"
	"github.com/tidemark/tidemark/internal/source"
	"github.com/tidemark/tidemark/internal/store"
	"github.com/tidemark/tidemark/internal/store/watch"
	"github.com/tidemark/tidemark/internal/streams"
)

// Found is the result of a search. The fields are those of listener.Found.
type Found struct {
	Kind       string
	Operations []OperationStatus
	Complete   bool
	Notes      []string
}

var (
	transactionHash = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)
	// addressShape matches a mistyped address: one with a character lost, added or replaced.
	addressShape = regexp.MustCompile(`^(?i:[GC][A-Z0-9]{53,57}|M[A-Z0-9]{66,70}|[A-Z0-9]{56}|[A-Z0-9]{69})$`)
)

// Find looks for an operation id, a transaction hash or an address in every stream.
// A mistyped address is a usage error, unless it is some event's id.
func Find(ctx context.Context, set *streams.Set, query string) (Found, error) {
	found := Found{Kind: "operation", Complete: true}
	query = strings.TrimSpace(query)
	if query == "" || len(query) > 1000 || redact.HasSeed(query) || canonical.Escape([]byte(query)) != query {
		return found, fault.Usage(
			"search for an operation id, a transaction hash or an address, and never for a secret seed")
	}
	s := &search{set: set, found: &found, answers: map[source.Source]located{}, scanLeft: scanTime}
	address, notAnAddress := watch.ParseAddress(query)
	if notAnAddress == nil {
		found.Kind, s.text = "account", address
	} else if transactionHash.MatchString(query) {
		found.Kind, s.text = "transaction", strings.ToLower(query)
	}

	cursors, err := store.ReadCursors(ctx, set.DB.DB)
	if err != nil {
		return found, err
	}
	// A stream with few events is soon searched, and leaves its time to the others.
	slices.SortStableFunc(cursors, func(a, b store.Cursor) int { return cmp.Compare(a.FeedPosition, b.FeedPosition) })
	for i, cursor := range cursors {
		var ids []string
		if found.Kind != "operation" {
			if ids, err = s.inStream(ctx, cursor, len(cursors)-i); err != nil {
				return found, err
			}
		}
		// Outside Horizon's streams an id can be any text, also a hash or an address.
		if (found.Kind == "operation" || !cursor.ReadsChain()) && !slices.Contains(ids, query) {
			ids = append(ids, query)
		}
		for _, id := range ids {
			status, err := statusOf(ctx, set, cursor.Stream, id)
			if err != nil {
				return found, err
			}
			if status.Status != "" {
				found.Operations = append(found.Operations, status)
			}
		}
	}
	slices.SortStableFunc(found.Operations, func(a, b OperationStatus) int {
		return strings.Compare(a.Stream, b.Stream)
	})
	if len(found.Operations) == 0 && notAnAddress != nil && addressShape.MatchString(query) {
		return found, fault.Usage("%w", notAnAddress)
	}
	return found, nil
}
