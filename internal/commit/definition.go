package commit

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/tidemark/tidemark/internal/filter"
	"github.com/tidemark/tidemark/internal/postgres"
	"github.com/tidemark/tidemark/internal/store"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/quarantine"
)

// ErrOtherDefinition reports that a stream is stored with a definition that
// this process cannot write under.
var ErrOtherDefinition = errors.New("the database has another definition")

// Definition is what decides which events a stream applies and what they write.
// It is stored in the cursor row, so its JSON is a storage format.
type Definition struct {
	Account       string                `json:"account,omitzero"`
	Filter        filter.Filter         `json:"filter,omitzero"`
	KnownVersions []int64               `json:"known_versions"`
	Contracts     []quarantine.Contract `json:"contracts,omitempty"`
	Projections   []DefinedProjection   `json:"projections"`
	Retired       []string              `json:"retired,omitempty"`

	// Joined holds, for each projection that began in mid-history, the feed
	// position after which it did.
	Joined map[string]int64 `json:"joined,omitempty"`
}

// DefinedProjection identifies a projection's code.
type DefinedProjection struct {
	Name    string           `json:"name"`
	Order   projection.Order `json:"order"`
	Version string           `json:"version,omitzero"` // for SQL, its text
}

// Definition returns the part of the rules that every writer must share.
func (r *Rules) Definition() *Definition {
	d := &Definition{
		Account: r.Account, Filter: r.Filter.Sorted(),
		KnownVersions: r.Classifier.KnownVersions, Contracts: r.Classifier.Contracts,
	}
	for _, p := range r.Projections {
		d.Projections = append(d.Projections, DefinedProjection{p.Name, p.Order, p.Version})
	}
	return d
}

// ReadDefinition returns a stream's stored definition, or nil if it has none.
func ReadDefinition(ctx context.Context, db postgres.DB, stream string) (*Definition, error) {
	encoded, err := store.ReadDefinition(ctx, db, stream)
	if err != nil {
		return nil, err
	}
	return decodeDefinition(encoded)
}

func decodeDefinition(encoded []byte) (d *Definition, err error) {
	if encoded != nil {
		err = json.Unmarshal(encoded, &d)
	}
	return d, err
}

func (d *Definition) encode() []byte {
	// This fails only for text that is not UTF-8, which validation refuses.
	encoded, _ := json.Marshal(d, json.Deterministic(true))
	return encoded
}

// Digest is equal for definitions that come from equal configurations. It
// leaves out Retired and Joined, which come from the stream's past.
func (d *Definition) Digest() string {
	configured := *d
	configured.Retired, configured.Joined = nil, nil
	return fmt.Sprintf("%x", sha256.Sum256(configured.encode()))
}

// narrows says in which ways d keeps less than an older definition.
func (d *Definition) narrows(old *Definition) []string {
	ways := d.Filter.Narrows(old.Filter)
	if d.Account != "" && d.Account != old.Account {
		ways = append(ways, "only the feed of "+d.Account)
	}
	return ways
}

// Has reports whether the stream runs a projection of that name.
func (d *Definition) Has(name string) bool {
	return d != nil && slices.ContainsFunc(d.Projections, func(p DefinedProjection) bool { return p.Name == name })
}

// checkCompatible returns nil if a writer with definition d may write to a stream that has the stored one, and
// otherwise says how the stored one differs. The account, the filter and the projections must be the same, and d must
// declare every stored call. Known versions may differ: a writer that knows fewer only quarantines more.
func (d *Definition) checkCompatible(stored *Definition) error {
	if stored == nil {
		return errors.New("none is stored yet")
	}
	if d.Account != stored.Account || !reflect.DeepEqual(d.Filter, stored.Filter.Sorted()) {
		return errors.New("its filter differs")
	}
	for _, p := range slices.Concat(stored.Projections, d.Projections) {
		switch {
		case !d.Has(p.Name):
			return fmt.Errorf("it has the projection %q", p.Name)
		case !stored.Has(p.Name):
			return fmt.Errorf("it does not have the projection %q", p.Name)
		case !slices.Contains(d.Projections, p) || !slices.Contains(stored.Projections, p):
			return fmt.Errorf("its projection %q differs", p.Name)
		}
	}
	for _, contract := range stored.Contracts {
		i := slices.IndexFunc(d.Contracts, func(c quarantine.Contract) bool { return c.ID == contract.ID })
		if i < 0 {
			return fmt.Errorf("it declares the contract %s", contract.ID)
		}
		for _, call := range contract.Calls {
			if !slices.ContainsFunc(d.Contracts[i].Calls, sameDeclaration(call)) {
				return fmt.Errorf("it declares version %d of %s for contract %s",
					call.Version, call.Function, contract.ID)
			}
		}
	}
	return nil
}

// sameDeclaration returns a test for the declarations that say the same as d.
func sameDeclaration(d quarantine.Declaration) func(quarantine.Declaration) bool {
	return func(other quarantine.Declaration) bool {
		return d.Function == other.Function && d.Version == other.Version && d.FromLedger == other.FromLedger &&
			slices.Equal(d.Args, other.Args)
	}
}
