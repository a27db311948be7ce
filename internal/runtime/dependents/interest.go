package dependents

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/runtime/journal"
	"github.com/opwright/opwright/trigger"
)

// interest is one resource's view of one object, series or list. Its set's lock guards it.
type interest struct {
	set   *Set
	watch *watch
	topic types.NamespacedName

	known   []*Object
	mask    trigger.Fields // nil: every field counts
	final   *Object
	used    bool
	dropped bool
	// read is true once the running pass has listed it.
	read, everRead bool
}

func (i *interest) current() []*Object {
	if i.watch.grouped() {
		return i.watch.Group(i.topic)
	}
	if object := i.watch.Get(i.topic); object != nil {
		return []*Object{object}
	}
	return nil
}

// compare finds the first difference that matters between the known objects and now.
func (i *interest) compare(now []*Object) (journal.Cause, bool) {
	known := make(map[types.NamespacedName]*Object, len(i.known))
	for _, object := range i.known {
		known[object.Key] = object
	}
	for _, after := range now {
		if kind, what := i.difference(known[after.Key], after); what != "" {
			return i.cause(kind, after, what), true
		}
		delete(known, after.Key)
	}
	for _, before := range known {
		if !i.expired(before) {
			return i.cause(i.watch.feed.Cause, before, " was deleted"), true
		}
	}
	return journal.Cause{}, false
}

// expired reports whether an object is a Job that Kubernetes has cleared away. It may have finished during the pass.
func (i *interest) expired(gone *Object) bool {
	if i.final != nil && i.final.UID == gone.UID {
		gone = i.final
	}
	return i.watch.feed.Depth == Edits && gone.Outcome != Unfinished && gone.Fields.Sets("spec.ttlSecondsAfterFinished")
}

func (i *interest) difference(before, after *Object) (journal.Type, string) {
	kind := i.watch.feed.Cause
	switch {
	case before == nil:
		return kind, " was created"
	case before.Version == after.Version:
		return kind, ""
	case before.UID != after.UID:
		return kind, " was replaced"
	}
	if paths := i.changedPaths(before, after); len(paths) > 0 {
		return kind, ": " + trigger.Describe(paths, after.Writer)
	}
	switch {
	case i.watch.feed.Depth == Edits:
		return kind, ""
	case before.Outcome != after.Outcome:
		return journal.Readiness, " finished"
	case before.NotReady == after.NotReady:
		return kind, ""
	case after.NotReady == "":
		return journal.Readiness, " became ready"
	}
	return journal.Readiness, " is not ready"
}

func (i *interest) changedPaths(before, after *Object) []string {
	if i.watch.feed.Depth == Edits {
		return trigger.Edits(before.Fields, trigger.Version{Fields: after.Fields, Writer: after.Writer, Autoscaled: after.Autoscaled}, i.mask)
	}
	if i.mask == nil {
		return trigger.Changed(before.Fields, after.Fields)
	}
	return after.Drifted(before.Fields.At(i.mask))
}

// Drifted lists the paths of want at which the object differs, other than replicas that an autoscaler set.
func (o *Object) Drifted(want trigger.Fields) []string {
	return slices.DeleteFunc(o.Fields.Drifted(want), func(path string) bool { return o.Autoscaled && path == "spec.replicas" })
}

func (i *interest) cause(kind journal.Type, object *Object, what string) journal.Cause {
	ref := i.watch.scope
	ref.Namespace, ref.Name = object.Key.Namespace, object.Key.Name
	return journal.Cause{Type: kind, Detail: ref.String() + what}
}
