package journal

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	// PassAnnotation has a Pass, on an event.
	PassAnnotation = "opwright.io/pass-v1"
	// StatusField has the last few, where the role may not allow events.
	StatusField = "recentPassesV1"

	passesInStatus = 5
	storedChanges  = 10
	storedRunes    = 300
)

// Pass is what is stored of an entry.
type Pass struct {
	Began    time.Time       `json:"began"`
	Duration metav1.Duration `json:"duration"`
	Cause    string          `json:"cause"`
	Result   string          `json:"result"`
	Changes  []string        `json:"changes,omitempty"`
	Next     metav1.Duration `json:"next,omitzero"`
	Period   metav1.Duration `json:"period,omitzero"`
}

func (e Entry) pass() Pass {
	p := Pass{Began: e.Began.UTC().Truncate(time.Microsecond), Cause: Describe(e.Causes), Result: e.result(), Changes: []string{}}
	p.Duration.Duration, p.Next.Duration, p.Period.Duration = e.Duration.Round(100*time.Microsecond), e.Next.Round(time.Millisecond), e.Period
	for _, change := range e.changes() {
		p.Changes = append(p.Changes, change.Message)
	}
	return p
}

func (p Pass) bounded() Pass {
	all := p.Changes
	p.Changes = nil
	for _, change := range all[max(0, len(all)-storedChanges):] {
		p.Changes = append(p.Changes, fmt.Sprintf("%.*s", storedRunes, change))
	}
	if len(all) > storedChanges {
		p.Changes = slices.Insert(p.Changes, 0, fmt.Sprintf("(%d earlier changes are in the log)", len(all)-storedChanges))
	}
	return p
}

// InStatus returns the passes that a resource's status has, oldest first.
func InStatus(resource *unstructured.Unstructured) (all []Pass) {
	stored, _, _ := unstructured.NestedFieldNoCopy(resource.Object, "status", StatusField)
	text, _ := json.Marshal(stored)
	_ = json.Unmarshal(text, &all)
	return all
}

// ForStatus returns the new value of StatusField, or nil if the pass is not worth storing.
func (e Entry) ForStatus(resource *unstructured.Unstructured) (value []any) {
	if !e.noteworthy() && !slices.ContainsFunc(e.Causes, func(c Cause) bool { return c.Urgent() && c.Type != Retry && c.Type != Recheck }) {
		return nil
	}
	all := append(InStatus(resource), e.pass().bounded())
	text, _ := json.Marshal(all[max(0, len(all)-passesInStatus):])
	_ = json.Unmarshal(text, &value)
	return value
}
