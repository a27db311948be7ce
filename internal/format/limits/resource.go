package limits

import (
	"fmt"
	"maps"
	"slices"

	"github.com/opwright/opwright/internal/kube"
)

// SpecDepth is how many maps and lists may lie within each other in a spec.
const SpecDepth = 100

// CheckResource refuses a resource whose spec, or any other field, has too many values or is nested too deeply.
func CheckResource(object map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if err := CheckField(name, object[name]); err != nil {
			return err
		}
	}
	return nil
}

// CheckField is CheckResource for one top-level field.
func CheckField(name string, value any) error {
	if _, oversized := value.(kube.Oversized); oversized {
		return fmt.Errorf("%s has more than %d values, where a map counts as five: give its large parts as strings, or in ConfigMaps",
			name, kube.MaxWeight)
	}
	if !deeper(value, SpecDepth) {
		return nil
	}
	fields, _ := value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if deeper(fields[key], SpecDepth-1) {
			name += "." + key
			break
		}
	}
	return fmt.Errorf("%s is nested more than %d levels deep: flatten it, or give that part as a string", name, SpecDepth)
}

func deeper(value any, levels int) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, item := range value {
			if levels == 0 || deeper(item, levels-1) {
				return true
			}
		}
	case []any:
		for _, item := range value {
			if levels == 0 || deeper(item, levels-1) {
				return true
			}
		}
	}
	return false
}
