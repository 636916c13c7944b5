// Package access holds the API's bearer tokens, each with its holder's name and its role.
package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Role is what a token may do.
type Role string

// The roles.
const (
	Ingest Role = "ingest" // push events
	Read   Role = "read"   // read the feed
	Admin  Role = "admin"  // everything but pushing
)

// Roles lists every role.
var Roles = []Role{Ingest, Read, Admin}

// shortestToken is the length below which a token could be guessed.
const shortestToken = 16

// Bearer is the holder of a token. The audit log shows its name as the actor.
type Bearer struct {
	Name string
	Role Role

	digest [sha256.Size]byte
}

// Keyring holds the tokens' digests. The zero value admits nobody.
type Keyring struct {
	bearers []Bearer
}

// Add stores a token's digest, with its holder's name and role.
func (k *Keyring) Add(name string, role Role, token string) error {
	token = strings.TrimSpace(token)
	_, taken := k.Find(token)
	switch {
	case name == "" || slices.ContainsFunc(k.bearers, func(b Bearer) bool { return b.Name == name }):
		return errors.New("name: takes a name that no other token has")
	case !slices.Contains(Roles, role):
		return errors.New("role: takes ingest, read or admin")
	case len(token) < shortestToken:
		return fmt.Errorf("token: it is too short; use %d characters or more, such as from `openssl rand -hex 32`",
			shortestToken)
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }):
		return errors.New("token: takes one line of ASCII, with no spaces or quotes")
	case taken:
		return errors.New("token: another token is the same")
	}
	k.bearers = append(k.bearers, Bearer{name, role, sha256.Sum256([]byte(token))})
	return nil
}

// Find returns a token's bearer, in a time that does not depend on how near a guess is.
func (k *Keyring) Find(token string) (found Bearer, ok bool) {
	digest := sha256.Sum256([]byte(token))
	for _, b := range k.bearers {
		if subtle.ConstantTimeCompare(digest[:], b.digest[:]) == 1 {
			found, ok = b, true
		}
	}
	return found, ok
}

// Has reports whether any token has the role.
func (k *Keyring) Has(role Role) bool {
	return slices.ContainsFunc(k.bearers, func(b Bearer) bool { return b.Role == role })
}
