package ledger

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxDifferences = 100
	maxPathLength  = 200
)

// Difference is one field in which two payloads differ. A side that lacks the
// field is nil.
type Difference struct {
	Path      string         `json:"path"`
	Stored    jsontext.Value `json:"stored,omitzero"`
	Delivered jsontext.Value `json:"delivered,omitzero"`
}

// Diff lists the first fields in which two canonical payloads materially differ.
//
// A payload must keep whatever its source knew, so some sources give the same
// event another fingerprint. These differences are not material: a muxed field
// that an older Horizon leaves out, Horizon's stub for an unknown type, a value
// that only one side redacts, an explicit schemaVersion of 1, and a transfer from
// or to an asset's issuer that another Horizon calls a mint or a burn.
func Diff(kind StreamKind, stored, delivered []byte) ([]Difference, error) {
	var parser Parser
	a, err := parser.ParseStored(stored)
	if err != nil {
		return nil, err
	}
	b, err := parser.ParseStored(delivered)
	if err != nil {
		return nil, err
	}
	if kind == HorizonStream && (a.Get("type").Is(UnknownType) || b.Get("type").Is(UnknownType)) {
		return nil, nil
	}
	if kind == HorizonStream {
		spellIssuersAlike(a)
		spellIssuersAlike(b)
	}
	d := differ{kind: kind}
	d.compare("", a, b)
	return d.found, nil
}

// spellIssuersAlike turns each transfer from an asset's issuer into a mint, and
// each to it into a burn. In protocols 20 to 22, Horizon's settings decide which
// of the two it serves.
func spellIssuersAlike(op *Value) {
	changes := op.Get("asset_balance_changes").Items()
	for i := range changes {
		change, issuer := &changes[i], changes[i].Get("asset_issuer").Text()
		if !change.Get("type").Is("transfer") || issuer == "" {
			continue
		}
		kind, side := "mint", "from"
		switch fromIssuer, toIssuer := change.Get("from").Is(issuer), change.Get("to").Is(issuer); {
		case fromIssuer == toIssuer:
			continue
		case toIssuer:
			kind, side = "burn", "to"
		}
		change.Get("type").SetText(kind)
		change.Remove(func(member *Value) bool { return string(member.Name()) == side })
	}
}

type differ struct {
	kind  StreamKind
	found []Difference
}

func (d *differ) compare(path string, a, b *Value) {
	switch {
	case len(d.found) == maxDifferences || d.excused(path, a, b) || d.excused(path, b, a):
	case a.Kind() != b.Kind() || !bytes.Equal(a.Bytes(), b.Bytes()):
		path = strings.ToValidUTF8(path[:min(len(path), maxPathLength)], "")
		d.found = append(d.found, Difference{path, spell(a), spell(b)})
	case a.Kind() == Array:
		for i := range max(len(a.items), len(b.items)) {
			d.compare(path+"["+strconv.Itoa(i)+"]", at(a.items, i), at(b.items, i))
		}
	case a.Kind() == Object:
		d.compareMembers(path, a.items, b.items)
	}
}

// compareMembers walks two sorted lists side by side.
func (d *differ) compareMembers(path string, a, b []Value) {
	if path != "" {
		path += "."
	}
	for len(a) > 0 || len(b) > 0 {
		switch {
		case len(b) == 0 || len(a) > 0 && byName(a[0], b[0]) < 0:
			d.compare(path+string(a[0].name), &a[0], nil)
			a = a[1:]
		case len(a) == 0 || byName(a[0], b[0]) > 0:
			d.compare(path+string(b[0].name), nil, &b[0])
			b = b[1:]
		default:
			d.compare(path+string(a[0].name), &a[0], &b[0])
			a, b = a[1:], b[1:]
		}
	}
}

// excused reports whether v says no more than other does.
func (d *differ) excused(path string, v, other *Value) bool {
	switch {
	case d.kind == ClaimedStream:
		return false
	case v == nil && path == "schemaVersion":
		return other.Is("1")
	case v == nil:
		return d.kind == HorizonStream && (strings.HasSuffix(path, "_muxed") || strings.HasSuffix(path, "_muxed_id"))
	default:
		return d.kind == PushedStream && other != nil && v.Is(Redacted)
	}
}

func at(items []Value, i int) *Value {
	if i < len(items) {
		return &items[i]
	}
	return nil
}

func spell(v *Value) jsontext.Value {
	if v == nil {
		return nil
	}
	return v.Append(nil)
}
