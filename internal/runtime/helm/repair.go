package helm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/status"
	"github.com/opwright/opwright/internal/runtime/controller"
	"github.com/opwright/opwright/internal/runtime/dependents"
	"github.com/opwright/opwright/internal/runtime/journal"
	"github.com/opwright/opwright/trigger"
)

const readinessPoll = 10 * time.Second

// watched is what is kept of a deployed object between passes.
type watched struct {
	ref kube.Ref
	// want is the fields that the chart sets, as the server stored them.
	want trigger.Fields
	// settled is the digest of want from an earlier process, where that differs from the chart's.
	settled uint64
	// overridden has the paths at which the server stored another value than was sent.
	overridden []string
	// expires marks a Job that Kubernetes deletes when it is done. Making it again would run it again.
	expires bool
}

func (w *watched) drift(seen *dependents.Object) []string {
	if w.settled != 0 && seen.Fields.At(w.want).Digest() == w.settled {
		w.overridden, w.want, w.settled = overridden(seen, w.want), seen.Fields.At(w.want), 0
	}
	return seen.Drifted(w.want)
}

// overridden leaves out what is no conflict: fields that were defaulted or pruned, and lists that were added to.
func overridden(seen *dependents.Object, sent trigger.Fields) []string {
	return slices.DeleteFunc(seen.Drifted(sent), func(path string) bool {
		return !sent.Sets(path) || !seen.Fields.Sets(path) || sent.HasBelow(path) || seen.Fields.HasBelow(path)
	})
}

// repair restores whatever drifted, and says what is not ready. One object's failure does not stop the rest.
func (r *run) repair() (notReady string, err error) {
	// Without watches, readiness is polled. That must not turn into the drift repair that the user turned off.
	onlyLook := r.feed.Unwatched && r.Only(journal.Recheck)
	faults := []error{r.noteOutside(r.known.outside, nil)}
	var waits, conflicts []string
	for _, w := range r.known.objects {
		seen, err := r.Dependents.Get(r.ctx, r.feed, w.ref)
		if err != nil {
			faults = append(faults, fmt.Errorf("reading %s: %w", w.ref, err))
			continue
		}
		r.Dependents.Only(r.feed, w.ref, w.want)
		if !onlyLook {
			seen, err = r.restore(w, seen)
			faults = append(faults, err)
		}
		if seen == nil && !w.expires {
			waits = append(waits, w.ref.String()+" is missing")
		} else if seen != nil && seen.NotReady != "" {
			waits = append(waits, w.ref.String()+": "+seen.NotReady)
		}
		conflicts = append(conflicts, r.conflicts(w)...)
	}
	if r.Status.Remove(controller.FieldConflict); len(conflicts) > 0 {
		r.Status.Set(status.True(controller.FieldConflict, "ChangedByOthers", trigger.List(conflicts)+". Set the chart's value to match, or leave the field out of it"))
	}
	if len(waits) > 0 && (r.feed.Unwatched || r.Dependents.Blind()) {
		r.recheckAt(time.Now().Add(readinessPoll))
	}
	return trigger.List(waits), errors.Join(faults...)
}

func (r *run) restore(w *watched, seen *dependents.Object) (*dependents.Object, error) {
	var about string
	if seen == nil && !w.expires {
		about = "was deleted"
	} else if seen != nil {
		if paths := w.drift(seen); len(paths) > 0 {
			about = "had " + trigger.Describe(paths, seen.Writer)
		}
	}
	if about == "" {
		return seen, nil
	}
	if wait := r.fights.Wait(w.ref.String(), about); wait > 0 {
		r.after = controller.Sooner(r.after, wait)
		return seen, nil
	}
	current, err := r.load(r.known.deployed)
	if err == nil {
		err = r.aim(current)
	}
	if err != nil {
		return seen, err
	}
	i := slices.IndexFunc(current.targets, func(t *target) bool { return t.ref.ID() == w.ref.ID() })
	t := current.targets[i]
	t.watched = w
	repaired, wrote, err := r.update(t, t, false)
	if wrote && err == nil {
		r.Did("Repaired", "Restored %s, which %s", w.ref, about)
		r.fights.Count(w.ref.String(), about)
	}
	return cmp.Or(repaired, seen), err
}

func (r *run) conflicts(w *watched) (conflicts []string) {
	if len(w.overridden) > 0 {
		conflicts = append(conflicts, fmt.Sprintf("%s has %s by the API server or a webhook", w.ref, trigger.Describe(w.overridden, "")))
	}
	about, ends := r.fights.Open(w.ref.String())
	if about != "" {
		conflicts = append(conflicts, fmt.Sprintf("%s %s again after each repair", w.ref, about))
		r.after = controller.Sooner(r.after, ends)
	}
	return conflicts
}
