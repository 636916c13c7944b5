package access_test

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/app/access"
)

const token = "9f86d081884c7d65"

func TestKeyringFindsOnlyTheWholeToken(t *testing.T) {
	var keys access.Keyring
	if err := keys.Add("ops", access.Admin, " "+token+"\n"); err != nil {
		t.Fatal(err)
	}
	if bearer, found := keys.Find(token); !found || bearer.Name != "ops" || bearer.Role != access.Admin ||
		keys.Has(access.Ingest) {
		t.Errorf("got %+v, %v", bearer, found)
	}
	for _, guess := range []string{"", token[:15], token + "0", strings.ToUpper(token)} {
		if _, found := keys.Find(guess); found {
			t.Errorf("%q was admitted", guess)
		}
	}
}

func TestKeyringRefusesWeakAndAmbiguousTokensWithoutShowingThem(t *testing.T) {
	var keys access.Keyring
	if err := keys.Add("ops", access.Admin, token); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, role, token, want string }{
		{"", "read", token + "1", "name"},
		{"ops", "read", token + "1", "name"},
		{"b", "root", token + "1", "ingest, read or admin"},
		{"b", "read", token[:15], "too short"},
		{"b", "read", token, "the same"},
		{"b", "read", "# made in May\n" + token, "one line"},
		{"b", "read", `"` + token + `"`, "quotes"},
		{"b", "read", token + "\u200b", "ASCII"},
	} {
		if err := keys.Add(c.name, access.Role(c.role), c.token); err == nil ||
			!strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), token[:8]) {
			t.Errorf("%q: got %v, want %s", c, err, c.want)
		}
	}
}
