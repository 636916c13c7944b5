package push

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidemark/tidemark/internal/canonical"
)

var (
	errNoBatch   = errors.New(`the body must be JSON such as {"events": […]}`)
	errBatchSize = fmt.Errorf("a batch takes 1 to %d events", MaxBatch)
)

// SplitBatch finds each event's bytes in {"events": […]} and does not validate
// them, so that one bad event does not fail the others.
func SplitBatch(body []byte) ([][]byte, error) {
	body = bytes.TrimPrefix(body, byteOrderMark)
	events, err := split(body)
	if errors.Is(err, errNoBatch) {
		body = flatten(body)
		events, err = split(body)
	}
	if errors.Is(err, errNoBatch) {
		if _, syntax := jsontext.NewDecoder(bytes.NewBuffer(body), canonical.Lenient...).ReadValue(); syntax != nil {
			return nil, fmt.Errorf("%w; %w", canonical.NotJSON(body, syntax), errNoBatch)
		}
	}
	return events, err
}

// split stops at the first event past the limit.
func split(body []byte) (events [][]byte, err error) {
	d := jsontext.NewDecoder(bytes.NewBuffer(body), canonical.Lenient...)
	next := func(kind jsontext.Kind) bool {
		token, err := d.ReadToken()
		return err == nil && token.Kind() == kind
	}
	if !next('{') {
		return nil, errNoBatch
	}
	for d.PeekKind() == '"' {
		if name, _ := d.ReadToken(); name.Kind() != '"' || name.String() != "events" {
			if d.SkipValue() != nil {
				return nil, errNoBatch
			}
			continue
		}
		if events != nil || !next('[') {
			return nil, errNoBatch
		}
		for events = [][]byte{}; d.PeekKind() != ']'; {
			event, err := d.ReadValue()
			if err != nil {
				return nil, errNoBatch
			}
			if len(events) == MaxBatch {
				return nil, errBatchSize
			}
			end := int(d.InputOffset())
			events = append(events, body[end-len(event):end])
		}
		next(']')
	}
	if !next('}') || events == nil {
		return nil, errNoBatch
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errNoBatch
	}
	if len(events) == 0 {
		return nil, errBatchSize
	}
	return events, nil
}

// flatten returns JSON with spaces for whatever nests far past [canonical.MaxDepth].
// The decoder gives up at 10,000 levels; with this it gets to the end, and the
// event is refused for its depth like any other.
func flatten(text []byte) []byte {
	const deepest = 2 * canonical.MaxDepth
	flat := bytes.Clone(text)
	depth, quoted, escaped := 0, false, false
	for i, c := range text {
		before := depth
		switch {
		case escaped:
			escaped = false
		case quoted:
			quoted, escaped = c != '"', c == '\\'
		case c == '"':
			quoted = true
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
		if min(before, depth) >= deepest {
			flat[i] = ' '
		}
	}
	return flat
}
