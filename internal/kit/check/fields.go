package check

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
)

// field is a place in a resource's spec that its author can set.
type field struct {
	// path has a number for an item of a list.
	path []string
	// value is the sample's or the default, and nil where there is neither.
	value any
	// switches are the paths of flags such as ingress.enabled, which are off and may hide the field.
	switches [][]string
}

func (f field) key() string { return f.path[len(f.path)-1] }

func (f field) String() string {
	text := "spec." + strings.Join(f.path, ".")
	for i, path := range f.switches {
		text += map[bool]string{true: " with ", false: " and "}[i == 0] + strings.Join(path, ".")
	}
	return text
}

// fieldsIn lists the leaves of some values, by path. An empty map or list is a leaf, and so is a list of strings.
func fieldsIn(values map[string]any) (all []field) {
	var visit func(f field)
	visit = func(f field) {
		children := childrenOf(f.value)
		if len(children) == 0 && len(f.path) > 0 {
			all = append(all, f)
		}
		for _, flag := range []string{"enabled", "create"} {
			if children[flag] == false {
				f.switches = append(slices.Clip(f.switches), append(slices.Clip(f.path), flag))
			}
		}
		for _, key := range slices.Sorted(maps.Keys(children)) {
			visit(field{append(slices.Clip(f.path), key), children[key], f.switches})
		}
	}
	visit(field{value: values})
	return all
}

func childrenOf(value any) map[string]any {
	list, isList := value.([]any)
	if !isList {
		children, _ := value.(map[string]any)
		return children
	}
	children := map[string]any{}
	for i, item := range list {
		if _, isMap := item.(map[string]any); isMap {
			children[strconv.Itoa(i)] = item
		}
	}
	return children
}

// setting is a value for a field.
type setting struct {
	field
	to any
}

// withSettings returns a copy of a spec. A path that leads through a list of the defaults brings that list along.
func withSettings(spec, defaults map[string]any, settings ...setting) map[string]any {
	changed := any(runtime.DeepCopyJSON(spec))
	for _, s := range settings {
		for _, path := range s.switches {
			changed = withValue(changed, defaults, path, true)
		}
		changed = withValue(changed, defaults, s.path, s.to)
	}
	return changed.(map[string]any)
}

func withValue(into, defaults any, path []string, value any) any {
	if len(path) == 0 {
		return runtime.DeepCopyJSONValue(value)
	}
	if _, isList := defaults.([]any); isList && into == nil {
		into = runtime.DeepCopyJSONValue(defaults)
	}
	inner := childrenOf(defaults)[path[0]]
	if list, isList := into.([]any); isList {
		if i, err := strconv.Atoi(path[0]); err == nil && i < len(list) {
			list[i] = withValue(list[i], inner, path[1:], value)
		}
		return list
	}
	fields, _ := into.(map[string]any)
	if fields == nil {
		fields = map[string]any{}
	}
	fields[path[0]] = withValue(fields[path[0]], inner, path[1:], value)
	return fields
}

// addField adds an unset field to some values, unless they have it or have something other than a map above it.
func addField(values map[string]any, path []string, zero any) {
	if _, has := values[path[0]]; !has && len(path) == 1 {
		values[path[0]] = zero
	} else if values[path[0]] == nil && len(path) > 1 {
		values[path[0]] = map[string]any{}
	}
	if inner, isMap := values[path[0]].(map[string]any); isMap && len(path) > 1 {
		addField(inner, path[1:], zero)
	}
}

// addSchemaFields adds the strings and lists that a CRD's schema has for a spec.
func addSchemaFields(values map[string]any, schema any, path []string) {
	fields, _ := schema.(map[string]any)
	if zero, isLeaf := map[any]any{"string": "", "array": []any{}}[fields["type"]]; isLeaf && len(path) > 0 {
		addField(values, path, zero)
	}
	for key, inner := range childrenOf(fields["properties"]) {
		addSchemaFields(values, inner, append(slices.Clip(path), key))
	}
}
