package localrun

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/opwright/opwright/internal/format/watches"
	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kit/project"
)

// Samples is a project's folder for them.
const Samples = "config/samples"

// ReadSamples reads some paths or, with none, finds the project's own. It comes after Load.
func (o *Operator) ReadSamples(paths []string) (samples []*unstructured.Unstructured, err error) {
	if len(paths) == 0 && fsutil.Exists(Samples) {
		paths = []string{Samples}
	}
	if len(paths) > 0 {
		samples, err = read(paths, o.Say)
	} else {
		samples, err = o.examples()
	}
	for _, sample := range samples {
		DropPlaceholder(sample)
	}
	return samples, err
}

// DropPlaceholder takes away a namespace like ${NAMESPACE}, which some projects fill in with envsubst.
func DropPlaceholder(sample object) {
	if placeholder.MatchString(sample.GetNamespace()) {
		sample.SetNamespace("")
	}
}

// examples are the resources among the manifests, and those that a bundle shows its users.
func (o *Operator) examples() (examples []object, err error) {
	for _, each := range o.Manifests {
		if !isBuiltIn(each) && o.Watches(each) {
			examples = append(examples, each)
		}
		if text := each.GetAnnotations()["alm-examples"]; each.GetKind() == csvKind && text != "" {
			var listed []*unstructured.Unstructured
			if err := json.Unmarshal([]byte(text), &listed); err != nil {
				return nil, fmt.Errorf("the alm-examples of %s: %w", each.GetName(), err)
			}
			examples = append(examples, listed...)
		}
	}
	return examples, nil
}

func isBuiltIn(each object) bool {
	return scheme.Scheme.IsGroupRegistered(each.GroupVersionKind().Group)
}

// SampleNamespace is one that it watches.
func (o *Operator) SampleNamespace() string {
	watched, _, _ := strings.Cut(o.Variables["WATCH_NAMESPACE"], ",")
	// OLM's users make a bundle's examples beside the operator, and some operators serve no other namespace unless told to.
	if watched == "" && csvAmong(o.Manifests) != nil {
		return o.Deployment.Namespace
	}
	return cmp.Or(watched, "default")
}

// Entries are those of the watches file that the operator is started with. A Go operator has none.
func (o *Operator) Entries() []watches.Entry[project.Content] {
	entries, _ := project.WatchesIn(o.WatchesFile)
	return entries
}

// Watches reports whether the watches file has an object's kind.
func (o *Operator) Watches(each object) bool {
	return slices.ContainsFunc(o.Entries(), func(entry watches.Entry[project.Content]) bool {
		return entry.GroupKind() == each.GroupVersionKind().GroupKind()
	})
}
