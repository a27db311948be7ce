package helm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/apply"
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
	*helmrelease.Hook
	event helmrelease.HookEvent
	token string
	of    *revision
	// source is the chart's own. Prepare sets ref, and gives object its name, namespace and marks.
	source, object *unstructured.Unstructured
	ref            kube.Ref
	// from is the revision before this one, whose version of the object may still be there.
	from *revision
	// strict refuses unknown fields. A rollback or an uninstall must not fail on those.
	strict bool
}

func (h *hook) has(policy helmrelease.HookDeletePolicy) bool {
	return slices.Contains(h.DeletePolicies, policy) || policy == helmrelease.HookBeforeHookCreation && len(h.DeletePolicies) == 0
}

func (h *hook) runs() bool { return isWorkload(h.ref) }

// isWorkload reports whether a hook of this kind runs to an end. Any other has succeeded once it is stored.
func isWorkload(ref kube.Ref) bool {
	return ref.APIVersion == "batch/v1" && ref.Kind == "Job" || ref.APIVersion == "v1" && ref.Kind == "Pod"
}

// mayDelete is false for a CRD, as under Helm, and for an object that someone has marked to be kept.
func (h *hook) mayDelete(live *unstructured.Unstructured) bool {
	return h.ref.Kind != kube.CRDKind && (h.runs() || !isKept(live) || isKept(h.object))
}

// made reports whether this very run made an object.
// The token is from a record, so beyond the tenant's namespace the marks must agree.
func (h *hook) made(p *pass, live *unstructured.Unstructured) bool {
	return live.GetAnnotations()[hookRunAnnotation] == h.token && (h.ref.Namespace == p.Owner.Namespace || p.marks.isOurs(live))
}

func (h *hook) String() string { return fmt.Sprintf("%s hook %s", h.event, h.ref) }

// hookRunner runs hooks in Helm's order and with its policies, but never waits for one.
type hookRunner struct{ pass *pass }

// steps gives one step for each hook of an event, and one that cleans up after them.
func (r *hookRunner) steps(v, from *revision, event helmrelease.HookEvent, token string) (steps []step) {
	var hooks []*hook
	strict := strings.HasSuffix(string(event), "-install") || strings.HasSuffix(string(event), "-upgrade")
	for _, document := range v.output.Hooks(event) {
		for _, object := range document.Objects() {
			hooks = append(hooks, &hook{
				Hook: document.Hook, event: event, token: token + "." + string(event), from: from, strict: strict,
				of: v, source: object, object: object.DeepCopy(),
			})
		}
	}
	if len(hooks) == 0 {
		return nil
	}
	for i, h := range hooks {
		steps = append(steps, func() error { return r.runOrCleanUp(h, hooks[:i]) })
	}
	return append(steps, func() error { return r.conclude(hooks, helmrelease.HookSucceeded, helmrelease.HookOutputOnSucceeded) })
}

func (r *hookRunner) runOrCleanUp(h *hook, succeeded []*hook) error {
	if r.pass.DryRun {
		r.pass.Did("", "The %s hook %s would run", h.event, kube.RefTo(h.object))
		return nil
	}
	err := r.run(h)
	if err != nil && !isInterruption(err) {
		h.LastRun.Phase, h.LastRun.CompletedAt = helmrelease.HookPhaseFailed, time.Now()
		// The hook's failure is what the user needs to hear of, not one in cleaning up.
		_ = r.conclude([]*hook{h}, helmrelease.HookFailed, helmrelease.HookOutputOnFailed)
		_ = r.conclude(succeeded, helmrelease.HookSucceeded, "")
	}
	return err
}

// prepare comes late, because an earlier hook may bring this one's kind.
func (r *hookRunner) prepare(h *hook) (err error) {
	if prefix := h.object.GetGenerateName(); h.object.GetName() == "" && prefix != "" {
		h.object.SetName(prefix[:min(len(prefix), 55)] + strconv.FormatUint(xxhash.Sum64String(h.token+h.Manifest)>>24, 36))
	}
	h.ref, err = r.pass.place(h.object)
	if err == nil {
		err = r.pass.vouch(h.of, h.ref, h.source, false)
	}
	if err == nil {
		// Under foreground deletion, an object that refers to the resource is collected before it can run.
		collect := !isKept(h.object) && !slices.Contains(r.pass.Resource.GetFinalizers(), metav1.FinalizerDeleteDependents)
		err = r.pass.marks.mark(h.object, collect)
	}
	if err != nil {
		return fmt.Errorf("%s hook %s: %w", h.event, h.Path, err)
	}
	h.object.SetAnnotations(labels.Merge(h.object.GetAnnotations(), labels.Set{hookRunAnnotation: h.token}))
	return nil
}

