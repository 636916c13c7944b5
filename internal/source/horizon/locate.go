package horizon

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/source"
)

// located is the place of a transaction or an operation on the chain.
type located struct {
	Token      int64 `json:"paging_token,string"`
	Operations int   `json:"operation_count"` // of a transaction
}

// Locate returns the tokens of a transaction's operations, or of a G account's
// newest. It returns none for what the host does not know, or does not index.
func (h Source) Locate(ctx context.Context, hashOrAccount string, limit int) (tokens []int64, err error) {
	const hashLength = 64
	switch {
	case len(hashOrAccount) == hashLength:
		var t located
		t, err = fetchOne[located](ctx, h, source.Request{Path: "/transactions/" + hashOrAccount})
		for i := range min(t.Operations, limit) {
			tokens = append(tokens, t.Token+int64(i)+1)
		}
	case strings.HasPrefix(hashOrAccount, "G"):
		var page []located
		query := url.Values{"order": {"desc"}, "limit": {strconv.Itoa(limit)}}
		page, err = fetchPage[located](ctx, h, source.Request{Path: feedPath(hashOrAccount), Query: query})
		for _, operation := range page {
			tokens = append(tokens, operation.Token)
		}
	}
	if err != nil && source.StatusOf(err) != http.StatusNotFound {
		return nil, err
	}
	return tokens, nil
}
