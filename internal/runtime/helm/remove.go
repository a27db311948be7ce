package helm

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/apply"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/helm/records"
)

// removeAll deletes objects, the last first, other than the spared ones. It returns those that it could not delete.
// Hooks are objects that may have become hooks, and that are spared if one has made them anew.
func (a *applier) removeAll(objects []records.Tracked, spared []kube.Ref, hooks ...kube.Ref) (left []records.Tracked, err error) {
	skip := map[kube.ID]bool{}
	for _, ref := range spared {
		skip[ref.ID()] = true
	}
	for _, object := range slices.Backward(objects) {
		if skip[object.ID()] {
			continue
		}
		isOurs := func(live *unstructured.Unstructured) bool {
			remade := slices.Contains(hooks, object.Ref) && live.GetAnnotations()[hookRunAnnotation] != ""
			return a.pass.marks.isOurs(live) && !remade
		}
		if _, failure := a.remove(object, isOurs); failure != nil {
			left, err = slices.Insert(left, 0, object), errors.Join(err, failure)
		}
	}
	return left, err
}

// remove deletes an object, unless it is not ours or is to be kept. It returns the object if it is on its way out.
func (a *applier) remove(object records.Tracked, isOurs func(*unstructured.Unstructured) bool) (going *unstructured.Unstructured, err error) {
	err = a.withLive(object, func(live *unstructured.Unstructured) error {
		switch {
		case !isOurs(live) || a.pass.marks.isShared(live):
			return nil
		case isKept(live):
			return a.patchMarks(live, func(kept *unstructured.Unstructured) {
				kept.SetOwnerReferences(slices.DeleteFunc(kept.GetOwnerReferences(), a.pass.Owner.Is))
			})
		}
		going = live
		if live.GetDeletionTimestamp() != nil {
			return nil
		}
		if err := a.pass.Acting.Delete(a.pass.ctx, kube.RefTo(live), live.GetUID()); err != nil {
			return err
		}
		a.pass.Dependents.Forget(a.pass.kind.feed, object.Ref)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("deleting %s: %w", object.Ref, err)
	}
	return going, nil
}

// disown takes the resource's marks off an object, so that it is not deleted with the resource.
func (a *applier) disown(object records.Tracked) error {
	err := a.withLive(object, func(live *unstructured.Unstructured) error { return a.patchMarks(live, a.pass.marks.unmark) })
	if err != nil {
		return fmt.Errorf("giving back %s: %w", object.Ref, err)
	}
	return nil
}

// withLive acts on an object if it exists, under any API version, and again if that lost a race.
func (a *applier) withLive(object records.Tracked, act func(live *unstructured.Unstructured) error) error {
	return cluster.RetryOnConflict(func() error {
		live, err := a.pass.Acting.FindServed(a.pass.ctx, object.Ref)
		if live == nil || object.UID != "" && object.UID != live.GetUID() {
			return err
		}
		a.pass.noteSecret(live)
		return act(live)
	})
}

func (a *applier) patchMarks(live *unstructured.Unstructured, edit func(*unstructured.Unstructured)) error {
	edited := live.DeepCopy()
	edit(edited)
	// The live object has no empty list, so one that the edit left is no change.
	if len(edited.GetOwnerReferences()) == 0 {
		edited.SetOwnerReferences(nil)
	}
	patch, err := apply.MergePatch(live, edited.Object)
	if patch == nil {
		return err
	}
	_, err = a.pass.Acting.Patch(a.pass.ctx, kube.RefTo(live), types.MergePatchType, patch)
	return err
}

func tracked(refs []kube.Ref) []records.Tracked {
	objects := make([]records.Tracked, len(refs))
	for i, ref := range refs {
		objects[i].Ref = ref
	}
	return objects
}