func (r *hookRunner) run(h *hook) error {
	if err := r.prepare(h); err != nil {
		return err
	}
	p := r.pass
	live, err := p.find(h.ref)
	if live != nil && !h.made(p, live) {
		live, err = r.clearWay(h, live)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", h, err)
	}
	if live == nil {
		// A Job with a short time to live can be gone before this pass.
		if last := p.Dependents.Final(hookFeed, h.ref); last != nil && last.Outcome != dependents.Unfinished &&
			last.Fields.Has(`metadata.annotations["`+hookRunAnnotation+`"]`, h.token) {
			return r.end(h, last.Outcome, "")
		}
		if live, err = r.create(h); err != nil {
			return fmt.Errorf("%s: %w", h, err)
		}
	}
	h.LastRun.StartedAt = live.GetCreationTimestamp().Time
	if !h.runs() {
		return r.end(h, dependents.Succeeded, "")
	}
	if seen := p.Dependents.Saw(p.ctx, hookFeed, h.ref, live); seen.Outcome != dependents.Unfinished {
		return r.end(h, seen.Outcome, failureOf(live))
	}
	return r.await(h, live, live.GetCreationTimestamp().Time, "finish")
}

func (r *hookRunner) create(h *hook) (*unstructured.Unstructured, error) {
	p := r.pass
	if h.runs() {
		// The watch comes first, or a quick Job's end could be missed.
		if _, err := p.Dependents.Get(p.ctx, hookFeed, h.ref); err != nil {
			return nil, err
		}
	}
	live, err := p.Acting.With(cluster.WriteOptions{Strict: h.strict}).Create(p.ctx, h.object)
	if err == nil && h.runs() {
		p.Did("HookStarted", "Started the %s", h)
	}
	return live, err
}

// clearWay deals with an object of the hook's name from before this run. It returns it only if it is to stand for the hook.
func (r *hookRunner) clearWay(h *hook, old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	p := r.pass
	replace := h.mayDelete(old) && (h.has(helmrelease.HookBeforeHookCreation) || h.runs() && p.marks.mayReuseHook(old))
	switch {
	case p.isGuarded(h.ref) && h.ref.Kind != kube.CRDKind && !p.marks.mayReuseHook(old):
		// A resource often has a say in a hook's name, and so could have anyone's object replaced.
		return nil, errors.New("it exists already, and is not this release's: delete it, or give the hook another name")
	case !replace && (p.marks.mayReuseHook(old) || h.ref.Kind == kube.CRDKind):
		return r.update(h.object, old, hookVersions(p, h.from, h.ref), h.strict)
	case !replace:
		return nil, errors.New("it exists already: delete it, or give the hook the delete policy before-hook-creation")
	case old.GetDeletionTimestamp() == nil:
		if err := p.Acting.Delete(p.ctx, h.ref, old.GetUID()); err != nil {
			return nil, err
		}
	}
	old, err := p.find(h.ref)
	if old == nil {
		return nil, err
	}
	since := time.Now()
	if deleted := old.GetDeletionTimestamp(); deleted != nil {
		since = deleted.Time
	}
	if h.runs() {
		p.Dependents.Saw(p.ctx, hookFeed, h.ref, old)
	} else {
		p.recheckAt(time.Now().Add(hookPoll))
	}
	return nil, r.await(h, old, since, "be deleted, so that it can run again")
}

