package trigger

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// Changes is the filter for the kind that a controller is for, in place of GenerationChangedPredicate.
//
// It lets through creation, deletion, the manager's SyncPeriod, and edits to content, labels and annotations,
// whether or not the kind has a generation. It drops updates to the status and the finalizers.
// It logs the cause of what it lets through at verbosity 1.
func Changes() predicate.Predicate {
	return filter(true, func(before, after map[string]any) []string {
		counts := func(path string) bool {
			return !Within(path, "metadata.finalizers") && !Within(path, "metadata.ownerReferences")
		}
		return Changed(Content(before).Filter(counts), Content(after).Filter(counts))
	})
}

// Dependents is the filter for the kinds that a controller owns.
//
// It lets through deletion, the manager's SyncPeriod, and edits to content. It drops creation, status updates and
// other controllers' bookkeeping. Of the labels and annotations, those count that were written by the field manager
// which set the owner reference. If the cache strips managed fields, none do.
func Dependents() predicate.Predicate {
	return filter(false, func(before, after map[string]any) []string {
		earlier, now := Managers(before), Managers(after)
		version := Version{Fields: Content(after), Writer: now.LastWriter(""), Autoscaled: now.Autoscaled()}
		own := earlier.Metadata(earlier.setOwners)
		return append(Edits(Content(before), version, own), Changed(owners(before), owners(after))...)
	})
}

func owners(object map[string]any) Fields {
	return Content(map[string]any{"metadata": map[string]any{"ownerReferences": child(object, "metadata")["ownerReferences"]}})
}

func filter(creation bool, edits func(before, after map[string]any) []string) predicate.Predicate {
	return predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return creation && because(e.Object, "created, or seen at start-up") },
		DeleteFunc: func(e event.DeleteEvent) bool { return because(e.Object, "deleted") },
		UpdateFunc: func(e event.UpdateEvent) bool { return because(e.ObjectNew, update(e.ObjectOld, e.ObjectNew, edits)) },
	}
}

// update gives the cause in an update, or nothing if it does not matter.
func update(old, current client.Object, edits func(before, after map[string]any) []string) string {
	switch {
	// An informer's resync is an update of an object to itself.
	case old.GetResourceVersion() == current.GetResourceVersion():
		return "period"
	case old.GetUID() != current.GetUID():
		return "replaced"
	case current.GetDeletionTimestamp() != nil && (old.GetDeletionTimestamp() == nil || len(old.GetFinalizers()) != len(current.GetFinalizers())):
		return "being deleted"
	}
	before, firstErr := runtime.DefaultUnstructuredConverter.ToUnstructured(old)
	after, secondErr := runtime.DefaultUnstructuredConverter.ToUnstructured(current)
	if firstErr != nil || secondErr != nil {
		return "changed"
	}
	if paths := edits(before, after); len(paths) > 0 {
		return Describe(paths, Managers(after).LastWriter(""))
	}
	// A watch on metadata alone shows no content, so there the generation has to do.
	if _, metadataOnly := current.(*metav1.PartialObjectMetadata); metadataOnly && (current.GetGeneration() == 0 || old.GetGeneration() != current.GetGeneration()) {
		return "changed"
	}
	return ""
}

func because(object client.Object, cause string) bool {
	if logger := log.Log.WithName("trigger").V(1); cause != "" && logger.Enabled() {
		kind := object.GetObjectKind().GroupVersionKind().Kind
		if kind == "" {
			name := fmt.Sprintf("%T", object)
			kind = name[strings.LastIndexByte(name, '.')+1:]
		}
		logger.Info("Change", "kind", kind, "namespace", object.GetNamespace(), "name", object.GetName(), "cause", cause)
	}
	return cause != ""
}
