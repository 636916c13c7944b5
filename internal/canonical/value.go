package canonical

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Kind is the JSON type of a [Value].
type Kind uint8

// The kinds of value. Absent is that of a member that does not exist.
const (
	Absent Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
)

// Value is a JSON tree in canonical form. One parse serves the fingerprint, the
// filter and the projections. A nil *Value reads as [Absent], so look-ups chain.
type Value struct {
	name  []byte // as a member of an object
	text  []byte
	items []Value
	kind  Kind
	plain bool // neither name nor text needs a JSON escape
}

// NewString returns a string value. The text must have been through [Escape].
func NewString(text string) Value { return Value{kind: String, text: []byte(text)} }

// NewObject returns an object with no members.
func NewObject() Value { return Value{kind: Object} }

// Kind returns the value's JSON type.
func (v *Value) Kind() Kind {
	if v == nil {
		return Absent
	}
	return v.kind
}

// Name returns the value's name in its object. The caller must not change it.
func (v *Value) Name() []byte { return v.name }

// Bytes returns a string's content, or a number's or boolean's spelling, and
// nil for the rest. The caller must not change it.
func (v *Value) Bytes() []byte {
	if v.Kind() <= Null {
		return nil
	}
	return v.text
}

// Text returns a copy of [Value.Bytes].
func (v *Value) Text() string { return string(v.Bytes()) }

// Is reports whether [Value.Bytes] equals text.
func (v *Value) Is(text string) bool { return string(v.Bytes()) == text }

// Int reads a whole number, be it written as a number or as a string.
func (v *Value) Int() (n int64, ok bool) {
	n, err := strconv.ParseInt(string(v.Bytes()), 10, 64)
	return n, err == nil
}

// Items returns an array's elements, or an object's members in order of name.
func (v *Value) Items() []Value {
	if v == nil {
		return nil
	}
	return v.items
}

// Get returns an object's member, or nil.
func (v *Value) Get(name string) *Value {
	if v.Kind() == Object {
		for i := range v.items {
			if string(v.items[i].name) == name {
				return &v.items[i]
			}
		}
	}
	return nil
}

// Set adds a member to an object or replaces one.
func (v *Value) Set(name string, member Value) {
	member.name, member.plain = []byte(name), false
	if i, found := slices.BinarySearchFunc(v.items, member, byName); found {
		v.items[i] = member
	} else {
		v.items = slices.Insert(v.items, i, member)
	}
}

// SetText turns the value into a string, as [NewString] would make it.
func (v *Value) SetText(text string) { *v = Value{name: v.name, kind: String, text: []byte(text)} }

// Remove deletes the members or elements for which drop returns true.
func (v *Value) Remove(drop func(*Value) bool) {
	kept := 0
	for i := range v.items {
		if drop(&v.items[i]) {
			continue
		}
		if kept < i {
			v.items[kept] = v.items[i]
		}
		kept++
	}
	v.items = v.items[:kept]
}

// Append appends the canonical form to dst.
func (v *Value) Append(dst []byte) []byte {
	switch v.kind {
	case String:
		return appendQuoted(dst, v.text, v.plain)
	case Array, Object:
		brackets := "[]"
		if v.kind == Object {
			brackets = "{}"
		}
		dst = append(dst, brackets[0])
		for i := range v.items {
			item := &v.items[i]
			if i > 0 {
				dst = append(dst, ',')
			}
			if v.kind == Object {
				dst = append(appendQuoted(dst, item.name, item.plain), ':')
			}
			dst = item.Append(dst)
		}
		return append(dst, brackets[1])
	default:
		return append(dst, v.text...)
	}
}

func appendQuoted(dst, text []byte, plain bool) []byte {
	if plain {
		return append(append(append(dst, '"'), text...), '"')
	}
	dst, _ = jsontext.AppendQuote(dst, text) // fails only for bytes that Escape has replaced
	return dst
}

func byName(a, b Value) int { return bytes.Compare(a.name, b.name) }
