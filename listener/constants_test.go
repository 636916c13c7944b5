package listener

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tidemark/tidemark/internal/query"
	"github.com/tidemark/tidemark/internal/streams"
)

// The public constants are literals, so that their documentation shows the values.
func TestPublicConstantsEqualTheInternalOnes(t *testing.T) {
	assert.Equal(t, streams.Pushed, PushedStream)
	assert.Equal(t, query.NotReached, NotReached)
}
