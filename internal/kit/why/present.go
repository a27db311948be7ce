package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/format/passes"
	"github.com/opwright/opwright/internal/kube/status"
)

const (
	onChange = "when something changes"
	noRecord = "No pass is on record. Only opwright's runtimes record passes, and events expire, often after an hour. " +
		"For a kind with a typed status, the operator must be allowed to create events. Its log has all passes."
)

// present is a resource as its conditions and its operator's progress show it.
type present struct {
	resource *unstructured.Unstructured
	// progress is the zero value if there is none that still holds.
	progress passes.Progress
	// lastHeard is set if the operator has fallen silent in the middle of a run.
	lastHeard time.Time
}

// describe fills in State and Next, and drops a progress that no longer holds.
func (s *Story) describe(resource *unstructured.Unstructured, now time.Time) {
	p := present{resource: resource}
	switch {
	case s.Progress == nil || slices.ContainsFunc(s.Passes, s.Progress.EndedBy):
		s.Progress = nil
	case s.Progress.Expired(now):
		p.lastHeard, s.Progress = s.Progress.At, nil
	default:
		p.progress = *s.Progress
	}
	s.State, s.steadyState, s.Next = p.state(now), p.state(p.progress.At), p.next(s.Passes, now)
	if len(s.Passes) == 0 && s.Progress == nil && s.Note == "" && !p.isRunning() {
		s.Note = noRecord
	}
}

func (p present) condition(kind string) (condition status.Condition, holds bool) {
	condition = status.Find(p.resource, kind)
	return condition, condition.Status == metav1.ConditionTrue
}

// isRunning also goes by Ansible's condition, which is all that a typed status has in a run's first moments.
func (p present) isRunning() bool {
	running, holds := p.condition("Running")
	return p.progress.State == passes.Running || p.progress.State != passes.Queued && holds && running.Reason == "Running"
}

func (p present) state(now time.Time) string {
	if paused, holds := p.condition("Paused"); holds && p.progress.State == "" {
		return "Paused: " + paused.Message
	}
	observed, known, _ := unstructured.NestedInt64(p.resource.Object, "status", "observedGeneration")
	var parts []string
	if activity := p.activity(now); activity != "" {
		parts = append(parts, activity)
	}
	switch generation := p.resource.GetGeneration(); {
	case p.resource.GetDeletionTimestamp() != nil:
		parts = append(parts, fmt.Sprint("Being deleted, and held by ", strings.Join(p.resource.GetFinalizers(), ", ")))
	case known && observed != generation && len(parts) == 0:
		parts = append(parts, fmt.Sprintf("Waiting for the operator to finish with generation %d; the status is for %d", generation, observed))
	}
	if readiness := p.readiness(len(parts) == 0); readiness != "" {
		parts = append(parts, readiness)
	}
	if fight, holds := p.condition("FieldConflict"); holds {
		parts = append(parts, "In a fight: "+fight.Message)
	}
	return strings.Join(parts, ". ")
}

// activity is empty unless the resource is in the queue or in a run.
func (p present) activity(now time.Time) string {
	since := func(start time.Time) time.Duration { return max(now.Sub(start), 0).Round(time.Second) }
	progress, task := p.progress, p.progress.Task
	switch {
	case progress.State == passes.Queued:
		return fmt.Sprintf("Queued for %s, at place %d in the queue as of %s (cause: %s)",
			since(progress.Since), progress.Place, clock(progress.At), progress.Cause)
	case !p.isRunning():
		return ""
	case !p.lastHeard.IsZero():
		return fmt.Sprintf("A run is under way, unless the operator has stopped: its last report is from %s", clock(p.lastHeard))
	case progress.State != passes.Running:
		return "A run is under way"
	}
	text := fmt.Sprintf("A run is under way, running for %s (cause: %s)", since(progress.Since), progress.Cause)
	if !task.Began.IsZero() {
		text += fmt.Sprintf(". It has been at the task %q for %s", task.Name, since(task.Began))
	} else if task.Name != "" {
		text += fmt.Sprintf(". It was at the task %q at %s", task.Name, clock(progress.At))
	}
	return text
}

// readiness says that all is well only if there is nothing else to say.
func (p present) readiness(isAlone bool) string {
	ready, isReady := p.condition("Ready")
	failure := p.progress.Failure.Message
	switch {
	case ready.Type != "" && !isReady:
		// A typed status may have no room for the message.
		return strings.TrimSuffix(fmt.Sprintf("Not ready (%s): %s", ready.Reason, cmp.Or(ready.Message, failure)), ": ")
	case failure != "":
		return "The last run failed: " + failure
	case !isAlone:
		return ""
	case isReady:
		return "Ready, and waiting for nothing"
	}
	return "It has no Ready condition"
}

// next is as exact as the record allows: passes that find nothing to do are not in it.
func (p present) next(all []passes.Pass, now time.Time) string {
	_, isPaused := p.condition("Paused")
	switch {
	case p.progress.State == passes.Queued:
		return "when its turn comes"
	case p.isRunning():
		return "after this run, if it fails or something has changed"
	case p.progress.State == passes.BackingOff:
		return retryAt(p.progress.Retry, now)
	case isPaused:
		return "when it is resumed or deleted"
	case len(all) == 0:
		return onChange
	}
	last := all[len(all)-1]
	due := last.Began.Add(last.Duration.Duration + last.Next.Duration)
	_, isReady := p.condition("Ready")
	failing := last.Result == "failed" && !isReady
	switch {
	case failing && now.Before(due):
		return retryAt(due, now)
	case failing:
		return "a retry after a wait that doubles each time, or " + onChange
	case last.Next.Duration > 0 && now.Before(due) && (last.Period.Duration == 0 || due.Sub(now) < last.Period.Duration):
		return "at " + clock(due) + ", as the last pass asked, or " + onChange
	case last.Period.Duration > 0:
		return fmt.Sprintf("within its period of %s, or %s", last.Period.Duration, onChange)
	}
	return onChange
}

func retryAt(due, now time.Time) string {
	return fmt.Sprintf("a retry at %s (in %s), or %s", clock(due), max(due.Sub(now), 0).Round(time.Second), onChange)
}

func clock(moment time.Time) string { return moment.Local().Format(time.TimeOnly) }
