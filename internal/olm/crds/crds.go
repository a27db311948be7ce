// Package crds answers questions about CustomResourceDefinitions and their schemas.
package crds

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	v1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/objects"
)

// Schema describes one value.
type Schema = v1.JSONSchemaProps

// List is some CRDs, all in v1.
type List []*v1.CustomResourceDefinition

// Collect takes the CRDs from among objects.
func Collect(all []objects.Object) (list List, err error) {
	for _, object := range all {
		if object.GetKind() == kube.CRDKind {
			crd, err := read(object)
			if err != nil {
				return nil, err
			}
			list = append(list, crd)
		}
	}
	return list, nil
}

func read(object objects.Object) (*v1.CustomResourceDefinition, error) {
	crd := &v1.CustomResourceDefinition{}
	switch object.GetAPIVersion() {
	case v1.SchemeGroupVersion.String():
		return crd, object.Into(crd)
	case v1beta1.SchemeGroupVersion.String():
	default:
		return nil, object.Errorf("its apiVersion must be %s", v1.SchemeGroupVersion)
	}
	old, internal := &v1beta1.CustomResourceDefinition{}, &apiextensions.CustomResourceDefinition{}
	if err := object.Into(old); err != nil {
		return nil, err
	}
	v1beta1.SetObjectDefaults_CustomResourceDefinition(old)
	if err := v1beta1.Convert_v1beta1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(old, internal, nil); err != nil {
		return nil, err
	}
	return crd, v1.Convert_apiextensions_CustomResourceDefinition_To_v1_CustomResourceDefinition(internal, crd, nil)
}

// Of finds the CRD of a kind, or nil.
func (l List) Of(kind schema.GroupKind) *v1.CustomResourceDefinition {
	for _, crd := range l {
		if crd.Spec.Group == kind.Group && crd.Spec.Names.Kind == kind.Kind {
			return crd
		}
	}
	return nil
}

// Version finds one version of a kind, or nil.
func (l List) Version(gvk schema.GroupVersionKind) *v1.CustomResourceDefinitionVersion {
	if crd := l.Of(gvk.GroupKind()); crd != nil {
		if i := slices.IndexFunc(crd.Spec.Versions, func(v v1.CustomResourceDefinitionVersion) bool { return v.Name == gvk.Version }); i >= 0 {
			return &crd.Spec.Versions[i]
		}
	}
	return nil
}

// Schema is nil for a version that is missing or has none.
func (l List) Schema(gvk schema.GroupVersionKind) *Schema {
	if version := l.Version(gvk); version != nil && version.Schema != nil {
		return version.Schema.OpenAPIV3Schema
	}
	return nil
}

// GVK is that of a CSV's entry for a CRD, whose name is the plural and the group.
func GVK(name, version, kind string) schema.GroupVersionKind {
	_, group, _ := strings.Cut(name, ".")
	return schema.GroupVersionKind{Group: group, Version: version, Kind: kind}
}

// IsOpen reports whether a schema keeps fields that it does not name.
func IsOpen(s *Schema) bool {
	return s == nil || s.XPreserveUnknownFields != nil && *s.XPreserveUnknownFields ||
		s.AdditionalProperties != nil && s.AdditionalProperties.Allows && s.AdditionalProperties.Schema == nil
}

// Field is the schema of a named field or of a map's value, or nil.
func Field(s *Schema, name string) *Schema {
	if s == nil {
		return nil
	} else if field, named := s.Properties[name]; named {
		return &field
	} else if s.AdditionalProperties != nil {
		return s.AdditionalProperties.Schema
	}
	return nil
}

// Items is the schema of a list's items, or nil.
func Items(s *Schema) *Schema {
	if s == nil || s.Items == nil {
		return nil
	}
	return s.Items.Schema
}

var (
	pathStep = regexp.MustCompile(`\[[^]]*]|[^.[]+`)
	index    = regexp.MustCompile(`^\[\d+]$`)
)

// HasPath reports whether an object of this schema can have a value at a descriptor's path, like spec.ports[0].name.
func HasPath(s *Schema, path string) bool {
	for _, step := range pathStep.FindAllString(path, -1) {
		next := Field(s, strings.Trim(step, `[]'"`))
		if index.MatchString(step) {
			next = Items(s)
		}
		if next == nil {
			return IsOpen(s) || s.XEmbeddedResource
		}
		// Generators leave out the fields of an embedded object's metadata.
		if s = next; step == "metadata" && len(s.Properties) == 0 {
			return true
		}
	}
	return true
}
