package ansible

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/runtime/ansible/proxy"
	"github.com/opwright/opwright/internal/runtime/dependents"
	"github.com/opwright/opwright/internal/runtime/journal"
)

// input is a Secret or a ConfigMap, or a list of them, that a run read and its resource does not own.
type input struct {
	feed *dependents.Feed
	ref  kube.Ref
}

func (i input) covers(ref kube.Ref) bool {
	return i.ref.Kind == ref.Kind && i.ref.APIVersion == ref.APIVersion &&
		(i.ref.Namespace == "" || i.ref.Namespace == ref.Namespace) && (i.ref.Name == "" || i.ref.Name == ref.Name)
}

// noteInput starts to follow an object before the run reads it, so that no change falls between the two.
func (t *tracker) noteInput(call *proxy.Call) {
	_, owned := t.followed[call.ID()]
	if !t.settings.watchInputs || owned || call.ID() == t.Owner.ID() || call.APIVersion != "v1" || call.Kind != "Secret" && call.Kind != "ConfigMap" {
		return
	}
	if t.inputFeeds == nil {
		t.inputFeeds = map[string]*dependents.Feed{}
	}
	if t.inputFeeds[call.Selector] == nil {
		t.inputFeeds[call.Selector] = &dependents.Feed{Selector: call.Selector, Depth: dependents.Edits, Optional: true, Cause: journal.Input}
	}
	if read := (input{t.inputFeeds[call.Selector], call.Ref}); !t.inputs[read] {
		t.inputs[read] = true
		// If this read fails, so does the run's own, which reports it.
		_, _ = t.Dependents.List(t.ctx, read.feed, read.ref)
	}
}

// dropInput is for an object that turned out to be a dependent, or that the run was refused.
func (t *tracker) dropInput(selector string, ref kube.Ref) {
	if read := (input{t.inputFeeds[selector], ref}); t.inputs[read] {
		delete(t.inputs, read)
		t.Dependents.Forget(read.feed, ref)
	}
}

func (t *tracker) wroteInput(object *unstructured.Unstructured) {
	for read := range t.inputs {
		if read.covers(kube.RefTo(object)) {
			t.Dependents.Saw(t.ctx, read.feed, read.ref, object)
		}
	}
}

func (t *tracker) deletedInput(ref kube.Ref) {
	for read := range t.inputs {
		if read.covers(ref) {
			t.Dependents.Deleted(t.ctx, read.feed, read.ref, ref.Key())
		}
	}
}
