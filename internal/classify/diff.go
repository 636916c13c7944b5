package classify

import (
	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/internal/operation"
	"github.com/tidemark/tidemark/internal/redact"
	"github.com/tidemark/tidemark/ledger"
)

// Diff lists the first fields in which two payloads of one event differ in what they say.
//
// Except in a claimed stream, an explicit schemaVersion of 1 is the same as none. In a pushed event, a value that only
// one side redacts is no difference. For operations, see [operation.Diff].
func Diff(kind ledger.StreamKind, stored, delivered []byte) (differences []ledger.Difference, err error) {
	a, b, err := canonical.ParseBoth(stored, delivered)
	if err != nil {
		return nil, err
	}
	var found []canonical.Difference
	switch kind {
	case ledger.HorizonStream:
		found = operation.Diff(a, b, isDefaultVersion)
	case ledger.PushedStream:
		found = canonical.Diff(a, b, func(path string, value, other *canonical.Value) bool {
			return isDefaultVersion(path, value, other) || other != nil && value.Is(redact.Placeholder)
		})
	default:
		found = canonical.Diff(a, b, nil)
	}
	for _, difference := range found {
		differences = append(differences, ledger.Difference(difference))
	}
	return differences, nil
}

func isDefaultVersion(path string, value, other *canonical.Value) bool {
	return value == nil && path == "schemaVersion" && other.Is("1")
}
