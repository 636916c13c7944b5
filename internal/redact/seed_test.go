package redact_test

import (
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/keypair"

	"github.com/tidemark/tidemark/internal/redact"
)

func TestScrubTakesSeedsAndLeavesWhatOnlyLooksLikeOne(t *testing.T) {
	pair := keypair.Root("a test")
	seed, mistyped := pair.Seed(), "SA"+strings.Repeat("A", 54)
	for text, want := range map[string]string{
		seed + seed:                          "[REDACTED][REDACTED]",
		"KEYS" + strings.ToLower(seed) + "A": "KEYS[REDACTED]A",
		pair.Address():                       pair.Address(),
		mistyped:                             mistyped,
	} {
		if got := redact.Scrub(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
