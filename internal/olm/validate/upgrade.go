package validate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/opwright/opwright/internal/olm/crds"
)

// checkUpgrade reports what would break the objects that were stored under the earlier CRDs.
func checkUpgrade(before, after crds.List) (f Findings) {
	for _, old := range before {
		kind := schema.GroupKind{Group: old.Spec.Group, Kind: old.Spec.Names.Kind}
		now := after.Of(kind)
		if now == nil || now.Name != old.Name {
			f.errorf("the CRD %s of the kind %s is gone, and nothing would serve its objects", old.Name, kind.Kind)
			continue
		}
		if now.Spec.Scope != old.Spec.Scope {
			f.errorf("%s: the scope changes from %s to %s, which Kubernetes refuses", old.Name, old.Spec.Scope, now.Spec.Scope)
		}
		for _, version := range old.Spec.Versions {
			gvk := kind.WithVersion(version.Name)
			c := &comparison{&f, old.Name + " " + version.Name}
			switch kept := after.Version(gvk); {
			case kept == nil && version.Storage:
				f.errorf("%s: objects are stored in this version, and it is gone: keep it until they are migrated", c.subject)
			case version.Served && (kept == nil || !kept.Served):
				f.warnf("%s: this version is no longer served, which breaks its clients", c.subject)
			default:
				c.compare("", before.Schema(gvk), after.Schema(gvk))
			}
			if version.Storage {
				compareWithNewStorage(&f, now, version)
			}
		}
	}
	return f
}

// compareWithNewStorage is for a CRD with no conversion, whose stored objects are read as they are under the new schema.
func compareWithNewStorage(f *Findings, crd *apiextensionsv1.CustomResourceDefinition, stored apiextensionsv1.CustomResourceDefinitionVersion) {
	converts := crd.Spec.Conversion != nil && crd.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
	for _, version := range crd.Spec.Versions {
		if version.Storage && version.Name != stored.Name && !converts && stored.Schema != nil && version.Schema != nil {
			c := &comparison{f, fmt.Sprintf("%s %s, stored as %s with no conversion", crd.Name, stored.Name, version.Name)}
			c.compare("", stored.Schema.OpenAPIV3Schema, version.Schema.OpenAPIV3Schema)
		}
	}
}

type comparison struct {
	findings *Findings
	subject  string
}

func (c *comparison) breaks(path, format string, args ...any) {
	c.findings.errorf("%s: %s %s", c.subject, cmp.Or(path, ".the object")[1:], fmt.Sprintf(format, args...))
}

func (c *comparison) compare(path string, old, now *crds.Schema) {
	if now == nil {
		return
	}
	if old = cmp.Or(old, &crds.Schema{XPreserveUnknownFields: new(true)}); !acceptsType(now, old) {
		c.breaks(path, "changes its type from %s to %s", typeName(old), typeName(now))
		return
	}
	c.compareLimits(path, old, now)
	c.compareRules(path, old, now)
	c.compareFields(path, old, now)
	if old.Items != nil {
		c.compare(path+"[*]", crds.Items(old), crds.Items(now))
	}
}

func typeName(s *crds.Schema) string {
	if s.XIntOrString {
		return "integer or string"
	}
	return cmp.Or(s.Type, "any")
}

func acceptsType(now, old *crds.Schema) bool {
	from, to := typeName(old), typeName(now)
	return from == to || to == "any" || from == "integer" && to == "number" || now.XIntOrString && (from == "integer" || from == "string")
}

