package scorecard

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/apis/scorecard/v1alpha3"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/olm/bundle"
	"github.com/opwright/opwright/internal/olm/crds"
	"github.com/opwright/opwright/internal/olm/validate"
)

const (
	builtinProgram = "scorecard-test"
	builtinImage   = "quay.io/operator-framework/scorecard-test:v1.42.3"
)

// verdict is a built-in test at work.
type verdict struct {
	*bundle.Bundle
	result v1alpha3.TestResult
}

func (v *verdict) fail(format string, args ...any) {
	v.result.State, v.result.Errors = v1alpha3.FailState, append(v.result.Errors, fmt.Sprintf(format, args...))
}

func (v *verdict) suggest(format string, args ...any) {
	v.result.Suggestions = append(v.result.Suggestions, fmt.Sprintf(format, args...))
}

type builtin struct {
	name string
	run  func(*verdict)
}

var builtins = []builtin{
	{"basic-check-spec", eachSample((*verdict).hasSpec)},
	{"olm-bundle-validation", (*verdict).isValid},
	{"olm-crds-have-validation", eachSample((*verdict).hasSchema)},
	{"olm-crds-have-resources", (*verdict).hasResources},
	{"olm-spec-descriptors", eachSample((*verdict).describesSpec)},
	{"olm-status-descriptors", eachSample((*verdict).describesStatus)},
}

// DefaultConfiguration has the built-in tests, in a form that Operator SDK can run too.
func DefaultConfiguration() v1alpha3.Configuration {
	stage := v1alpha3.StageConfiguration{Parallel: true}
	for _, test := range builtins {
		suite, _, _ := strings.Cut(test.name, "-")
		stage.Tests = append(stage.Tests, v1alpha3.TestConfiguration{
			Image: builtinImage, Entrypoint: []string{builtinProgram, test.name}, Labels: map[string]string{"suite": suite, "test": test.name + "-test"},
		})
	}
	config := v1alpha3.Configuration{Stages: []v1alpha3.StageConfiguration{stage}}
	config.APIVersion, config.Kind, config.Metadata.Name = v1alpha3.GroupVersion.String(), v1alpha3.ConfigurationKind, "config"
	return config
}

// builtinFor goes by the command, since the image may come from any mirror.
func builtinFor(test v1alpha3.TestConfiguration) *builtin {
	if len(test.Entrypoint) == 2 && path.Base(test.Entrypoint[0]) == builtinProgram {
		if i := slices.IndexFunc(builtins, func(b builtin) bool { return b.name == test.Entrypoint[1] }); i >= 0 {
			return &builtins[i]
		}
	}
	return nil
}

func (b builtin) judge(subject *bundle.Bundle) v1alpha3.TestStatus {
	v := &verdict{subject, v1alpha3.TestResult{Name: b.name, State: v1alpha3.PassState}}
	b.run(v)
	return v1alpha3.TestStatus{Results: []v1alpha3.TestResult{v.result}}
}

type sample struct{ *unstructured.Unstructured }

func (s sample) String() string { return "the sample " + s.GetKind() + " " + s.GetName() }

func (s sample) keys(half string) []string {
	fields, _ := s.Object[half].(map[string]any)
	return slices.Sorted(maps.Keys(fields))
}

func eachSample(check func(*verdict, sample)) func(*verdict) {
	return func(v *verdict) {
		samples, err := v.Samples()
		if err != nil {
			v.result.State, v.result.Errors = v1alpha3.ErrorState, []string{err.Error()}
		}
		for _, each := range samples {
			check(v, sample{each})
		}
	}
}

// hasSpec excuses only a kind that has none.
func (v *verdict) hasSpec(s sample) {
	if s.Object["spec"] == nil && crds.HasPath(v.CRDs.Schema(s.GroupVersionKind()), "spec") {
		v.fail("%s has no spec", s)
		v.suggest("Give %s a spec, which shows users what they can set", s)
	}
}

func (v *verdict) isValid() {
	for _, finding := range validate.Bundle(v.Bundle, validate.Options{}) {
		if finding.Type == validate.Error {
			v.fail("%s", finding.Message)
		} else {
			v.suggest("%s", finding.Message)
		}
	}
}

func (v *verdict) hasSchema(s sample) {
	schema := v.CRDs.Schema(s.GroupVersionKind())
	if schema == nil {
		v.suggest("Add a CRD with a schema for %s in %s", s.GetKind(), s.GetAPIVersion())
		return
	}
	for _, half := range []string{"spec", "status"} {
		for _, key := range s.keys(half) {
			if crds.Field(crds.Field(schema, half), key) == nil {
				v.fail("%s has %s.%s, which the schema of its CRD does not name", s, half, key)
				v.suggest("Add CRD validation for %s field `%s` in %s/%s", half, key, s.GetKind(), s.GroupVersionKind().Version)
			}
		}
	}
}

func (v *verdict) hasResources() {
	for _, owned := range v.CSV.Spec.CustomResourceDefinitions.Owned {
		if len(owned.Resources) == 0 {
			v.fail("%s %s lists no resources: name the kinds that the operator makes for it, in its marker or in the base", owned.Name, owned.Version)
		}
	}
}

func (v *verdict) owned(s sample) *v1alpha1.CRDDescription {
	for _, owned := range v.CSV.Spec.CustomResourceDefinitions.Owned {
		if crds.GVK(owned.Name, owned.Version, owned.Kind) == s.GroupVersionKind() {
			return &owned
		}
	}
	v.fail("%s is of %s, for which the CSV owns no CRD", s, s.GetAPIVersion())
	return nil
}

func (v *verdict) describesSpec(s sample) {
	v.hasSpec(s)
	owned := v.owned(s)
	for _, key := range s.keys("spec") {
		if owned != nil && !slices.ContainsFunc(owned.SpecDescriptors, func(d v1alpha1.SpecDescriptor) bool { return d.Path == key }) {
			v.fail("%s does not have a spec descriptor", key)
			v.suggest("Add a spec descriptor for %s to %s %s", key, owned.Kind, owned.Version)
		}
	}
}

func (v *verdict) describesStatus(s sample) {
	if owned := v.owned(s); owned != nil && len(s.keys("status")) > 0 && len(owned.StatusDescriptors) == 0 {
		v.fail("%s does not have a status descriptor", owned.Name)
	}
}
