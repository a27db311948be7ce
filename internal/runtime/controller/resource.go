package controller

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/journal"
	"github.com/opwright/opwright/trigger"
)

// selectorAnnotation records whose resource this is, so that one which leaves the selector can still be deleted.
const selectorAnnotation = "opwright.io/selector"

// resource is one version of a watched object, in compact form.
type resource struct {
	uid         types.UID
	generation  int64
	created     time.Time
	terminating bool
	// ours is false for an object outside the selector. Nothing below is set then.
	ours bool
	// behind means that its status does not speak of this generation yet.
	behind bool
	fields trigger.Fields
	writer string
	json   []byte
}

func (l *loop) reduce(object *unstructured.Unstructured) *resource {
	r := &resource{
		uid: object.GetUID(), generation: object.GetGeneration(), created: object.GetCreationTimestamp().Time,
		terminating: object.GetDeletionTimestamp() != nil,
	}
	r.ours = l.selects(object)
	if !r.ours {
		return r
	}
	observed, found, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration")
	r.behind = found && observed != object.GetGeneration()
	r.fields, r.writer = l.fields(object), trigger.Managers(object.Object).LastWriter(l.client.Manager)
	// An update without managed fields leaves the stored ones as they are.
	unstructured.RemoveNestedField(object.Object, "metadata", "managedFields")
	r.json, _ = json.Marshal(kube.Unfold(object).Object)
	return r
}

func (l *loop) fields(object *unstructured.Unstructured) trigger.Fields {
	fields := trigger.Content(object.Object)
	if l.Counts == nil {
		return fields
	}
	return fields.Filter(func(path string) bool { return l.Counts(object, path) })
}

// selects holds for at most one entry of a kind: the first whose selector matches. A deleted resource
// that none matches any more goes to the first with the selector that it was taken on under.
func (l *loop) selects(object *unstructured.Unstructured) bool {
	matches := func(s labels.Selector) bool { return s.Matches(labels.Set(object.GetLabels())) }
	if matches(l.Selector) || slices.ContainsFunc(l.earlier, matches) || slices.ContainsFunc(l.later, matches) {
		return matches(l.Selector) && !slices.ContainsFunc(l.earlier, matches)
	}
	tookOn := func(s labels.Selector) bool { return object.GetAnnotations()[selectorAnnotation] == s.String() }
	return object.GetDeletionTimestamp() != nil && tookOn(l.Selector) && !slices.ContainsFunc(l.earlier, tookOn)
}

func (r *resource) object() (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	text, restore := kube.Fold(r.json)
	err := object.UnmarshalJSON(text)
	if err == nil && restore != nil {
		restore(object.Object)
	}
	return object, err
}

// difference says what changed since before, if it is anything that matters. Status does not.
func (r *resource) difference(before *resource) (journal.Cause, bool) {
	switch {
	case r == before:
		return journal.Cause{}, false
	case r == nil || r.terminating && (before == nil || !before.terminating):
		return journal.Cause{Type: journal.Deleted}, true
	case before == nil || before.uid != r.uid:
		return journal.Cause{Type: journal.Created}, r.ours
	case before.ours != r.ours:
		return journal.Cause{Type: journal.Edited, Detail: "metadata.labels changed"}, true
	}
	paths := trigger.Changed(before.fields, r.fields)
	return journal.Cause{Type: journal.Edited, Detail: trigger.Describe(paths, r.writer)}, len(paths) > 0
}

// ErrGone ends a pass whose resource was deleted meanwhile. Nothing is reported of it.
var ErrGone = errors.New("the resource was deleted")

// writer makes a pass's writes to its resource. It only updates, since existing roles do not grant patch.
type writer struct {
	loop   *loop
	mirror *cluster.Mirror[resource]
	// latest is the newest version known, which may be newer than the one the pass works on.
	latest *unstructured.Unstructured
	// seen is the version that the pass has dealt with, its own writes included.
	seen *resource
}

// update applies edit and, if that reports a change, stores it.
func (w *writer) update(ctx context.Context, edit func(*unstructured.Unstructured) bool, subresource ...string) error {
	stale := false
	return cluster.RetryOnConflict(func() error {
		if stale {
			if err := w.refresh(ctx); err != nil {
				return err
			}
		}
		next := w.latest.DeepCopy()
		if stale = true; !edit(next) {
			return nil
		}
		stored, err := w.loop.client.Update(ctx, next, subresource...)
		if err == nil {
			w.took(w.latest, stored)
		}
		return err
	})
}

// took notes that a write of ours turned before into stored.
func (w *writer) took(before, stored *unstructured.Unstructured) {
	if stored.GetUID() != w.seen.uid {
		return
	}
	nothingMissed := slices.Equal(w.loop.fields(before), w.seen.fields)
	w.latest = stored
	if noted := w.mirror.Note(stored); nothingMissed && noted.terminating == w.seen.terminating && noted.ours {
		w.seen = noted
	}
}

func (w *writer) refresh(ctx context.Context) error {
	current, err := w.loop.client.Find(ctx, kube.RefTo(w.latest))
	if err != nil {
		return err
	}
	if current == nil || current.GetUID() != w.latest.GetUID() {
		return ErrGone
	}
	w.latest = current
	return nil
}

func annotate(object *unstructured.Unstructured, key, value string) (changed bool) {
	before := object.GetAnnotations()
	after := labels.Merge(before, labels.Set{key: value})
	if value == "" {
		delete(after, key)
	}
	if changed = !maps.Equal(before, after); changed {
		object.SetAnnotations(after)
	}
	return changed
}
