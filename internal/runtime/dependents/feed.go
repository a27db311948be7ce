package dependents

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/runtime/journal"
)

// Feed says how objects are watched. Resources that use equal feeds share watches.
//
// With a label or an owner, one watch serves all such objects of a kind. With neither, each ref gets a watch of its own.
type Feed struct {
	Label, Value string
	// OwnedBy selects the objects that are marked as those of any resource of this kind.
	OwnedBy schema.GroupKind
	// Selector narrows a ref that stands for a list.
	Selector string
	Depth    Depth
	Series   Series
	// Unwatched reads from the API server each time and causes no passes.
	Unwatched bool
	// Optional says that existing roles may not allow the watch. A refusal is then logged, and no reason to be unready.
	Optional bool
	// Cause is the sort of cause that a change is.
	Cause journal.Type
}

// Series makes the ref <Prefix><x> stand for all objects named "<Prefix><x>.<suffix>". They have the label <Label>=<x>.
type Series struct{ Prefix, Label string }

// Depth is how much of an object counts.
type Depth uint8

// The depths.
const (
	Content Depth = iota // all but status, from which only readiness is taken
	WithStatus
	MetadataOnly
	Edits // all but status and the bookkeeping of controllers; in metadata, only the mask
)

func (f Feed) shared() bool { return f.Label != "" || !f.OwnedBy.Empty() }

// scope is what the watch that serves ref must cover.
func (f Feed) scope(ref kube.Ref) kube.Ref {
	if f.shared() {
		ref.Name = ""
	}
	return ref
}

func (f Feed) selector() string {
	if f.Label == "" {
		return f.Selector
	}
	return labels.Set{f.Label: f.Value}.String()
}

func (f Feed) selects(object *unstructured.Unstructured) bool {
	text := func(path ...string) string { s, _, _ := unstructured.NestedString(object.Object, path...); return s }
	switch {
	case f.Label != "":
		return text("metadata", "labels", f.Label) == f.Value
	case !f.OwnedBy.Empty():
		return text("metadata", "annotations", PrimaryResourceType) == f.OwnedBy.String() ||
			slices.ContainsFunc(object.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return kindOf(o) == f.OwnedBy })
	}
	selector, err := labels.Parse(f.Selector)
	return err == nil && selector.Matches(labels.Set(object.GetLabels()))
}

func kindOf(reference metav1.OwnerReference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind()
}
