package apply

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// invalidFields gives the paths, like spec.ports[1].name, for which the server found an object invalid.
func invalidFields(err error) (paths []string) {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || refusal.ErrStatus.Details == nil {
		return nil
	}
	for _, cause := range refusal.ErrStatus.Details.Causes {
		paths = append(paths, cause.Field)
	}
	return paths
}

// replaceAround returns next with the wanted content in the smallest place around each fault that has anything more.
func replaceAround(faults []string, want, next map[string]any) (_ map[string]any, replaced bool) {
	original := next
	for _, fault := range faults {
		steps := strings.FieldsFunc(fault, func(r rune) bool { return strings.ContainsRune(".[]", r) })
		// Others' labels and finalizers are never given up.
		if len(steps) == 0 || steps[0] == "metadata" {
			continue
		}
		path, content := smallestWithMore(steps, want, original)
		if path != nil {
			next, replaced = with(next, path, plain(content, false)).(map[string]any), true
		}
	}
	return next, replaced
}

// smallestWithMore follows steps through both objects. It returns the last place at which next is not just the wanted content.
func smallestWithMore(steps []string, want, next any) (found []any, content any) {
	var path []any
	for _, step := range steps {
		switch node := next.(type) {
		case map[string]any:
			wanted, _ := want.(map[string]any)
			path, want, next = append(path, step), wanted[step], node[step]
		case []any:
			wanted, _ := want.([]any)
			i, err := strconv.Atoi(step)
			if err != nil {
				return found, content
			}
			path, want, next = append(path, i), at(wanted, i), at(node, i)
			// Where items of others shift the positions, the whole list is the place.
			if len(wanted) != len(node) {
				return found, content
			}
		default:
			return found, content
		}
		if isUnset(want) || reflect.DeepEqual(plain(want, false), next) {
			return found, content
		}
		found, content = slices.Clone(path), want
	}
	return found, content
}

// with returns a copy of node that has value at a path of keys and positions. All else is shared.
func with(node any, path []any, value any) any {
	if len(path) == 0 {
		return value
	}
	switch node := node.(type) {
	case map[string]any:
		copied, key := maps.Clone(node), path[0].(string)
		copied[key] = with(node[key], path[1:], value)
		return copied
	case []any:
		// An earlier replacement may have made the list shorter.
		if i := path[0].(int); i < len(node) {
			copied := slices.Clone(node)
			copied[i] = with(node[i], path[1:], value)
			return copied
		}
	}
	return node
}
