package config

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

func keysOf(t reflect.Type) (keys []string) {
	for i := range t.NumField() {
		if key := t.Field(i).Tag.Get("yaml"); key != "" {
			keys = append(keys, key)
		}
	}
	return keys
}

func fieldFor(v reflect.Value, key string) reflect.Value {
	for i := range v.NumField() {
		if key != "" && v.Type().Field(i).Tag.Get("yaml") == key {
			return v.Field(i)
		}
	}
	return reflect.Value{}
}

func inFileOrder(members map[string]yaml.Node) []string {
	return slices.SortedFunc(maps.Keys(members), func(a, b string) int {
		return cmp.Or(members[a].Line-members[b].Line, members[a].Column-members[b].Column)
	})
}

// keyNode returns a key's own node, which may stand a line above its value.
func keyNode(mapping *yaml.Node, key string, value *yaml.Node) *yaml.Node {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i]
		}
	}
	return value
}

func decodeScalar(text string, into reflect.Value) (err error) {
	if into.Type() != reflect.TypeFor[verbatim]() {
		if text, err = expand(text); err != nil {
			return err
		}
	}
	if target, ok := into.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return target.UnmarshalText([]byte(text))
	}
	if into.Kind() == reflect.String {
		into.SetString(text)
		return nil
	}
	// The library would read 1.5 into an integer as 1, and 010 as 8.
	if into.CanInt() || into.CanUint() {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return takes(into.Type())
		}
		text = strconv.FormatInt(n, 10)
	}
	if (&yaml.Node{Kind: yaml.ScalarNode, Value: text}).Decode(into.Addr().Interface()) != nil ||
		into.CanFloat() && (math.IsNaN(into.Float()) || math.IsInf(into.Float(), 0)) {
		return takes(into.Type())
	}
	return nil
}

// takes returns an error that says what kind of YAML value a Go type accepts.
func takes(t reflect.Type) error {
	switch t.Kind() {
	case reflect.Struct:
		if keys := keysOf(t); keys != nil {
			return fmt.Errorf("takes a mapping with the keys %s", strings.Join(keys, ", "))
		}
	case reflect.Map:
		return errors.New("takes a mapping")
	case reflect.Bool:
		return errors.New("takes true or false")
	case reflect.Float64:
		return errors.New("takes a number")
	case reflect.Int, reflect.Int64, reflect.Uint32:
		if t != reflect.TypeFor[Duration]() {
			return errors.New("takes a whole number")
		}
	}
	return errors.New("takes a single value, not a list or a mapping")
}

// Duration is a time.Duration that can also be written in days.
type Duration time.Duration

// UnmarshalText reads a duration such as 30s, 12h or 90d.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if number, ok := strings.CutSuffix(string(text), "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		parsed = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || parsed < 0 {
		return errors.New("takes a duration such as 30s, 12h or 90d")
	}
	*d = Duration(parsed)
	return nil
}
