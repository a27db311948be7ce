package passes

import (
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	// ProgressField has a Progress, in a status that keeps unknown fields.
	ProgressField = "progressV1"
	// ProgressAnnotation has one on an event, where the status does not.
	ProgressAnnotation = "opwright.io/progress-v1"

	minRenewal = time.Minute
	// Events usually last for an hour.
	maxRenewal = 20 * time.Minute
	// A renewal or a retry may be this late before a Progress is taken for one that a dead operator left.
	grace = time.Minute
)

// State is what keeps a resource from rest.
type State string

// The states.
const (
	Queued  State = "queued"
	Running State = "running"
	// BackingOff is the wait for a retry.
	BackingOff State = "backing-off"
)

// Progress is how the work on a resource stands. A resource at rest has none.
type Progress struct {
	State State `json:"state"`
	// Since is when that state began, and At when this was written.
	Since time.Time `json:"since"`
	At    time.Time `json:"at"`
	Cause string    `json:"cause,omitempty"`
	// Place in the queue counts from 1.
	Place int       `json:"place,omitempty"`
	Task  Task      `json:"task,omitzero"`
	Retry time.Time `json:"retry,omitzero"`
	// Failure is that of the last pass, if it failed.
	Failure Failure `json:"failure,omitzero"`
}

// Task is a step of a run. One without a start was only seen in passing, and is probably over.
type Task struct {
	Name  string    `json:"name"`
	Began time.Time `json:"began,omitzero"`
}

// Failure has no secret value.
type Failure struct {
	Message string `json:"message"`
	// Result is more of what the failed task returned.
	Result string `json:"result,omitempty"`
}

// Renewal is when the operator writes again, if the state lasts. The intervals double, so a long wait costs few writes.
func (p Progress) Renewal() time.Time {
	if p.State == BackingOff {
		return p.Retry
	}
	return p.At.Add(min(max(p.At.Sub(p.Since), minRenewal), maxRenewal))
}

// Expired reports whether the operator should long since have written again.
func (p Progress) Expired(now time.Time) bool { return now.After(p.Renewal().Add(grace)) }

// EndedBy reports whether a finished pass has put an end to this state.
func (p Progress) EndedBy(pass Pass) bool {
	return !pass.Began.Before(p.Since.Truncate(time.Microsecond))
}

// ProgressInStatus returns nil if a resource's status has none.
func ProgressInStatus(resource *unstructured.Unstructured) (progress *Progress) {
	stored, _, _ := unstructured.NestedFieldNoCopy(resource.Object, "status", ProgressField)
	text, _ := json.Marshal(stored)
	if json.Unmarshal(text, &progress) != nil {
		return nil
	}
	return progress
}

// ForStatus returns the value of ProgressField, which is nil for no progress.
func (p *Progress) ForStatus() (value any) {
	text, _ := json.Marshal(p)
	_ = json.Unmarshal(text, &value)
	return value
}
