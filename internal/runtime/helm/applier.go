package helm

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/apply"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/dependents"
	"github.com/opwright/opwright/internal/runtime/helm/records"
)

// helmManager is the field manager of the helm CLI.
const helmManager = "helm"

// applier makes single objects follow their targets.
type applier struct {
	pass   *pass
	rivals *rivals
	// read has the objects that a dry run has just read, so that the real write need not read them again.
	read map[kube.Ref]*unstructured.Unstructured
}

// write is one object's way to its target.
type write struct {
	*target
	// earlier are the same object in the revisions whose fields it may have. It is empty for one that is new to the release.
	earlier []*target
	options cluster.WriteOptions
	// force replaces the object, and with it all that others added.
	force bool
	// inherited keeps the list items that others added under an earlier operator, which left them alone.
	inherited bool
	// beforeChange, if set, is told of an object that exists, before anything is sent. It says whether this very revision made it.
	beforeChange func(live *unstructured.Unstructured) (made bool, err error)
}

// written is what came of a write.
type written struct {
	seen             *dependents.Object
	created, changed bool
	// removed are the list items of others that it took out.
	removed []apply.Item
}

// isCurrent reports, at the cost of no request, whether an object has its target's content already.
func (a *applier) isCurrent(w write) (bool, error) {
	seen, err := a.pass.seen(w.ref)
	if seen == nil || len(w.earlier) != 1 || w.force || w.earlier[0].ref != w.ref {
		return false, err
	}
	before := w.earlier[0]
	if slices.Equal(before.ideal, w.ideal) && len(before.drift(seen)) == 0 {
		w.watched = before.watched
		return true, nil
	}
	// An interrupted operation may have got this far already, or the one being undone may never have.
	return len(seen.Fields.Drifted(w.ideal))+len(seen.Fields.Drifted(w.ideal.At(before.ideal))) == 0, nil
}

// write changes the live object, or creates it.
func (a *applier) write(w write) (result written, err error) {
	if err := w.vouch(a.pass); err != nil {
		return written{}, err
	}
	// Only a record says that the release has had the object, and for a guarded one that is not enough.
	had := len(w.earlier) > 0 && !a.pass.isGuarded(w.ref)
	err = cluster.RetryOnConflict(func() error {
		live, err := a.live(w)
		if err != nil {
			return err
		}
		if live == nil {
			created, err := a.pass.Acting.With(w.options).Create(a.pass.ctx, w.object)
			result, err = a.noteCreation(w, created, err)
			return err
		}
		if err := a.pass.marks.checkClaim(w.object, live, had); err != nil {
			return err
		}
		if w.beforeChange != nil {
			made, err := w.beforeChange(live)
			if err != nil {
				return err
			} else if made {
				w.earlier = []*target{w.target}
			}
		}
		result, err = a.change(w, live)
		if apierrors.IsNotFound(err) && !w.options.DryRun && !cluster.IsDenial(err) {
			// It may have been deleted since it was read, which is a lost race like any other.
			if gone, _ := a.pass.find(w.ref); gone == nil {
				return apierrors.NewConflict(schema.GroupResource{Resource: w.ref.Kind}, w.ref.Name, err)
			}
		}
		return err
	})
	return result, err
}

func (a *applier) live(w write) (*unstructured.Unstructured, error) {
	live, isRead := a.read[w.ref]
	delete(a.read, w.ref)
	if !isRead {
		var err error
		if live, err = a.pass.find(w.ref); live == nil {
			return nil, err
		}
	}
	if w.options.DryRun {
		if a.read == nil {
			a.read = map[kube.Ref]*unstructured.Unstructured{}
		}
		a.read[w.ref] = live
	}
	return live, nil
}

func (a *applier) noteCreation(w write, created *unstructured.Unstructured, err error) (written, error) {
	if err != nil {
		return written{}, fmt.Errorf("creating %s: %w", w.ref, err)
	}
	return written{seen: a.accept(w, w.wanted, created, nil), created: true, changed: true}, nil
}