func (c *comparison) compareFields(path string, old, now *crds.Schema) {
	for _, name := range slices.Sorted(maps.Keys(old.Properties)) {
		if field := crds.Field(now, name); field != nil {
			c.compare(path+"."+name, crds.Field(old, name), field)
		} else if !crds.IsOpen(now) && (path != "" || !slices.Contains([]string{"apiVersion", "kind", "metadata"}, name)) {
			c.breaks(path+"."+name, "is removed, and its stored values would be lost")
		}
	}
	for _, name := range now.Required {
		if field := crds.Field(now, name); !slices.Contains(old.Required, name) && (field == nil || field.Default == nil) {
			c.breaks(path+"."+name, "becomes required, with no default")
		}
	}
	values := func(s *crds.Schema) *crds.Schema {
		return cmp.Or(s.AdditionalProperties, &apiextensionsv1.JSONSchemaPropsOrBool{}).Schema
	}
	if values(now) != nil && (values(old) != nil || crds.IsOpen(old)) {
		c.compare(path+".*", values(old), values(now))
	} else if (crds.IsOpen(old) || values(old) != nil) && !crds.IsOpen(now) && now.Type == "object" {
		c.breaks(path, "no longer keeps unknown fields, and their stored values would be lost")
	}
}

func (c *comparison) compareLimits(path string, old, now *crds.Schema) {
	number := func(n *int64) *float64 {
		if n == nil {
			return nil
		}
		return new(float64(*n))
	}
	for _, limit := range []struct {
		name     string
		old, now *float64
		sign     float64
	}{
		{"minimum", old.Minimum, now.Minimum, 1}, {"maximum", old.Maximum, now.Maximum, -1},
		{"minLength", cmp.Or(number(old.MinLength), new(0.0)), number(now.MinLength), 1}, {"maxLength", number(old.MaxLength), number(now.MaxLength), -1},
		{"minItems", cmp.Or(number(old.MinItems), new(0.0)), number(now.MinItems), 1}, {"maxItems", number(old.MaxItems), number(now.MaxItems), -1},
		{"minProperties", cmp.Or(number(old.MinProperties), new(0.0)), number(now.MinProperties), 1},
		{"maxProperties", number(old.MaxProperties), number(now.MaxProperties), -1},
	} {
		if limit.now != nil && (limit.old == nil || (*limit.now-*limit.old)*limit.sign > 0) {
			c.breaks(path, "gets a stricter %s of %v", limit.name, *limit.now)
		}
	}
	if now.ExclusiveMinimum && !old.ExclusiveMinimum || now.ExclusiveMaximum && !old.ExclusiveMaximum {
		c.breaks(path, "gets an exclusive bound")
	}
}

func (c *comparison) compareRules(path string, old, now *crds.Schema) {
	if len(now.Enum) > 0 && len(old.Enum) == 0 {
		c.breaks(path, "becomes an enum")
	}
	for _, value := range old.Enum {
		if len(now.Enum) > 0 && !slices.ContainsFunc(now.Enum, func(v apiextensionsv1.JSON) bool { return string(v.Raw) == string(value.Raw) }) {
			c.breaks(path, "no longer allows the enum value %s", value.Raw)
		}
	}
	if now.Pattern != old.Pattern && now.Pattern != "" {
		c.breaks(path, "gets the pattern %s, which stored values may not match", now.Pattern)
	}
	if now.Format != old.Format && now.Format != "" && now.Format != "int64" {
		c.breaks(path, "gets the format %s, which stored values may not have", now.Format)
	}
	if old.Nullable && !now.Nullable {
		c.breaks(path, "is no longer nullable")
	}
	if list := *cmp.Or(now.XListType, new("atomic")); list != "atomic" && (list != *cmp.Or(old.XListType, new("")) || !slices.Equal(old.XListMapKeys, now.XListMapKeys)) {
		c.breaks(path, "becomes a list of the type %s, whose stored items may not be unique", list)
	}
	for _, rule := range now.XValidations {
		if !slices.ContainsFunc(old.XValidations, func(r apiextensionsv1.ValidationRule) bool { return r.Rule == rule.Rule }) {
			c.findings.warnf("%s: %s gets the rule %q: check that stored objects meet it", c.subject, cmp.Or(path, ".the object")[1:], rule.Rule)
		}
	}
}
