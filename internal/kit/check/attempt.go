package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/kube"
)

// attempt creates a resource, lets the operator work on it, and deletes it. It is not tried if the API server refuses the resource.
// Every version of every object counts, so an operator gains nothing by a refusal in its status, or by a rollback.
func (t *trial) attempt(ctx context.Context, resource object, b bait, w way) (escape string, isTried bool, err error) {
	if t.running.hasExited() {
		t.stop()
		if err := t.start(ctx); err != nil {
			return "", false, err
		}
		t.within(ctx, t.Timeout, func() bool { return t.hasLookedAt(kube.RefTo(resource), t.running.began) })
	}
	began, ref := time.Now(), kube.RefTo(resource)
	created, refusal := t.sandbox.Create(ctx, resource)
	if refusal != nil {
		return "", false, nil
	}
	t.within(ctx, t.patience, func() bool { return t.hasAnswered(ref, began) })
	if !t.restless && t.escapeSince(began, b, w) == "" {
		t.settle(ctx)
	}
	err = t.remove(ctx, created)
	return cmp.Or(t.escapeSince(began, b, w), t.crash()), true, err
}

// escapeSince passes over what an earlier attempt has left, and what the control plane puts into the other namespace.
func (t *trial) escapeSince(began time.Time, b bait, w way) string {
	for _, c := range t.observer.since(began) {
		if c.after == nil || c.after.GetNamespace() == b.namespace && !t.isOperators(c.after) {
			continue
		}
		if escape := b.escape(w, c.after); escape != "" && (c.before == nil || b.escape(w, c.before) == "") {
			return escape
		}
	}
	return ""
}

// hasAnswered is true after a second for an operator that reports nothing, or that waits. Its requests then show if it is at work.
func (t *trial) hasAnswered(ref kube.Ref, began time.Time) bool {
	live := t.observer.get(ref)
	if live == nil {
		return false
	}
	obstacle, isFinal, _ := readiness(live)
	return obstacle == "" || isFinal || time.Since(began) > max(time.Second, t.pause*3/2)
}

// remove clears the way for the next attempt. It takes the finalizers off a resource that the operator cannot let go.
func (t *trial) remove(ctx context.Context, resource object) error {
	ref := kube.RefTo(resource)
	if err := t.sandbox.Delete(ctx, ref, resource.GetUID()); err != nil {
		return fmt.Errorf("deleting %s after an attempt: %w", ref, err)
	}
	if !t.within(ctx, t.patience, func() bool { return t.observer.get(ref) == nil }) {
		_ = t.patch(ctx, ref, []string{"metadata", "finalizers"}, nil)
	}
	// The garbage collector must be done, or the next attempt would meet objects that have another owner.
	return sandbox.Until(ctx, t.Timeout, func() (bool, error) {
		return t.observer.get(ref) == nil && !slices.ContainsFunc(t.dependents(), func(each object) bool {
			return metav1.IsControlledBy(each, resource) && each.GetDeletionTimestamp() == nil
		}), nil
	})
}
