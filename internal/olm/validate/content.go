package validate

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	schemavalidation "k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/opwright/opwright/internal/kube/objects"
	"github.com/opwright/opwright/internal/olm/bundle"
	"github.com/opwright/opwright/internal/olm/crds"
)

func checkFormat(b *bundle.Bundle) (f Findings) {
	for _, key := range []string{bundle.MediaTypeKey, bundle.ManifestsKey, bundle.MetadataKey, bundle.PackageKey, bundle.ChannelsKey} {
		if b.Annotations[key] == "" {
			f.errorf("%s lacks the annotation %s", bundle.AnnotationsFile, key)
		}
	}
	if given := b.Annotations[bundle.MediaTypeKey]; given != "" && given != bundle.MediaType {
		f.errorf("%s has the media type %s, and OLM installs only %s", bundle.AnnotationsFile, given, bundle.MediaType)
	}
	if _, err := b.Properties(); err != nil {
		f.errorf("%v", err)
	}
	for _, object := range b.Objects {
		f.add(checkObject(object)...)
	}
	if len(b.CSV.Spec.InstallStrategy.StrategySpec.DeploymentSpecs) == 0 && len(b.Objects) == 1 {
		f.errorf("the bundle is empty: its CSV has no Deployment, and there is no other object")
	} else if len(b.CSV.Spec.InstallStrategy.StrategySpec.DeploymentSpecs) == 0 {
		f.warnf("the CSV has no Deployment, so the bundle runs nothing")
	}
	return f
}

func checkObject(object objects.Object) (f Findings) {
	if !slices.Contains(bundle.Kinds, object.GetKind()) {
		f.errorf("%v", object.Errorf("OLM does not install this kind from a bundle"))
	}
	var meta metav1.ObjectMeta
	if err := objects.Convert(object.Object["metadata"], &meta); err != nil {
		f.errorf("%v", object.Errorf("metadata: %w", err))
	}
	meta.Namespace = ""
	anyName := func(name string, _ bool) []string { return content.IsPathSegmentName(name) }
	for _, problem := range apivalidation.ValidateObjectMeta(&meta, false, anyName, field.NewPath("metadata")) {
		f.errorf("%v", object.Errorf("%w", problem))
	}
	return f
}

// checkSamples asks of each what the API server would.
func checkSamples(b *bundle.Bundle) (f Findings) {
	// The library reports a list that cannot be read, and a sample of no owned kind.
	samples, _ := b.Samples()
	for _, sample := range samples {
		if schema := b.CRDs.Schema(sample.GroupVersionKind()); schema != nil {
			prunes := !b.CRDs.Of(sample.GroupVersionKind().GroupKind()).Spec.PreserveUnknownFields
			for _, problem := range misfits(sample.Object, schema, prunes) {
				f.errorf("the sample %s %s does not fit its CRD: %s", sample.GetKind(), sample.GetName(), problem)
			}
		}
	}
	return f
}

func misfits(object map[string]any, schema *crds.Schema, prunes bool) (problems []string) {
	var internal apiextensions.JSONSchemaProps
	_ = apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(schema, &internal, nil)
	shape, err := structural.NewStructural(&internal)
	validator, _, failure := schemavalidation.NewSchemaValidator(&internal)
	if err != nil || failure != nil {
		return nil // the CRD's own check reports that
	}
	if prunes {
		for _, path := range pruning.PruneWithOptions(object, shape, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}) {
			problems = append(problems, path+": there is no such field")
		}
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object, shape)
	defaulting.Default(object, shape)
	// A new object's status is not the user's to give.
	wrong := schemavalidation.ValidateCustomResource(nil, object, validator).Filter(func(err error) bool {
		return strings.HasPrefix(err.Error(), "status")
	})
	if wrong = append(wrong, listtype.ValidateListSetsAndMaps(nil, shape, object)...); len(wrong) == 0 {
		wrong, _ = cel.NewValidator(shape, true, celconfig.PerCallLimit).Validate(context.Background(), nil, shape, object, nil, celconfig.RuntimeCELCostBudget)
	}
	for _, each := range wrong {
		problems = append(problems, each.Error())
	}
	slices.Sort(problems)
	return problems
}

func checkDescriptors(b *bundle.Bundle) (f Findings) {
	for _, owned := range b.CSV.Spec.CustomResourceDefinitions.Owned {
		var paths []string
		for _, descriptor := range owned.SpecDescriptors {
			paths = append(paths, "spec."+descriptor.Path)
		}
		for _, descriptor := range owned.StatusDescriptors {
			paths = append(paths, "status."+descriptor.Path)
		}
		gvk := crds.GVK(owned.Name, owned.Version, owned.Kind)
		for _, path := range paths {
			if !crds.HasPath(b.CRDs.Schema(gvk), path) && !b.CRDs.Of(gvk.GroupKind()).Spec.PreserveUnknownFields {
				f.errorf("%s %s has a descriptor for %s, which its CRD lacks: refresh the base, or remove the descriptor from it", owned.Kind, owned.Version, path)
			}
		}
	}
	return f
}
