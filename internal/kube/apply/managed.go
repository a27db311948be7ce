package apply

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
)

// WrittenBy gives, for each of some field managers that has written to an object, the part of it that is that manager's.
// It stands in for the earlier version of an object that no record has, such as one that was kept and is now wanted again.
func WrittenBy(live *unstructured.Unstructured, managers ...string) (parts []*unstructured.Unstructured) {
	for _, entry := range live.GetManagedFields() {
		var fields map[string]any
		ours := slices.Contains(managers, entry.Manager) && entry.Subresource == "" && entry.APIVersion == live.GetAPIVersion()
		if !ours || entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) != nil || len(fields) == 0 {
			continue
		}
		part := &unstructured.Unstructured{Object: extract(live.DeepCopy().Object, fields).(map[string]any)}
		part.SetGroupVersionKind(live.GroupVersionKind())
		parts = append(parts, part)
	}
	return parts
}

// extract reads a set of managed fields, in which f:NAME is a key of a map, k:{...} an item by its keys, and v:VALUE
// one by its value.
func extract(live any, fields map[string]any) any {
	if len(fields) == 0 {
		return live
	}
	switch live := live.(type) {
	case map[string]any:
		part := map[string]any{}
		for key, value := range live {
			if below, managed := fields["f:"+key].(map[string]any); managed {
				part[key] = extract(value, below)
			}
		}
		return part
	case []any:
		part := []any{}
		for _, item := range live {
			for selector, below := range fields {
				var identity any
				_, text, _ := strings.Cut(selector, ":")
				if json.Unmarshal([]byte(text), &identity) == nil && satisfies(item, identity) {
					below, _ := below.(map[string]any)
					part = append(part, extract(item, below))
					break
				}
			}
		}
		return part
	}
	return live
}
