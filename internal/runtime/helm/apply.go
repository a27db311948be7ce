package helm

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/workqueue"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/apply"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/dependents"
)

const createsAtOnce = 8

// applyAll makes the cluster follow a revision, coming from another or from nothing.
func (r *run) applyAll(v, from *revision, force bool) error {
	earlier := from.byID()
	for rest := v.targets; len(rest) > 0; {
		size := 1
		// As under Helm, an install makes the objects of one kind side by side.
		for from == nil && !r.DryRun && size < len(rest) && rest[size].ref.Kind == rest[0].ref.Kind {
			size++
		}
		existing, err := r.createNew(rest[:size], earlier)
		if err != nil {
			return err
		}
		for _, t := range existing {
			if err := r.apply(t, earlier[t.ref.ID()], force); err != nil {
				return err
			}
		}
		rest = rest[size:]
	}
	for _, ref := range slices.Backward(v.State.Strays) {
		if _, err := r.remove(ref); err != nil {
			return err
		}
	}
	return r.noteOutside(nil, v.State.Strays)
}

// createNew creates the targets that neither the release nor the cluster has yet, and returns the others.
func (r *run) createNew(batch []*target, earlier map[kube.ID]*target) (existing []*target, failure error) {
	var missing []*target
	for _, t := range batch {
		if earlier[t.ref.ID()] != nil {
			existing = append(existing, t)
		} else if seen, err := r.Dependents.Get(r.ctx, r.feed, t.ref); err != nil {
			return nil, fmt.Errorf("reading %s: %w", t.ref, err)
		} else if seen != nil {
			existing = append(existing, t)
		} else {
			missing = append(missing, t)
		}
	}
	made, errs := make([]*unstructured.Unstructured, len(missing)), make([]error, len(missing))
	workqueue.ParallelizeUntil(context.WithoutCancel(r.ctx), createsAtOnce, len(missing), func(i int) {
		made[i], errs[i] = r.Client.Create(r.ctx, missing[i].object)
	})
	for i, t := range missing {
		if _, err := r.noteCreation(t, made[i], errs[i]); apierrors.IsAlreadyExists(err) {
			existing = append(existing, t)
		} else {
			failure = cmp.Or(failure, err)
		}
	}
	return existing, failure
}

// apply spends no request on an object that neither the chart nor anyone else has changed.
func (r *run) apply(t, before *target, force bool) error {
	seen, err := r.Dependents.Get(r.ctx, r.feed, t.ref)
	switch {
	case err != nil:
		return fmt.Errorf("reading %s: %w", t.ref, err)
	case seen == nil || before == nil || force || before.ref != t.ref:
	case slices.Equal(before.ideal, t.ideal) && len(before.drift(seen)) == 0:
		t.watched = before.watched
		return nil
	case len(seen.Fields.Drifted(t.ideal))+len(seen.Fields.Drifted(t.ideal.At(before.ideal))) == 0:
		// An interrupted operation got this far already, or the one being undone never did.
		return nil
	}
	_, _, err = r.update(t, before, force)
	return err
}

func (r *run) noteCreation(t *target, live *unstructured.Unstructured, err error) (*dependents.Object, error) {
	if err != nil {
		return nil, fmt.Errorf("creating %s: %w", t.ref, err)
	}
	if r.created != nil {
		r.created[t.ref] = live.GetUID()
	}
	return r.accept(t, live, true), nil
}

// update makes the live object follow t, or creates it. Before is what the release last wrote there, if anything.
func (r *run) update(t, before *target, force bool) (seen *dependents.Object, wrote bool, err error) {
	err = cluster.RetryOnConflict(func() error {
		live, err := r.find(t.ref)
		if err != nil {
			return fmt.Errorf("reading %s: %w", t.ref, err)
		}
		if live == nil {
			live, err = r.Client.Create(r.ctx, t.object)
			seen, err = r.noteCreation(t, live, err)
			wrote = true
			return err
		}
		if err := r.checkClaim(t, live, before != nil); err != nil {
			return err
		}
		changed, err := r.change(t, before, live, force)
		if err != nil {
			return fmt.Errorf("updating %s: %w", t.ref, err)
		}
		seen, wrote = r.accept(t, changed, changed != live), changed.GetResourceVersion() != live.GetResourceVersion()
		return nil
	})
	return seen, wrote, err
}

// change returns live itself if there is nothing to send.
func (r *run) change(t, before *target, live *unstructured.Unstructured, force bool) (*unstructured.Unstructured, error) {
	old, want := t.normal.DeepCopy(), t.normal.DeepCopy()
	if before != nil {
		old = before.normal.DeepCopy()
	}
	// A merge patch replaces a list whole, so the references of others are carried over.
	references := slices.DeleteFunc(live.GetOwnerReferences(), func(o metav1.OwnerReference) bool {
		return !refersTo(want, o) && (r.Owner.Is(o) || refersTo(old, o))
	})
	for _, own := range want.GetOwnerReferences() {
		if i := slices.IndexFunc(references, func(o metav1.OwnerReference) bool { return o.UID == own.UID }); i >= 0 {
			references[i] = own
		} else {
			references = append(references, own)
		}
	}
	if len(references) == 0 {
		references = nil
	}
	if force {
		replacement := t.object.DeepCopy()
		replacement.SetOwnerReferences(references)
		replacement.SetResourceVersion(live.GetResourceVersion())
		return r.Client.Update(r.ctx, replacement)
	}
	old.SetOwnerReferences(live.GetOwnerReferences())
	want.SetOwnerReferences(references)
	kind, patch, err := apply.Patch(old, want, live)
	if patch == nil {
		return live, err
	}
	return r.Client.Patch(r.ctx, t.ref, kind, patch)
}

func refersTo(object *unstructured.Unstructured, owner metav1.OwnerReference) bool {
	return slices.ContainsFunc(object.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return o.UID == owner.UID })
}

// accept takes what the server made of a target as the state to hold on to.
func (r *run) accept(t *target, live *unstructured.Unstructured, written bool) *dependents.Object {
	seen := r.Dependents.Saw(r.ctx, r.feed, t.ref, live)
	if written {
		t.overridden = overridden(seen, t.ideal)
	}
	t.want, t.settled = seen.Fields.At(t.ideal), 0
	r.Dependents.Only(r.feed, t.ref, t.want)
	return seen
}

func (r *run) find(ref kube.Ref) (*unstructured.Unstructured, error) {
	live, err := r.Client.Find(r.ctx, ref)
	r.secrets.AddSecret(live)
	return live, err
}
