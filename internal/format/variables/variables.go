// Package variables turns a resource into the extra variables of a run.
package variables

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/format/limits"
)

// Ansible reads a JSON object with this key as text that is never a template.
const unsafeKey = "__ansible_unsafe"

var (
	reserved = regexp.MustCompile(`^_?ansible_`)
	template = regexp.MustCompile(`\{[{%#]`)
)

// Options are the keys of watches.yaml that bear on variables.
type Options struct{ SnakeCase, MarkUnsafe bool }

// Of returns a resource's variables, and a note for each spec key that gives none.
func Of(resource *unstructured.Unstructured, options Options) (variables map[string]any, notes []string, err error) {
	spec, isMap := resource.Object["spec"].(map[string]any)
	if !isMap {
		spec = map[string]any{}
	}
	if err := limits.CheckSpec(spec); err != nil {
		return nil, nil, err
	}
	whole := maps.Clone(resource.Object)
	whole["spec"] = spec

	c := &converter{Options: options}
	variables = c.convert(spec, "spec").(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if name == "" {
			c.refuse("spec", name, "gives a variable with no name")
		} else if reserved.MatchString(name) {
			c.notes = append(c.notes, fmt.Sprintf("spec cannot set the variable %s, since Ansible's own begin like that", name))
			delete(variables, name)
		}
	}
	gvk := resource.GroupVersionKind()
	name := strings.NewReplacer(".", "_", "-", "_").Replace("_" + gvk.Group + "_" + strings.ToLower(gvk.Kind))
	c.SnakeCase = false
	whole = c.convert(whole, "").(map[string]any)
	variables[name], variables[name+"_spec"] = whole, whole["spec"]

	// Few kinds allow a brace in a name. Any other name is left plain, as Operator SDK leaves it.
	c.MarkUnsafe = c.MarkUnsafe && strings.Contains(resource.GetName(), "{")
	variables["ansible_operator_meta"] = c.convert(map[string]any{"name": resource.GetName(), "namespace": resource.GetNamespace()}, "")
	return variables, c.notes, c.err
}

type converter struct {
	Options
	notes []string
	err   error
}

func (c *converter) refuse(path, key, why string) {
	if c.err == nil {
		c.err = fmt.Errorf("the key %q in %s %s: rename or remove it", key, strings.TrimPrefix(path, "."), why)
	}
}

func (c *converter) convert(value any, path string) any {
	switch value := value.(type) {
	case string:
		if c.MarkUnsafe {
			return map[string]any{unsafeKey: value}
		}
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = c.convert(item, path)
		}
		return items
	case map[string]any:
		return c.convertMap(value, path)
	}
	return value
}

func (c *converter) convertMap(fields map[string]any, path string) map[string]any {
	converted, from := make(map[string]any, len(fields)), make(map[string]string, len(fields))
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		name := key
		if c.SnakeCase {
			name = Snake(key)
		}
		// Before 2.19, Ansible trusts a map's keys unless one of its values is marked.
		if c.MarkUnsafe && (strings.HasPrefix(name, "__ansible_") || template.MatchString(key) && !holdsText(fields)) {
			c.refuse(path, key, "would be taken by Ansible for more than text")
		}
		// Of two keys with one spelling, the one that was written that way wins, and otherwise the first in order.
		if other, taken := from[name]; taken {
			c.notes = append(c.notes, fmt.Sprintf("the keys %q and %q in %s both become %s, and only one counts", other, key, path, name))
			if key != name {
				continue
			}
		}
		converted[name], from[name] = c.convert(fields[key], path+"."+key), key
	}
	return converted
}

func holdsText(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, holdsText)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), holdsText)
	}
	_, isText := value.(string)
	return isText
}