// update gives an object that is not to be deleted a hook's content.
func (r *hookRunner) update(wanted, live *unstructured.Unstructured, earlier []*apply.Wanted, strict bool) (*unstructured.Unstructured, error) {
	p, wanted := r.pass, wanted.DeepCopy()
	if wanted.GetKind() == kube.CRDKind {
		// Releases share a CRD, so it gets none of their marks, and is written only if its content differs.
		p.marks.unmark(wanted)
		unstructured.RemoveNestedField(wanted.Object, "metadata", "labels", chartLabel)
		unstructured.RemoveNestedField(wanted.Object, "metadata", "annotations", hookRunAnnotation)
	} else if isKept(live) {
		wanted.SetOwnerReferences(slices.DeleteFunc(wanted.GetOwnerReferences(), p.Owner.Is))
	}
	client := p.Acting.With(cluster.WriteOptions{Strict: strict})
	outcome, err := apply.Change{Want: apply.Want(wanted), Earlier: earlier}.Send(live,
		func(patch []byte) (*unstructured.Unstructured, error) {
			return client.Patch(p.ctx, kube.RefTo(live), types.MergePatchType, patch)
		})
	return outcome.Object, err
}

// restore gives the hook objects that a failed revision wrote the content that the good one has for them.
func (r *hookRunner) restore(good, failed *revision, token string) error {
	var faults []error
	for ref, object := range hookObjects(r.pass, good) {
		if isWorkload(ref) {
			continue
		}
		live, err := r.pass.find(ref)
		if live != nil && strings.HasPrefix(live.GetAnnotations()[hookRunAnnotation], token+".") && r.pass.marks.isOurs(live) {
			err = r.pass.vouch(good, ref, object.source, false)
			if err == nil {
				_, err = r.update(object.placed, live, hookVersions(r.pass, failed, ref), false)
			}
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("restoring the hook %s: %w", ref, err))
		}
	}
	return errors.Join(faults...)
}

// await ends the pass, so that no worker waits. The hook's watch or its deadline brings the next.
func (r *hookRunner) await(h *hook, live *unstructured.Unstructured, since time.Time, toDo string) error {
	p, limit := r.pass, r.pass.kind.hookTimeout
	if seconds, _, _ := unstructured.NestedInt64(live.Object, "spec", "activeDeadlineSeconds"); seconds > 0 {
		limit = max(limit, time.Duration(seconds)*time.Second)
	}
	limit = cmp.Or(p.Duration(hookTimeoutAnnotation, limit), limit)
	if isDue(since.Add(limit)) {
		return fmt.Errorf("timed out after %s waiting for the %s to %s: allow more with the annotation %s",
			limit, h, toDo, hookTimeoutAnnotation)
	}
	p.recheckAt(since.Add(limit))
	if p.Dependents.Blind() {
		p.recheckAt(time.Now().Add(hookPoll))
	}
	return waiting{"WaitingForHook", fmt.Sprintf("waiting for the %s to %s", h, toDo)}
}

func (r *hookRunner) end(h *hook, outcome dependents.Outcome, why string) error {
	r.pass.Dependents.Forget(hookFeed, h.ref)
	if outcome == dependents.Failed {
		return fmt.Errorf("the %s failed%s", h, why)
	}
	h.LastRun.Phase, h.LastRun.CompletedAt = helmrelease.HookPhaseSucceeded, time.Now()
	return nil
}

func failureOf(live *unstructured.Unstructured) string {
	reason, _, _ := unstructured.NestedString(live.Object, "status", "reason")
	reason = cmp.Or(status.Find(live, "Failed").Reason, reason)
	if reason == "" {
		return ""
	}
	return ": " + reason
}

// conclude copies the logs of the hooks that have one policy, and deletes those that have the other.
func (r *hookRunner) conclude(hooks []*hook, deletion helmrelease.HookDeletePolicy, output helmrelease.HookOutputLogPolicy) error {
	p := r.pass
	for _, h := range slices.Backward(hooks) {
		if p.DryRun || !h.has(deletion) && !slices.Contains(h.OutputLogPolicies, output) {
			continue
		}
		if err := r.prepare(h); err != nil {
			return err
		}
		r.copyLogs(h, output)
		if !h.has(deletion) {
			continue
		}
		live, err := p.find(h.ref)
		if live != nil && h.made(p, live) && h.mayDelete(live) {
			p.Dependents.Forget(hookFeed, h.ref)
			err = p.Acting.Delete(p.ctx, h.ref, live.GetUID())
		}
		if err != nil {
			return fmt.Errorf("deleting the %s: %w", h, err)
		}
	}
	return nil
}
