package helm

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/cluster"
	"github.com/opwright/opwright/internal/dependents"
	"github.com/opwright/opwright/internal/helm/manifest"
)

// applyAll makes the cluster follow a revision, coming from another or from nothing.
func (r *run) applyAll(v, from *revision, force bool) error {
	earlier := from.byID()
	for _, t := range v.targets {
		if err := r.apply(t, earlier[t.ref.ID()], force); err != nil {
			return err
		}
	}
	for _, ref := range slices.Backward(v.State.Strays) {
		if _, err := r.remove(ref); err != nil {
			return err
		}
	}
	return r.noteOutside(nil, v.State.Strays)
}

// apply spends no request on an object that neither the chart nor anyone else has changed.
func (r *run) apply(t, before *target, force bool) error {
	seen, err := r.Dependents.Get(r.ctx, r.feed, t.ref)
	switch {
	case err != nil:
		return fmt.Errorf("reading %s: %w", t.ref, err)
	case seen == nil && before == nil:
		if _, err := r.create(t); !apierrors.IsAlreadyExists(err) {
			return err
		}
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

func (r *run) create(t *target) (*dependents.Object, error) {
	live, err := r.Client.Create(r.ctx, t.object)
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
			seen, err = r.create(t)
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
	kind, patch, err := manifest.Patch(old, want, live)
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

func (r *run) find(ref cluster.Ref) (*unstructured.Unstructured, error) {
	live, err := r.Client.Find(r.ctx, ref)
	r.secrets.AddSecret(live)
	return live, err
}
