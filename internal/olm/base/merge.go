package base

import (
	"maps"
	"slices"
	"strings"

	yamlnodes "go.yaml.in/yaml/v3"

	"github.com/opwright/opwright/internal/kube/objects"
	"github.com/opwright/opwright/internal/olm/descriptors"
	"github.com/opwright/opwright/internal/yamledit"
	"github.com/opwright/opwright/trigger"
)

// schemaMark tells a descriptor that follows the CRD from one that a person wrote.
const schemaMark = "# from the CRD; remove this comment to edit by hand"

var descriptorLists = []string{"specDescriptors", "statusDescriptors"}

// replace takes these keys from generated, even where it lacks them, and keeps all others.
func replace(written, generated object, keys ...string) object {
	merged := object{}
	maps.Copy(merged, written)
	for _, key := range keys {
		delete(merged, key)
	}
	maps.Copy(merged, generated)
	return merged
}

func byPath(list any) (paths []string, descriptors map[string]object) {
	items, _ := list.([]any)
	descriptors = map[string]object{}
	for _, item := range items {
		fields, _ := item.(object)
		path, _ := fields["path"].(string)
		paths, descriptors[path] = append(paths, path), fields
	}
	return paths, descriptors
}

// takeMarkers lets the Go type decide all that its markers can say.
func (e *entry) takeMarkers(owned descriptors.Owned, warn func(string, ...any)) error {
	var generated object
	if err := objects.Convert(owned.CRDDescription, &generated); err != nil {
		return err
	}
	for _, list := range descriptorLists {
		oldPaths, old := byPath(e.fields[list])
		paths, now := byPath(generated[list])
		for i, path := range paths {
			generated[list].([]any)[i] = replace(old[path], now[path], "description", "x-descriptors")
		}
		if gone := slices.DeleteFunc(oldPaths, func(path string) bool { return now[path] != nil }); len(gone) > 0 {
			warn("%s %s loses the %s %s, which no marker gives", owned.Kind, owned.Version, list, trigger.List(gone))
		}
	}
	e.fields, e.order = replace(e.fields, generated, append([]string{"description", "resources"}, descriptorLists...)...), owned.Order
	return nil
}

// takeSchema adds what a person has not written, and keeps what it added before up to date.
func (e *entry) takeSchema(owned descriptors.Owned) error {
	var generated object
	if err := objects.Convert(owned.CRDDescription, &generated); err != nil {
		return err
	}
	e.fromSchema = map[[2]string]bool{}
	merged := replace(generated, e.fields)
	for _, list := range descriptorLists {
		oldPaths, old := byPath(e.fields[list])
		paths, now := byPath(generated[list])
		var items []any
		for i, path := range oldPaths {
			if !e.isMarked(list, i) {
				items = append(items, e.fields[list].([]any)[i])
			} else if now[path] != nil {
				items, e.fromSchema[[2]string{list, path}] = append(items, replace(old[path], now[path], "description")), true
			}
		}
		for _, path := range paths {
			if old[path] == nil {
				items, e.fromSchema[[2]string{list, path}] = append(items, now[path]), true
			}
		}
		if merged[list] = items; items == nil {
			delete(merged, list)
		}
	}
	e.fields = merged
	return nil
}

func (e *entry) isMarked(list string, i int) bool {
	items := yamledit.At(e.node, list)
	if items == nil || i >= len(items.Content) {
		return false
	}
	path := yamledit.At(items.Content[i], "path")
	return path != nil && strings.HasPrefix(path.LineComment, schemaMark)
}

func (r *refresh) markSchemaDescriptors(all *yamlnodes.Node) {
	for i, node := range yamledit.At(all, "owned").Content {
		for _, list := range descriptorLists {
			items := yamledit.At(node, list)
			for j := 0; items != nil && j < len(items.Content); j++ {
				if path := yamledit.At(items.Content[j], "path"); path != nil && r.entries[i].fromSchema[[2]string{list, path.Value}] {
					path.LineComment, items.Style, node.Style = schemaMark, 0, 0
				}
			}
		}
	}
}
