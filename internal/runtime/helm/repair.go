package helm

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/status"
	"github.com/opwright/opwright/internal/runtime/controller"
	"github.com/opwright/opwright/internal/runtime/dependents"
	"github.com/opwright/opwright/internal/runtime/helm/records"
	"github.com/opwright/opwright/internal/runtime/journal"
	"github.com/opwright/opwright/trigger"
)

const readinessPoll = 10 * time.Second

// watched is what is kept of a deployed object between passes.
type watched struct {
	ref kube.Ref
	// want is the fields that the chart sets, as the server stored them.
	want      trigger.Fields
	deviation records.Deviation
	// expires marks a Job that Kubernetes deletes when it is done. Making it again would run it again.
	expires bool
	// content is set for an object beyond the resource's namespace, and ran says that it has been seen with no drift from that.
	// Within her namespace, a tenant could stage that herself.
	content *content
	ran     bool
}

func (w *watched) drift(seen *dependents.Object) []string {
	paths := seen.Drifted(w.want)
	if w.deviation.Digest == 0 {
		return paths
	}
	// After a restart, want is the chart's again, and only a digest tells what the server had made of that.
	stored := seen.Fields.At(w.want)
	switch {
	case stored.Digest() == w.deviation.Digest:
		w.want = stored
		return nil
	case len(paths) == 0 && w.want.Digest() != w.deviation.Digest:
		w.deviation = records.Deviation{}
	}
	return paths
}

// onlyPolls reports whether the pass is only to see to readiness.
// That must not turn into the drift repair that the user turned off.
func (p *pass) onlyPolls() bool { return p.kind.feed.Unwatched && p.Only(journal.Recheck) }

// repairer keeps the objects as the deployed revision has them.
type repairer struct {
	pass    *pass
	history *history
	applier *applier
	// failure is that of a newer revision which is held back, if there is one.
	failure *records.Failure
}

// repair restores whatever drifted, and says what is not ready. One object's failure does not stop the rest.
func (r *repairer) repair() (notReady string, err error) {
	p, k := r.pass, r.history.known
	faults := []error{noteOutside(p, k.outside)}
	var waits, conflicts []string
	for _, w := range k.objects {
		seen, err := p.seen(w.ref)
		if err != nil {
			faults = append(faults, err)
			continue
		}
		if !p.onlyPolls() {
			seen, err = r.restore(w, seen)
			faults = append(faults, err)
		}
		p.Dependents.Only(p.kind.feed, w.ref, w.want)
		if seen == nil && !w.expires {
			waits = append(waits, w.ref.String()+" is missing")
		} else if seen != nil && seen.NotReady != "" {
			waits = append(waits, w.ref.String()+": "+seen.NotReady)
		}
		conflicts = append(conflicts, r.conflicts(w)...)
	}
	if err = errors.Join(faults...); err == nil && !p.onlyPolls() {
		err = r.storeDeviations()
	}
	p.Status.Remove(controller.FieldConflict)
	if len(conflicts) > 0 {
		advice := ". Set the chart's value to match, or leave the field out of it"
		p.Status.Set(status.True(controller.FieldConflict, "ChangedByOthers", p.secrets.Text(trigger.List(conflicts))+advice))
	}
	if len(waits) > 0 && (p.kind.feed.Unwatched || p.Dependents.Blind()) {
		p.recheckAt(time.Now().Add(readinessPoll))
	}
	return trigger.List(waits), err
}

func (r *repairer) restore(w *watched, seen *dependents.Object) (*dependents.Object, error) {
	var about string
	if seen == nil && !w.expires && !r.isLeftToNextRevision(w.ref) {
		about = "was deleted"
	} else if seen != nil {
		if paths := w.drift(seen); len(paths) > 0 {
			about = "had " + trigger.Describe(paths, seen.Writer)
		}
	}
	if about == "" {
		w.ran = w.content != nil && seen != nil
		return seen, nil
	}
	rivals := r.applier.rivals
	if wait := rivals.fights.Wait(w.ref.String(), about); wait > 0 {
		r.pass.after = controller.Sooner(r.pass.after, wait)
		return seen, nil
	}
	k := r.history.known
	current, err := r.history.resolved(k.deployed)
	if err != nil {
		return seen, err
	}
	i := slices.IndexFunc(current.targets, func(t *target) bool { return t.watched == w })
	if i < 0 {
		// Its kind is served in another way by now, which the next pass takes in.
		r.pass.recheckAt(time.Now())
		return seen, nil
	}
	t := current.targets[i]
	result, err := r.applier.write(write{target: t, earlier: []*target{t}, inherited: k.inherited && !k.inspected})
	if _, unsealed := errors.AsType[unsealedError](err); unsealed {
		// The record is forged, or from before seals. A new revision mends both.
		k.basis.Inputs = otherInputs
	}
	if err != nil {
		return seen, err
	}
	if result.changed {
		r.pass.Did("Repaired", "Restored %s, which %s", w.ref, about)
		rivals.fights.Count(w.ref.String(), about)
		rivals.removed(w.ref, result.removed)
	}
	return result.seen, nil
}

// isLeftToNextRevision reports whether a missing object was deleted to make way for a change that it could not take.
// Making it again from the deployed revision would put the same obstacle back.
func (r *repairer) isLeftToNextRevision(ref kube.Ref) bool {
	if r.failure == nil {
		return false
	}
	if slices.Contains(r.failure.Blockers, ref) {
		r.pass.recheckAt(time.Now())
		return true
	}
	return slices.Contains(r.failure.Cleared, ref)
}

// storeDeviations saves what repairs have learned, so that the next process need not write to learn it again.
func (r *repairer) storeDeviations() error {
	k := r.history.known
	k.inspected = true
	// The record is loaded only in a pass that had something to repair.
	current, now := r.history.loaded[k.deployed], deviations(k.objects)
	if current == nil || current.State == nil || len(now)+len(current.State.Objects) == 0 ||
		reflect.DeepEqual(now, current.State.Objects) {
		return nil
	}
	current.State.Objects, current.State.Inherited = now, false
	return r.history.amend(current)
}

func (r *repairer) conflicts(w *watched) (conflicts []string) {
	if paths := w.deviation.Overridden; len(paths) > 0 {
		conflicts = append(conflicts, fmt.Sprintf("%s has %s by the API server or a webhook", w.ref, trigger.Describe(paths, "")))
	}
	for _, item := range w.deviation.Kept {
		conflicts = append(conflicts, fmt.Sprintf("%s keeps %s, which another writer added", w.ref, item))
	}
	about, ends := r.applier.rivals.fights.Open(w.ref.String())
	if about != "" {
		conflicts = append(conflicts, fmt.Sprintf("%s %s again after each repair", w.ref, about))
		r.pass.after = controller.Sooner(r.pass.after, ends)
	}
	return conflicts
}
