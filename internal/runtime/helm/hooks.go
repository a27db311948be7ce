package helm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/kube/status"
	"github.com/opwright/opwright/internal/runtime/dependents"
	"github.com/opwright/opwright/internal/runtime/journal"
)

// hookRunAnnotation ties a hook object to one run, so that a restart neither repeats nor skips it.
const hookRunAnnotation = "opwright.io/hook-run"

const hookPoll = 2 * time.Second

var hookFeed = &dependents.Feed{Cause: journal.Readiness}

// hook is one object of one run of a hook.
type hook struct {
	*release.Hook
	event  release.HookEvent
	token  string
	object *unstructured.Unstructured
	ref    kube.Ref // set by prepare
}

func (h *hook) has(policy release.HookDeletePolicy) bool {
	return slices.Contains(h.DeletePolicies, policy) || policy == release.HookBeforeHookCreation && len(h.DeletePolicies) == 0
}

func (h *hook) runs() bool {
	return h.ref.APIVersion+" "+h.ref.Kind == "batch/v1 Job" || h.ref.APIVersion+" "+h.ref.Kind == "v1 Pod"
}

func (h *hook) String() string { return fmt.Sprintf("%s hook %s", h.event, h.ref) }

// hookSteps gives one step for each hook of an event, and one that cleans up after them.
func (r *run) hookSteps(v *revision, event release.HookEvent, token string) (steps []func() error) {
	var hooks []*hook
	for _, document := range v.output.Hooks(event) {
		for _, object := range document.Objects() {
			hooks = append(hooks, &hook{Hook: document.Hook, event: event, token: token + "." + string(event), object: object.DeepCopy()})
		}
	}
	for i, h := range hooks {
		steps = append(steps, func() error {
			err := r.runHook(h)
			if err != nil && !isWaiting(err) && !cluster.IsTransient(err) {
				h.LastRun.Phase, h.LastRun.CompletedAt = release.HookPhaseFailed, time.Now()
				// The hook's failure is what the user needs to hear of.
				_ = errors.Join(r.deleteHooks(hooks[i:i+1], release.HookFailed), r.deleteHooks(hooks[:i], release.HookSucceeded))
			}
			return err
		})
	}
	if len(hooks) == 0 {
		return nil
	}
	return append(steps, func() error { return r.deleteHooks(hooks, release.HookSucceeded) })
}

// prepare comes late, because an earlier hook may bring this one's kind.
func (r *run) prepare(h *hook) (err error) {
	if prefix := h.object.GetGenerateName(); h.object.GetName() == "" && prefix != "" {
		h.object.SetName(prefix[:min(len(prefix), 55)] + strconv.FormatUint(xxhash.Sum64String(h.token+h.Manifest)>>24, 36))
	}
	if h.ref, err = r.place(h.object); err == nil {
		// Under foreground deletion, an object that refers to the resource is collected before it can run.
		err = r.mark(h.object, !isKept(h.object) && !slices.Contains(r.Resource.GetFinalizers(), "foregroundDeletion"))
	}
	if err != nil {
		return fmt.Errorf("%s hook %s: %w", h.event, h.Path, err)
	}
	h.object.SetAnnotations(labels.Merge(h.object.GetAnnotations(), labels.Set{hookRunAnnotation: h.token}))
	return nil
}

func (r *run) runHook(h *hook) error {
	if err := r.prepare(h); err != nil {
		return err
	}
	live, err := r.find(h.ref)
	if live != nil && live.GetAnnotations()[hookRunAnnotation] != h.token {
		live, err = r.clearWay(h, live)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", h, err)
	}
	if live == nil {
		// A Job with a short time to live can be gone before this pass.
		if last := r.Dependents.Final(hookFeed, h.ref); last != nil && last.Outcome != dependents.Unfinished &&
			last.Fields.Has(`metadata.annotations["`+hookRunAnnotation+`"]`, h.token) {
			return r.endHook(h, last.Outcome, "")
		}
		if live, err = r.startHook(h); err != nil {
			return fmt.Errorf("%s: %w", h, err)
		}
	}
	if h.LastRun.StartedAt = live.GetCreationTimestamp().Time; !h.runs() {
		return r.endHook(h, dependents.Succeeded, "")
	}
	if seen := r.Dependents.Saw(r.ctx, hookFeed, h.ref, live); seen.Outcome != dependents.Unfinished {
		return r.endHook(h, seen.Outcome, failureOf(live))
	}
	return r.awaitHook(h, live, live.GetCreationTimestamp().Time, "finish")
}