func (a *applier) change(w write, live *unstructured.Unstructured) (written, error) {
	change, object := apply.Change{Want: w.wanted}, w.object
	admitted, kept := w.deviation.Admitted, slices.Clip(w.deviation.Kept)
	chartKept := isKept(w.object)
	if len(w.earlier) == 0 {
		for _, part := range apply.WrittenBy(live, a.pass.Client.Manager, helmManager) {
			change.Earlier, chartKept = append(change.Earlier, apply.Want(part)), chartKept || isKept(part)
		}
	}
	for _, before := range w.earlier {
		change.Earlier, chartKept = append(change.Earlier, before.wanted), chartKept || isKept(before.object)
		admitted, kept = slices.Concat(admitted, before.deviation.Admitted), slices.Concat(kept, before.deviation.Kept)
	}
	change.Keep = func(item apply.Item) bool {
		if !slices.Contains(admitted, item) && (w.inherited || a.rivals.insistOn(w.ref, item)) {
			kept = append(kept, item)
		}
		return slices.Contains(admitted, item) || slices.Contains(kept, item)
	}
	// A keep policy that someone set by hand holds through every revision.
	if isKept(live) && !chartKept {
		keeping := w.rendered.DeepCopy()
		_ = unstructured.SetNestedField(keeping.Object, live.GetAnnotations()[resourcePolicy], "metadata", "annotations",
			resourcePolicy)
		if err := a.pass.marks.markForRelease(keeping); err != nil {
			return written{}, err
		}
		// With the ordinary target among the earlier ones, its owner reference is taken off.
		object, change.Want, change.Earlier = keeping, apply.Want(keeping), append(change.Earlier, w.wanted)
	}
	outcome, err := a.send(w, change, object, live)
	// The deletion of an object without the chart's label would not be noticed.
	if apierrors.IsInvalid(err) && live.GetLabels()[chartLabel] == a.pass.marks.chart {
		err = blockedError{[]kube.Ref{w.ref}, err}
	}
	if err != nil {
		return written{}, fmt.Errorf("updating %s: %w", w.ref, err)
	}
	return written{
		seen: a.accept(w, change.Want, outcome.Object, kept), removed: outcome.Removed,
		changed: outcome.Object.GetResourceVersion() != live.GetResourceVersion(),
	}, nil
}

func (a *applier) send(w write, change apply.Change, object, live *unstructured.Unstructured) (apply.Outcome, error) {
	client := a.pass.Acting.With(w.options)
	if !w.force {
		return change.Send(live, func(patch []byte) (*unstructured.Unstructured, error) {
			return client.Patch(a.pass.ctx, w.ref, types.MergePatchType, patch)
		})
	}
	replacement, merged := object.DeepCopy(), change.Merged(live)
	replacement.SetOwnerReferences(merged.GetOwnerReferences())
	replacement.SetFinalizers(merged.GetFinalizers())
	replacement.SetResourceVersion(live.GetResourceVersion())
	stored, err := client.Update(a.pass.ctx, replacement)
	return apply.Outcome{Object: stored}, err
}

// accept takes what the server made of a write as the state to hold on to. All that was wanted was sent,
// so any difference is a default or a webhook's, or one of the kept items.
func (a *applier) accept(w write, sent *apply.Wanted, stored *unstructured.Unstructured, kept []apply.Item) *dependents.Object {
	if w.options.DryRun {
		return nil
	}
	feed := a.pass.kind.feed
	seen := a.pass.Dependents.Saw(a.pass.ctx, feed, w.ref, stored)
	w.want, w.deviation = seen.Fields.At(w.ideal), records.Deviation{}
	a.pass.Dependents.Only(feed, w.ref, w.want)
	if len(seen.Drifted(w.ideal)) == 0 {
		return seen
	}
	w.deviation = records.Deviation{Digest: w.want.Digest(), Overridden: sent.Overridden(stored)}
	for _, item := range sent.Additions(stored) {
		if slices.Contains(kept, item) {
			w.deviation.Kept = append(w.deviation.Kept, item)
		} else {
			w.deviation.Admitted = append(w.deviation.Admitted, item)
		}
	}
	return seen
}
