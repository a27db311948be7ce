package apply

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// derivedDefaults has, by field, the neighbour that Kubernetes fills in from it. The server fills in only what is
// missing, so such a default would outlive the value that it came from unless it is taken out.
var derivedDefaults = map[string]string{
	"type":               "rollingUpdate",
	"image":              "imagePullPolicy",
	"reference":          "pullPolicy",
	"port":               "targetPort",
	"serviceAccountName": "serviceAccount",
	"serviceAccount":     "serviceAccountName",
	"sessionAffinity":    "sessionAffinityConfig",
	"egress":             "policyTypes",
	"kind":               "apiGroup",
}

// openMaps hold entries that have nothing to do with each other. When the author drops such a map, others' entries stay.
// Any other map is a struct, whose defaults make no sense without the fields that were set.
var openMaps = sets.New("metadata", "labels", "annotations", "data", "binaryData")

// merger makes one three-way merge. It never changes its input, and its result shares memory with the live object.
type merger struct {
	builtIn bool
	keep    func(Item) bool
	removed []Item
}

// value returns what the field at path should hold. Before is what the author set there earlier, or nil.
func (m *merger) value(path string, before, want, live any) any {
	switch want := want.(type) {
	case omitted:
		if list, isList := live.([]any); isList {
			return m.emptiedList(path, before, list)
		}
		if isZero(live) {
			return live
		}
		return nil
	case map[string]any:
		if live, isMap := live.(map[string]any); isMap {
			before, _ := before.(map[string]any)
			return m.object(path, before, want, live)
		}
	case []any:
		before, _ := before.([]any)
		live, _ := live.([]any)
		if key, inMetadata := strings.CutPrefix(path, ".metadata."); inMetadata && isShared(key) {
			return mergeShared(before, want, live)
		}
		return m.list(path, before, want, live)
	default:
		if equalScalars(want, live) {
			return live
		}
	}
	return plain(want, false)
}

func (m *merger) emptiedList(path string, before any, live []any) any {
	earlier, _ := before.([]any)
	if rest := m.list(path, earlier, nil, live); len(rest) > 0 || len(live) == 0 {
		return rest
	}
	return nil
}

func (m *merger) object(path string, before, want, live map[string]any) map[string]any {
	next := maps.Clone(live)
	set := func(key string, value any) {
		if value != nil {
			next[key] = value
		} else if live[key] != nil {
			delete(next, key)
		}
	}
	for key := range before {
		if want[key] == nil {
			set(key, m.leftOver(path, key, before[key], live[key]))
		}
	}
	for key := range want {
		set(key, m.value(path+"."+key, before[key], want[key], live[key]))
	}
	for source, derived := range derivedDefaults {
		if !m.builtIn || next[derived] == nil || !isUnset(want[derived]) || isOpenMap(path) {
			continue
		}
		if !reflect.DeepEqual(next[source], live[source]) || !reflect.DeepEqual(before[source], want[source]) {
			delete(next, derived)
		}
	}
	return next
}

func isUnset(want any) bool {
	_, isOmitted := want.(omitted)
	return want == nil || isOmitted
}

func isOpenMap(path string) bool { return openMaps.Has(path[strings.LastIndexByte(path, '.')+1:]) }

// leftOver is what stays of a field that the author no longer sets.
func (m *merger) leftOver(path, key string, before, live any) any {
	var rest any
	if _, isMap := before.(map[string]any); isMap && openMaps.Has(key) {
		rest = m.value(path+"."+key, before, map[string]any{}, live)
	} else if path == ".metadata" && isShared(key) {
		rest = m.value(path+"."+key, before, []any{}, live)
	}
	if isZero(rest) {
		return nil
	}
	return rest
}

// isShared reports whether a field of the metadata is a list in which every writer has items of its own.
func isShared(key string) bool { return key == "finalizers" || key == "ownerReferences" }

func mergeShared(before, want, live []any) []any {
	// A reference goes by its owner's name, so that one to a restored owner replaces that to its earlier self.
	identity := func(item any) any {
		if reference, isMap := item.(map[string]any); isMap {
			return [2]any{reference["kind"], reference["name"]}
		}
		return item
	}
	find := func(list []any, item any) int {
		return slices.IndexFunc(list, func(other any) bool { return reflect.DeepEqual(identity(other), identity(item)) })
	}
	next := slices.DeleteFunc(slices.Clone(live), func(item any) bool { return find(before, item) >= 0 && find(want, item) < 0 })
	for _, item := range plain(want, false).([]any) {
		if i := find(next, item); i >= 0 {
			next[i] = item
		} else {
			next = append(next, item)
		}
	}
	return next
}

// satisfies reports whether live has all that is wanted. Its maps may have more, but not its lists.
func satisfies(live, want any) bool {
	switch want := want.(type) {
	case omitted:
		return isZero(live)
	case map[string]any:
		live, isMap := live.(map[string]any)
		for key := range want {
			if !satisfies(live[key], want[key]) {
				return false
			}
		}
		return isMap
	case []any:
		live, _ := live.([]any)
		return slices.EqualFunc(live, want, satisfies)
	}
	return equalScalars(want, live)
}

// equalScalars takes 1 and 1.0 for the same, as JSON does.
func equalScalars(want, live any) bool {
	switch want := want.(type) {
	case int64:
		return live == want || live == float64(want)
	case float64:
		whole, isWhole := live.(int64)
		return live == want || isWhole && float64(whole) == want
	}
	return reflect.DeepEqual(want, live)
}
