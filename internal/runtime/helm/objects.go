package helm

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"helm.sh/helm/v4/pkg/release/common"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/workqueue"

	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/helm/records"
)

const createsAtOnce = 8

// objectSet is the writes that make the cluster follow one pending revision.
type objectSet struct {
	pass    *pass
	history *history
	applier *applier
	// from is the revision that the objects come from, or nil.
	revision, from *revision
	writes         []write
	// resumed says that an earlier pass may have made objects without noting them.
	resumed bool
}

func (o *operations) objectsOf(v *revision) (*objectSet, error) {
	s := &objectSet{pass: o.pass, history: o.history, applier: o.applier, revision: v, resumed: v != o.begun && !v.State.Inherited}
	var earlier []map[kube.ID]*target
	for _, number := range append([]int{v.State.Operation.From}, v.State.Lingering...) {
		before, err := o.history.resolved(number)
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		s.from, earlier = cmp.Or(s.from, before), append(earlier, before.byID())
	}
	isRollback := v.Status() == common.StatusPendingRollback
	inherited := v.State.Inherited || s.from.state().Inherited && !o.history.known.inspected
	for _, t := range v.targets {
		// A rollback goes back to what the cluster has accepted once, so it does not fail on an unknown field.
		w := write{target: t, force: o.pass.Enabled(verbs[v.Status()].force), inherited: inherited, options: cluster.WriteOptions{Strict: !isRollback}}
		for _, targets := range earlier {
			if before := targets[t.ref.ID()]; before != nil {
				w.earlier = append(w.earlier, before)
			}
		}
		if isRollback && len(w.earlier) == 0 {
			// The failed revision dropped the object, but nothing was pruned.
			w.earlier = []*target{t}
		}
		if len(w.earlier) == 0 {
			w.beforeChange = s.noteExisting
		}
		s.writes = append(s.writes, w)
	}
	return s, nil
}

// apply is the step between the hooks.
func (s *objectSet) apply() error {
	var faults []error
	for rest := s.writes; len(rest) > 0; {
		size := 1
		// As under Helm, an install makes the objects of one kind side by side.
		for s.from == nil && !s.pass.DryRun && size < len(rest) && rest[size].ref.Kind == rest[0].ref.Kind {
			size++
		}
		err := s.applyBatch(rest[:size])
		rest = rest[size:]
		// A rollback restores all that it can. An object whose kind or namespace is gone is left for repair to report.
		if err != nil && (s.revision.Status() != common.StatusPendingRollback || isInterruption(err)) {
			return err
		} else if !cluster.IsGone(err) {
			faults = append(faults, err)
		}
	}
	var objects []*watched
	for _, t := range s.revision.targets {
		objects = append(objects, t.watched)
	}
	s.revision.State.Objects = deviations(objects)
	return errors.Join(faults...)
}

func (s *objectSet) applyBatch(batch []write) error {
	existing, err := s.createNew(batch)
	if err != nil {
		return err
	}
	for _, w := range existing {
		current, err := s.applier.isCurrent(w)
		if err != nil {
			return err
		} else if current {
			continue
		}
		result, err := s.applier.write(w)
		if err != nil {
			return err
		}
		if result.created && len(w.earlier) == 0 {
			s.noteCreated(w.ref, result.seen.UID)
		}
	}
	return nil
}

// createNew creates the objects that neither the release nor the cluster has yet, without reading them first.
// It returns the others.
func (s *objectSet) createNew(batch []write) (existing []write, failure error) {
	var missing []write
	for _, w := range batch {
		seen, err := s.pass.seen(w.ref)
		if err != nil {
			return nil, err
		}
		if seen != nil || len(w.earlier) > 0 {
			existing = append(existing, w)
			continue
		}
		if err := w.vouch(s.pass); err != nil {
			return nil, err
		}
		missing = append(missing, w)
	}
	made, errs := make([]*unstructured.Unstructured, len(missing)), make([]error, len(missing))
	workqueue.ParallelizeUntil(context.WithoutCancel(s.pass.ctx), createsAtOnce, len(missing), func(i int) {
		made[i], errs[i] = s.pass.Acting.With(missing[i].options).Create(s.pass.ctx, missing[i].object)
	})
	for i, w := range missing {
		switch _, err := s.applier.noteCreation(w, made[i], errs[i]); {
		case err == nil:
			s.noteCreated(w.ref, made[i].GetUID())
		case apierrors.IsAlreadyExists(err):
			existing = append(existing, w)
		case failure == nil:
			failure = err
		}
	}
	return existing, failure
}

func (s *objectSet) noteCreated(ref kube.Ref, uid types.UID) {
	op := s.revision.State.Operation
	op.Created = append(op.Created, records.Tracked{Ref: ref, UID: uid})
}

// noteExisting settles whose work an object is that is new to the release and yet exists.
func (s *objectSet) noteExisting(live *unstructured.Unstructured) (made bool, err error) {
	op, object := s.revision.State.Operation, records.Tracked{Ref: kube.RefTo(live), UID: live.GetUID()}
	switch {
	case slices.Contains(op.Created, object):
		return true, nil
	case slices.Contains(op.Adopted, object):
		return false, nil
	case !s.pass.marks.isClaimed(live):
		// Once it has our marks it looks like one that this attempt made, so the record must know better first.
		op.Adopted = append(op.Adopted, object)
		return false, s.history.save(s.revision)
	case s.resumed && !slices.Contains(op.Found, object.Ref):
		s.noteCreated(object.Ref, object.UID)
		return true, nil
	}
	return false, nil
}