func (r *run) startHook(h *hook) (*unstructured.Unstructured, error) {
	if h.runs() {
		// The watch comes first, or a quick Job's end could be missed.
		if _, err := r.Dependents.Get(r.ctx, hookFeed, h.ref); err != nil {
			return nil, err
		}
	}
	live, err := r.Client.Create(r.ctx, h.object)
	if err == nil && h.runs() {
		r.Did("HookStarted", "Started the %s", h)
	}
	return live, err
}

// clearWay deals with an object of the hook's name from before this run. It returns it only if it is to stand for the hook.
func (r *run) clearWay(h *hook, old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	replace := h.has(release.HookBeforeHookCreation) && h.ref.Kind != kube.CRDKind || h.runs() && r.isOurs(old)
	switch {
	case !replace && (r.isOurs(old) || h.ref.Kind == kube.CRDKind):
		return old, nil
	case !replace:
		return nil, errors.New("it exists already: delete it, or give the hook the delete policy before-hook-creation")
	case old.GetDeletionTimestamp() == nil:
		if err := r.Client.Delete(r.ctx, h.ref, old.GetUID()); err != nil {
			return nil, err
		}
	}
	old, err := r.find(h.ref)
	if old == nil {
		return nil, err
	}
	since := time.Now()
	if deleted := old.GetDeletionTimestamp(); deleted != nil {
		since = deleted.Time
	}
	if h.runs() {
		r.Dependents.Saw(r.ctx, hookFeed, h.ref, old)
	} else {
		r.recheckAt(time.Now().Add(hookPoll))
	}
	return nil, r.awaitHook(h, old, since, "be deleted, so that it can run again")
}

// awaitHook ends the pass, so that no worker waits. The hook's watch or its deadline brings the next.
func (r *run) awaitHook(h *hook, live *unstructured.Unstructured, since time.Time, toDo string) error {
	limit := r.hookTimeout
	if seconds, _, _ := unstructured.NestedInt64(live.Object, "spec", "activeDeadlineSeconds"); seconds > 0 {
		limit = max(limit, time.Duration(seconds)*time.Second)
	}
	limit = cmp.Or(r.Duration(hookTimeoutAnnotation, limit), limit)
	if isDue(since.Add(limit)) {
		return fmt.Errorf("timed out after %s waiting for the %s to %s: allow more with the annotation %s", limit, h, toDo, hookTimeoutAnnotation)
	}
	if r.recheckAt(since.Add(limit)); r.Dependents.Blind() {
		r.recheckAt(time.Now().Add(hookPoll))
	}
	return waiting{"WaitingForHook", fmt.Sprintf("waiting for the %s to %s", h, toDo)}
}

func (r *run) endHook(h *hook, outcome dependents.Outcome, why string) error {
	r.Dependents.Forget(hookFeed, h.ref)
	if outcome == dependents.Failed {
		return fmt.Errorf("the %s failed%s", h, why)
	}
	h.LastRun.Phase, h.LastRun.CompletedAt = release.HookPhaseSucceeded, time.Now()
	return nil
}

func failureOf(live *unstructured.Unstructured) string {
	reason, _, _ := unstructured.NestedString(live.Object, "status", "reason")
	if reason = cmp.Or(status.Find(live, "Failed").Reason, reason); reason == "" {
		return ""
	}
	return ": " + reason
}

func (r *run) deleteHooks(hooks []*hook, policy release.HookDeletePolicy) error {
	for _, h := range slices.Backward(hooks) {
		if !h.has(policy) || h.Kind == kube.CRDKind {
			continue
		}
		if err := r.prepare(h); err != nil {
			return err
		}
		live, err := r.find(h.ref)
		if live != nil && live.GetAnnotations()[hookRunAnnotation] == h.token {
			r.Dependents.Forget(hookFeed, h.ref)
			err = r.Client.Delete(r.ctx, h.ref, live.GetUID())
		}
		if err != nil {
			return fmt.Errorf("deleting the %s: %w", h, err)
		}
	}
	return nil
}

// hookRefs names the objects that a revision's hooks may have made, and that go with the release.
func (r *run) hookRefs(v *revision) (refs []kube.Ref) {
	for _, document := range v.output.Documents {
		if document.Hook == nil || !slices.ContainsFunc(document.Hook.Events, func(e release.HookEvent) bool { return e != release.HookTest }) {
			continue
		}
		for _, object := range document.Objects() {
			if ref, err := r.place(object.DeepCopy()); err == nil && !isKept(object) && ref.Kind != kube.CRDKind {
				refs = append(refs, ref)
			}
		}
	}
	return refs
}
