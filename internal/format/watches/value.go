package watches

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	yamlnodes "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// Value is a part of the file that knows its line.
type Value struct {
	// Data is JSON data, with numbers as json.Number.
	Data any

	file *file
	node *yamlnodes.Node
	line int
}

// Keys maps each valid key to its reader.
type Keys map[string]func(Value) error

// Into reads a value into a variable.
func Into[T any](target *T) func(Value) error {
	return func(v Value) error {
		text, err := json.Marshal(v.Data)
		if err != nil {
			return err
		}
		err = yaml.Unmarshal(text, target)
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return fmt.Errorf("expected %s, found %s", describe(mismatch.Type), mismatch.Value)
		}
		return err
	}
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.Map, reflect.Struct:
		return "a map"
	case reflect.Slice:
		return "a list"
	}
	return "a " + t.Kind().String()
}

type locatedError struct{ error }

// Errorf makes an error that starts with the value's file and line.
func (v Value) Errorf(format string, args ...any) error {
	return locatedError{fmt.Errorf("%s:%d: %w", v.file.path, v.line, fmt.Errorf(format, args...))}
}

func (v Value) warnf(format string, args ...any) {
	v.file.warnings = append(v.file.warnings, v.Errorf(format, args...).Error())
}

// Each visits the fields of a map in the order of their names, and gives each error its line.
func (v Value) Each(visit func(name string, field Value) error) error {
	fields, ok := v.Data.(map[string]any)
	if !ok {
		return v.Errorf("expected a map of keys and values")
	}
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field := Value{fields[name], v.file, v.node, v.line}
		if key, value := find(v.node, name); key != nil {
			field.node, field.line = value, key.Line
			for i := 0; i < len(v.node.Content); i += 2 {
				if twin := v.node.Content[i]; twin != key && twin.Value == name {
					field.warnf("%q is also given at line %d, and only this one counts", name, twin.Line)
				}
			}
		}
		err := visit(name, field)
		if _, located := errors.AsType[locatedError](err); err != nil && !located {
			err = field.Errorf("%s: %w", name, err)
		}
		faults = append(faults, err)
	}
	return errors.Join(faults...)
}

// Fields reads a map whose keys may be in any letter case. An empty value is the same as none.
func (v Value) Fields(keys Keys, required ...string) error {
	valid, spelled := slices.Sorted(maps.Keys(keys)), map[string]string{}
	err := v.Each(func(name string, field Value) error {
		i := slices.IndexFunc(valid, func(key string) bool { return strings.EqualFold(key, name) })
		switch {
		case i < 0:
			field.warnf("unknown key %q is ignored, the nearest valid key is %q", name, nearest(valid, name))
			return nil
		case field.Data == nil || field.Data == "":
			return nil
		case spelled[valid[i]] != "":
			return fmt.Errorf("also given as %q, remove one", spelled[valid[i]])
		}
		spelled[valid[i]] = name
		return keys[valid[i]](field)
	})
	if _, isMap := v.Data.(map[string]any); isMap {
		for _, key := range required {
			if spelled[key] == "" {
				err = errors.Join(err, v.Errorf("%s is missing, add it to this entry", key))
			}
		}
	}
	return err
}

func nearest(valid []string, name string) string {
	// Letters that a key merely adds do not count, so "period" is nearest to "reconcilePeriod".
	distance := func(key string) int {
		return 4*levenshtein.ComputeDistance(strings.ToLower(key), strings.ToLower(name)) - 3*max(0, len(key)-len(name))
	}
	return slices.MinFunc(valid, func(a, b string) int { return distance(a) - distance(b) })
}
