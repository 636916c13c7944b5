package canonical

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

// Excuse reports whether a field's value, which may be nil, says no more than the other side's. Such a field is no
// difference. It is asked both ways round.
type Excuse func(path string, value, other *Value) bool

// Diff lists the first 100 fields in which two values differ. The excuse may be nil.
func Diff(stored, delivered *Value, excuse Excuse) []Difference {
	d := differ{excused: excuse}
	if excuse == nil {
		d.excused = func(string, *Value, *Value) bool { return false }
	}
	d.compare("", stored, delivered)
	return d.found
}

// ParseBoth parses two stored payloads, to compare them.
func ParseBoth(stored, delivered []byte) (a, b *Value, err error) {
	var parser Parser
	if a, err = parser.ParseStored(stored); err != nil {
		return nil, nil, err
	}
	b, err = parser.ParseStored(delivered)
	return a, b, err
}

type differ struct {
	excused Excuse
	found   []Difference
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
