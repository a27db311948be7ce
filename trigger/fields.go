// Package trigger decides what counts as a change to a Kubernetes object.
//
// Changes and Dependents are event filters for any controller-runtime operator. The rest is what they are made of.
//
// It judges by content, so it works for kinds that have no generation, and it
// keeps digests instead of values, so what it holds and reports is safe to log.
package trigger

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unique"

	"github.com/cespare/xxhash/v2"
)

// Below this depth a subtree counts as one field, which keeps paths short.
const maxDepth = 24

// absent is the digest of a field that an object lacks.
const absent = 0

// Fields is an object reduced to one digest per field, sorted by path.
//
// A path reads like spec.containers[web].args[0]. List items go by their name
// where each has its own, otherwise by index. A list is also a field itself,
// which changes when an item is added, removed or moved. Null counts as absent.
type Fields []field

type field struct {
	path   unique.Handle[string]
	digest uint64
}

// Content reduces what people and charts write: everything but the status and
// the metadata that the API server maintains.
func Content(object map[string]any) Fields { return reduce(object, false) }

// ContentAndStatus is Content and the status.
func ContentAndStatus(object map[string]any) Fields { return reduce(object, true) }

func reduce(object map[string]any, withStatus bool) Fields {
	w := walker{path: make([]byte, 0, 128), fields: make(Fields, 0, 64)}
	for key, value := range object {
		switch {
		case key == "apiVersion", key == "kind", key == "status" && !withStatus:
		case key == "metadata":
			metadata, _ := value.(map[string]any)
			for _, key := range [...]string{"labels", "annotations", "ownerReferences", "finalizers"} {
				w.child("metadata.", key, "", metadata[key], 1)
			}
		default:
			w.child("", key, "", value, 0)
		}
	}
	slices.SortFunc(w.fields, byPath)
	return slices.Clone(w.fields)
}

func byPath(a, b field) int {
	if a.path == b.path {
		return 0
	}
	return strings.Compare(a.path.Value(), b.path.Value())
}

type walker struct {
	path   []byte
	fields Fields
}

func (w *walker) child(before, name, after string, value any, depth int) {
	parent := len(w.path)
	w.path = append(append(append(w.path, before...), name...), after...)
	w.walk(value, depth+1)
	w.path = w.path[:parent]
}

func (w *walker) walk(value any, depth int) {
	if value == nil {
		return
	}
	if object, ok := value.(map[string]any); ok && len(object) > 0 && depth < maxDepth {
		for key, value := range object {
			w.key(key, value, depth)
		}
		return
	}
	if list, ok := value.([]any); ok && depth < maxDepth {
		names := ItemNames(list)
		for i, item := range list {
			w.child("[", names[i], "]", item, depth)
		}
		value = "[" + strings.Join(names, "\x00")
	}
	w.fields = append(w.fields, field{unique.Make(string(w.path)), digest(value)})
}

// key quotes a key that could be mistaken for a path, so that no two fields share one.
func (w *walker) key(key string, value any, depth int) {
	if strings.ContainsAny(key, `.[]"`) {
		w.child("[", strconv.Quote(key), "]", value, depth)
	} else {
		w.child(".", key, "", value, depth)
	}
}

// ItemNames gives what stands for each item of a list in a path.
func ItemNames(list []any) []string {
	names := make([]string, len(list))
	for i, item := range list {
		object, _ := item.(map[string]any)
		if names[i], _ = object["name"].(string); names[i] == "" {
			break
		}
	}
	if !slices.Contains(names, "") && len(slices.Compact(slices.Sorted(slices.Values(names)))) == len(names) {
		return names
	}
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	return names
}

func digest(value any) uint64 {
	if text, ok := value.(string); ok {
		return xxhash.Sum64String(text) | 1
	}
	// An operator may keep a very large field as the text of its JSON.
	if text, ok := value.(json.Number); ok {
		return xxhash.Sum64String(string(text))&^1 | 2
	}
	// JSON spells 1 and 1.0 alike, and the values came from JSON, so this cannot fail.
	encoded, _ := json.Marshal(value)
	return xxhash.Sum64(encoded)&^1 | 2
}
