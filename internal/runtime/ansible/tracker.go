package ansible

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/runtime/ansible/proxy"
	"github.com/opwright/opwright/trigger"
)

// tracker learns from a run's requests which objects to follow, and which of their changes are the run's own.
type tracker struct {
	*run
	// ctx outlasts a cancelled run, whose last writes still count.
	ctx context.Context
	// touched has the dependents that this run has seen. What changes in one after that, the run may not have answered.
	touched      map[kube.ID]bool
	inputs       map[input]bool
	deletesOwner atomic.Bool
}

func (r *run) newTracker(ctx context.Context) *tracker {
	t := &tracker{run: r, ctx: ctx, touched: map[kube.ID]bool{}, inputs: map[input]bool{}}
	// A run need not touch all that earlier ones made.
	for _, ref := range r.followed {
		if seen, err := r.Dependents.Get(ctx, r.feed, ref); seen == nil && err == nil {
			t.forget(ref)
		}
	}
	return t
}

// Mandate is the pass's context.
func (t *tracker) Mandate() context.Context { return t.ctx }

// Before comes before a request is sent.
func (t *tracker) Before(call *proxy.Call) {
	t.managers.Insert(call.Manager)
	if call.ID() == t.Owner.ID() {
		t.progress.holdOff(call.Writes())
	}
	if call.Sent != nil {
		// A patch need not say what it is.
		t.secrets.addObject(&unstructured.Unstructured{Object: map[string]any{
			"apiVersion": call.APIVersion, "kind": call.Kind, "data": call.Sent.Object["data"], "stringData": call.Sent.Object["stringData"],
		}})
	}
	switch {
	case call.DryRun:
	case !call.Writes():
		t.noteInput(call)
	case call.ID() == t.Owner.ID() && (call.Verb == "delete" || call.Subresource == "" && t.Resource.GetDeletionTimestamp() != nil):
		// An edit to a resource that is being deleted may take off its finalizer.
		t.deletesOwner.Store(true)
	case t.touched[call.ID()]:
		t.Dependents.Check(t.feed, t.followed[call.ID()])
	}
}

// After comes before the run gets the reply.
func (t *tracker) After(call *proxy.Call) {
	for _, object := range call.Objects {
		t.secrets.addObject(object)
	}
	t.notePoll(call)
	switch {
	case call.DryRun:
	case t.Account != "" && !call.Writes() && call.Code >= 300 && call.Code != http.StatusNotFound:
		// The operator watches inputs with its own rights, and would tell of changes to one that the account may not read.
		t.dropInput(call.Selector, call.Ref)
	case call.Code == http.StatusNotFound && call.Verb == "get" && call.Subresource == "" && !t.touched[call.ID()]:
		t.forget(call.Ref)
	case call.Code >= 300:
	case strings.HasPrefix(call.Verb, "delete"):
		t.deleted(call)
	case call.Writes() && len(call.Objects) == 0:
		// The reply is of a subresource, such as a Scale, and does not show what became of the object.
		t.reread(call.Ref)
	default:
		for _, object := range call.Objects {
			t.saw(call, object)
		}
	}
}

func (t *tracker) saw(call *proxy.Call, object *unstructured.Unstructured) {
	ref := kube.RefTo(object)
	if ref.ID() == t.Owner.ID() {
		t.progress.mu.Lock()
		defer t.progress.mu.Unlock()
		if ref == t.Owner.Ref && call.Writes() && call.Subresource == "status" {
			t.Wrote(object, object)
		} else if call.Replaced != nil {
			t.Wrote(call.Replaced, object)
		}
	} else if call.Writes() || !t.touched[ref.ID()] && !t.isStranger(call, ref) {
		t.follow(object)
	}
	if call.Writes() {
		t.wroteInput(object)
	}
}

// isStranger reports whether an object of another namespace only came up in a list.
// Whoever writes there can put any resource's annotations on her own object, and could then start that resource's runs.
func (t *tracker) isStranger(call *proxy.Call, ref kube.Ref) bool {
	_, known := t.followed[ref.ID()]
	return call.Name == "" && !known && ref.Namespace != "" && !t.Owner.CanReference(ref)
}

func (t *tracker) follow(object *unstructured.Unstructured) {
	ref := kube.RefTo(object)
	ours, _ := t.Owner.Claim(object)
	if known := t.followed[ref.ID()]; known != ref || !ours || object.GetDeletionTimestamp() != nil {
		t.forget(ref)
	}
	if !ours || object.GetDeletionTimestamp() != nil || !t.mayWatch(ref) {
		return
	}
	t.followed[ref.ID()], t.touched[ref.ID()] = ref, true
	t.Dependents.Saw(t.ctx, t.feed, ref, object)
	t.Dependents.Only(t.feed, ref, trigger.Managers(object.Object).Metadata(t.managers.Has))
	t.dropInput("", ref)
}

func (t *tracker) mayWatch(ref kube.Ref) bool {
	switch {
	// The API server expires events, which is no reason to run.
	case !t.Watch.Dependents || !t.marks || ref.Kind == "Event" || slices.Contains(t.settings.blacklist, ref.GVK()):
		return false
	case ref.Namespace == "":
		return t.settings.watchClusterScoped || t.Owner.Namespace == ""
	}
	return t.Namespaces[0] == "" || slices.Contains(t.Namespaces, ref.Namespace)
}

func (t *tracker) forget(ref kube.Ref) {
	if known, ok := t.followed[ref.ID()]; ok {
		t.Dependents.Forget(t.feed, known)
		delete(t.followed, ref.ID())
		delete(t.touched, ref.ID())
	}
}

func (t *tracker) deleted(call *proxy.Call) {
	if call.Verb == "delete" {
		t.forget(call.Ref)
		t.deletedInput(call.Ref)
		return
	}
	for id, ref := range t.followed {
		if id.GroupKind == call.GVK().GroupKind() && ref.Namespace == call.Namespace {
			t.reread(ref)
		}
	}
}

func (t *tracker) reread(ref kube.Ref) {
	known, ok := t.followed[ref.ID()]
	if !ok {
		return
	}
	if object, err := t.Client.Find(t.ctx, known); object != nil {
		t.follow(object)
	} else if err == nil {
		t.forget(ref)
	}
}
