package helm

import (
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
)

// outsideAnnotation lists the objects that garbage collection cannot reach. It is on the
// resource because foreground deletion may take the release's records before we see them.
const outsideAnnotation = "opwright.io/outside-v1"

func (r *run) hasHelmMarks(live *unstructured.Unstructured) bool {
	annotations := live.GetAnnotations()
	return live.GetLabels()[managedByLabel] == "Helm" && annotations[releaseName] == r.Owner.Name && annotations[releaseNamespace] == r.Owner.Namespace
}

func (r *run) isOurs(live *unstructured.Unstructured) bool {
	ours, other := r.Owner.Claim(live)
	return ours || other == "" && r.hasHelmMarks(live)
}

// checkClaim refuses an object that is someone else's. One that the release already had may have lost its marks.
func (r *run) checkClaim(t *target, live *unstructured.Unstructured, had bool) error {
	ours, other := r.Owner.Claim(live)
	if controller := metav1.GetControllerOf(live); controller != nil && refersTo(t.object, *controller) {
		other = ""
	}
	name, namespace := live.GetAnnotations()[releaseName], live.GetAnnotations()[releaseNamespace]
	switch {
	case ours:
		return nil
	case other != "":
		return fmt.Errorf("%s exists and belongs to %s", t.ref, other)
	case name != "" && (name != r.Owner.Name || namespace != r.Owner.Namespace):
		return fmt.Errorf("%s exists and belongs to the release %s/%s", t.ref, namespace, name)
	case !had && !r.hasHelmMarks(live):
		return fmt.Errorf("%s exists and is not part of the release: delete it, or give it the label %s=Helm and the annotations %s=%s and %s=%s",
			t.ref, managedByLabel, releaseName, r.Owner.Name, releaseNamespace, r.Owner.Namespace)
	}
	return nil
}

// remove deletes an object, unless it is not ours or is to be kept. It returns the object if it is on its way out.
func (r *run) remove(ref kube.Ref) (going *unstructured.Unstructured, err error) {
	ref = r.Client.Served(ref)
	err = cluster.RetryOnConflict(func() error {
		live, err := r.find(ref)
		switch {
		case live == nil || !r.isOurs(live):
			return err
		case isKept(live):
			return r.disown(live)
		}
		if going = live; live.GetDeletionTimestamp() != nil {
			return nil
		}
		return r.delete(ref, live.GetUID())
	})
	if err != nil {
		return nil, fmt.Errorf("deleting %s: %w", ref, err)
	}
	return going, nil
}

func (r *run) delete(ref kube.Ref, uid types.UID) error {
	if err := r.Client.Delete(r.ctx, ref, uid); err != nil {
		return err
	}
	r.Dependents.Forget(r.feed, ref)
	return nil
}

// disown keeps garbage collection from an object that someone marked to be kept after it was made.
func (r *run) disown(live *unstructured.Unstructured) error {
	references := live.GetOwnerReferences()
	if !slices.ContainsFunc(references, r.Owner.Is) {
		return nil
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{
		"resourceVersion": live.GetResourceVersion(), "ownerReferences": slices.DeleteFunc(references, r.Owner.Is),
	}})
	if err == nil {
		_, err = r.Client.Patch(r.ctx, kube.RefTo(live), types.MergePatchType, patch)
	}
	return err
}

// outside names the objects of a revision, hooks included, that cannot have an owner reference.
func (r *run) outside(v *revision) []kube.Ref {
	refs := r.hookRefs(v)
	for _, t := range v.targets {
		if !isKept(t.object) {
			refs = append(refs, t.ref)
		}
	}
	// The copy is short, and this is kept for each resource.
	return append([]kube.Ref(nil), slices.DeleteFunc(refs, r.Owner.CanReference)...)
}

func (r *run) notedOutside() (refs []kube.Ref) {
	// A damaged list is as good as none, and is written anew.
	_ = json.Unmarshal([]byte(r.Note(outsideAnnotation)), &refs)
	return refs
}

func (r *run) noteOutside(add, drop []kube.Ref) error {
	if len(add)+len(drop) == 0 {
		return nil
	}
	var text []byte
	refs := slices.DeleteFunc(except(append(r.notedOutside(), add...), nil), func(ref kube.Ref) bool {
		return slices.ContainsFunc(drop, func(dropped kube.Ref) bool { return dropped.ID() == ref.ID() })
	})
	if len(refs) > 0 {
		text, _ = json.Marshal(refs)
	}
	if string(text) == r.Note(outsideAnnotation) {
		return nil
	}
	return r.Annotate(r.ctx, outsideAnnotation, string(text))
}
