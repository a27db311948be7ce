package proxy

import (
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/dependents"
)

// marked returns the object to send with its owner marks, or nil if the body needs no edit.
//
// Only a write that creates an object gives it an owner. An update or an apply removes whatever it leaves out, so it gets
// the marks that the object already has, and never any others.
func (w *write) marked() (*unstructured.Unstructured, error) {
	isApply := w.media == string(types.ApplyYAMLPatchType)
	if !w.Marks || w.call.Sent == nil || w.call.Verb == "patch" && !isApply {
		return nil, nil
	}
	object := w.call.Sent.DeepCopy()
	if w.call.Verb == "create" {
		w.markNew(object)
		return object, nil
	}
	// An update with a UID is an edited copy of the stored object. A mark that it lacks was taken off on purpose.
	if !isApply && object.GetUID() != "" {
		return nil, nil
	}
	live, err := w.readTarget()
	switch {
	case cluster.IsTransient(err):
		// Sent unmarked, the object could be orphaned. A refusal to read is no reason to fail a role that may only write.
		return nil, err
	case apierrors.IsNotFound(err):
		w.markNew(object)
	case live != nil:
		w.keepReferences(object, live, isApply)
		keepAnnotations(object, live)
	}
	if reflect.DeepEqual(object.Object["metadata"], w.call.Sent.Object["metadata"]) {
		return nil, nil
	}
	return object, nil
}

func (w *write) markNew(object *unstructured.Unstructured) {
	if !w.Owner.CanReference(w.call.Ref) {
		w.Owner.Annotate(object)
		return
	}
	own := w.Owner.Reference()
	own.Controller, own.BlockOwnerDeletion = nil, nil
	addReference(object, own)
}

// keepReferences lets a role decide by `ownerReferences`: an empty list releases the object, and any other drops foreign owners.
// An apply leaves alone what other managers have set, so it needs only the run's own reference.
func (w *write) keepReferences(object, live *unstructured.Unstructured, isApply bool) {
	_, namesOwners, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "ownerReferences")
	if namesOwners && len(object.GetOwnerReferences()) == 0 {
		return
	}
	for _, reference := range live.GetOwnerReferences() {
		if w.Owner.Is(reference) || !namesOwners && !isApply {
			addReference(object, reference)
		}
	}
}

func addReference(object *unstructured.Unstructured, reference metav1.OwnerReference) {
	references := object.GetOwnerReferences()
	if !slices.ContainsFunc(references, func(other metav1.OwnerReference) bool { return other.UID == reference.UID }) {
		object.SetOwnerReferences(append(references, reference))
	}
}

// keepAnnotations leaves annotations that are not all text as they are, so that the API server can say what is wrong.
func keepAnnotations(object, live *unstructured.Unstructured) {
	marks := labels.Set{}
	for _, key := range []string{dependents.PrimaryResource, dependents.PrimaryResourceType} {
		if value, found := live.GetAnnotations()[key]; found {
			marks[key] = value
		}
	}
	given, _, err := unstructured.NestedNullCoercingStringMap(object.Object, "metadata", "annotations")
	if err == nil && len(marks) > 0 {
		object.SetAnnotations(labels.Merge(marks, given))
	}
}
