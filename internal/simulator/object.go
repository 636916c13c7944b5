package simulator

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// An object is a JSON object taken apart for editing, with its members in their order. A record is parsed into one only
// if it must differ from its stored bytes, since parsing is slow.
type object []member

// A member is a name and its raw JSON value. An empty value stands for absence.
type member struct{ name, value string }

func newMember(name, value string) member {
	valid := jsontext.Value(value).IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if value != "" && !valid {
		panic(fmt.Sprintf("simulator: the value %q for %s is not JSON; a string needs its quotes", value, name))
	}
	return member{name, value}
}

func parseObject(text string) object {
	var o object
	decoder := jsontext.NewDecoder(strings.NewReader(text))
	must(decoder.ReadToken())
	for decoder.PeekKind() != '}' {
		name := must(decoder.ReadToken()).String()
		o = append(o, member{name, string(must(decoder.ReadValue()))})
	}
	return o
}

func (o object) index(name string) int {
	return slices.IndexFunc(o, func(m member) bool { return m.name == name })
}

func (o object) get(name string) string {
	if i := o.index(name); i >= 0 {
		return o[i].value
	}
	return ""
}

func (o *object) set(members ...member) {
	for _, m := range members {
		if i := o.index(m.name); i >= 0 {
			(*o)[i] = m
		} else {
			*o = append(*o, m)
		}
	}
}

// revise edits the object that was last written, from start on.
func (w *writer) revise(start int, edit func(*object)) {
	record := parseObject(string(w.buf[start:]))
	edit(&record)

	flat := writer{}
	flat.begin("{")
	for _, m := range record {
		if m.value != "" {
			flat.escaped("", m.name)
			flat.put(":" + m.value)
		}
	}
	flat.close("}")
	value := jsontext.Value(flat.buf)
	prefix := indentation[1 : 1+2*w.depth]
	_ = value.Indent(jsontext.WithIndent("  "), jsontext.WithIndentPrefix(prefix)) // every part is valid
	w.buf = append(w.buf[:start], value...)
}

// compact puts the value that was last written, from start on, on one line.
func (w *writer) compact(start int) {
	value := jsontext.Value(w.buf[start:])
	_ = value.Compact() // the writer's output is valid
	w.buf = append(w.buf[:start], value...)
}
