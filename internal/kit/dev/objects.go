package dev

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kit/localrun"
	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/trigger"
)

// How long finalizers get when a real cluster is cleaned up.
const removalPatience = 30 * time.Second

// objects are those that this session has put into the cluster.
type objects struct {
	*session
	made []*made
}

type made struct {
	kube.Ref
	// uid is empty for an object that was there before, which is never changed or deleted.
	uid    types.UID
	fields trigger.Fields
}

func (s *session) install(ctx context.Context, operator *localrun.Operator) error {
	for _, object := range operator.Needed() {
		if err := s.objects.put(ctx, "default", object); err != nil {
			return err
		}
	}
	return nil
}

// put creates an object, or replaces one that it made from other text. So an edit made with kubectl survives a reload.
func (o *objects) put(ctx context.Context, namespace string, object *unstructured.Unstructured) error {
	ref, err := o.Place(ctx, namespace, object)
	if err != nil {
		return fmt.Errorf("%s: %w", ref, err)
	}
	i := slices.IndexFunc(o.made, func(m *made) bool { return m.ID() == ref.ID() })
	fields := trigger.Content(object.Object)
	if i >= 0 && (o.made[i].uid == "" || slices.Equal(o.made[i].fields, fields)) {
		return nil
	}
	stored, err := o.Create(ctx, object)
	if apierrors.IsAlreadyExists(err) && i < 0 {
		o.made = append(o.made, &made{Ref: ref})
		o.say("%s exists already, and is left as it is", ref)
		return nil
	} else if apierrors.IsAlreadyExists(err) {
		err = cluster.RetryOnConflict(func() error { stored, err = o.replace(ctx, object); return err })
	}
	if err != nil {
		return fmt.Errorf("applying %s: %w", ref, err)
	}
	if i < 0 {
		i, o.made = len(o.made), append(o.made, nil)
	}
	o.made[i] = &made{ref, stored.GetUID(), fields}
	return nil
}

// replace keeps the finalizers and notes that the operator has put on the object.
func (o *objects) replace(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live, err := o.Find(ctx, kube.RefTo(object))
	if live == nil {
		return nil, errors.Join(err, errors.New("it has just been deleted"))
	}
	next := object.DeepCopy()
	next.SetResourceVersion(live.GetResourceVersion())
	next.SetFinalizers(live.GetFinalizers())
	next.SetAnnotations(labels.Merge(live.GetAnnotations(), object.GetAnnotations()))
	return o.Update(ctx, next)
}

// removeAll cleans a real cluster. The resources go first, while the operator can still finalize them.
func (s *session) removeAll(ctx context.Context) error {
	s.say("Removing what was made")
	own := slices.DeleteFunc(slices.Clone(s.objects.made), func(m *made) bool { return m.uid == "" })
	isSample := func(m *made) bool { return slices.Contains(s.samples.refs, m.Ref) }
	var first, rest []*made
	for _, m := range slices.Backward(own) {
		if isSample(m) || m.Kind == kube.CRDKind {
			first = append(first, m)
		} else {
			rest = append(rest, m)
		}
	}
	err := s.remove(ctx, first)
	s.stopOperator()
	return errors.Join(err, s.remove(ctx, rest))
}

func (s *session) remove(ctx context.Context, all []*made) (err error) {
	for _, m := range all {
		failure := s.Delete(ctx, m.Ref, m.uid)
		if failure == nil {
			failure = sandbox.Until(ctx, removalPatience, func() (bool, error) {
				s.showLog()
				live, err := s.Find(ctx, m.Ref)
				return live == nil, err
			})
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s is left behind, remove it with kubectl: %w", m.Ref, failure))
		}
	}
	return err
}
