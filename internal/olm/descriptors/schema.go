package descriptors

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/opwright/opwright/internal/olm/crds"
)

// Deeper fields are mostly Kubernetes' own, and would fill the CSV by the thousand.
const schemaDepth = 3

// FromSchema describes a version of a CRD that has no Go type.
func FromSchema(name, version, kind string, schema *crds.Schema) Owned {
	owned := Owned{v1alpha1.CRDDescription{Name: name, Version: version, Kind: kind, DisplayName: DisplayName(kind)}, Unordered}
	if schema != nil {
		owned.Description = schema.Description
		owned.setDescriptors(describeFields(crds.Field(schema, spec), "", schemaDepth), describeFields(crds.Field(schema, status), "", schemaDepth))
	}
	return owned
}

func describeFields(schema *crds.Schema, path string, depth int) (all []v1alpha1.SpecDescriptor) {
	if schema == nil || depth == 0 {
		return nil
	} else if items := crds.Items(schema); items != nil {
		return describeFields(items, path+"[0]", depth)
	}
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		// No path can name such a field.
		if name == "" || strings.ContainsAny(name, ".[]") {
			continue
		}
		field, below := schema.Properties[name], strings.TrimPrefix(path+"."+name, ".")
		all = append(all, v1alpha1.SpecDescriptor{Path: below, DisplayName: cmp.Or(field.Title, DisplayName(name)), Description: field.Description})
		all = append(all, describeFields(&field, below, depth-1)...)
	}
	return all
}
