package bundle

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/operator-registry/alpha/property"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kube/objects"
	"github.com/opwright/opwright/internal/olm/crds"
)

// Properties are what OLM resolves by: what the bundle is, provides and needs.
func (b *Bundle) Properties() ([]property.Property, error) {
	spec := b.CSV.Spec
	all := []property.Property{property.MustBuildPackageRelease(b.Package(), spec.Version.String(), spec.Release.String())}
	for _, crd := range b.CRDs {
		for _, version := range crd.Spec.Versions {
			if version.Served {
				all = append(all, property.MustBuildGVK(crd.Spec.Group, version.Name, crd.Spec.Names.Kind))
			}
		}
	}
	for _, api := range spec.APIServiceDefinitions.Owned {
		all = append(all, property.MustBuildGVK(api.Group, api.Version, api.Kind))
	}
	for _, crd := range spec.CustomResourceDefinitions.Required {
		all = append(all, property.MustBuildGVKRequired(crds.GVK(crd.Name, "", "").Group, crd.Version, crd.Kind))
	}
	for _, api := range spec.APIServiceDefinitions.Required {
		all = append(all, property.MustBuildGVKRequired(api.Group, api.Version, api.Kind))
	}
	var annotated []property.Property
	if text := b.CSV.Annotations["olm.properties"]; text != "" {
		if err := json.Unmarshal([]byte(text), &annotated); err != nil {
			return nil, fmt.Errorf("the CSV's annotation olm.properties: %w", err)
		}
	}
	declared, err := b.declaredProperties()
	return property.Deduplicate(slices.Concat(all, annotated, declared)), err
}

func (b *Bundle) declaredProperties() (all []property.Property, err error) {
	for _, name := range fsutil.Names(b.Files) {
		if !strings.HasPrefix(name, "metadata/") || name == AnnotationsFile || !objects.IsManifest(name) {
			continue
		}
		var file struct{ Properties, Dependencies []property.Property }
		if err := yaml.Unmarshal(objects.Text(b.Files[name]), &file); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		all = append(all, file.Properties...)
		for _, dependency := range file.Dependencies {
			required, err := requirement(dependency)
			if err != nil {
				return nil, fmt.Errorf("%s: the dependency %s: %w", name, dependency.Value, err)
			}
			all = append(all, required)
		}
	}
	return all, nil
}

func requirement(dependency property.Property) (required property.Property, err error) {
	var value struct{ PackageName, Group, Version, Kind string }
	if err := json.Unmarshal(dependency.Value, &value); err != nil {
		return required, err
	}
	switch {
	case dependency.Type == property.TypePackage && value.PackageName != "":
		_, err := semver.ParseRange(value.Version)
		return property.MustBuildPackageRequired(value.PackageName, value.Version), err
	case dependency.Type == property.TypeGVK && value.Group != "" && value.Version != "" && value.Kind != "":
		return property.MustBuildGVKRequired(value.Group, value.Version, value.Kind), nil
	case dependency.Type == "olm.label":
		return property.Property{Type: "olm.label.required", Value: dependency.Value}, nil
	case dependency.Type == "olm.constraint":
		return dependency, nil
	}
	return required, fmt.Errorf("its type is %q: give a whole olm.package, olm.gvk, olm.label or olm.constraint", dependency.Type)
}
