// Package passes is how a runtime stores its passes in the cluster, for `opwright why` to read.
package passes

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	// Annotation has a Pass, on an event.
	Annotation = "opwright.io/pass-v1"
	// StatusField has the last few, where the role may not allow events.
	StatusField = "recentPassesV1"

	storedChanges = 10
	storedRunes   = 300
)

// Pass is one pass over a resource.
type Pass struct {
	Began    time.Time       `json:"began"`
	Duration metav1.Duration `json:"duration"`
	Cause    string          `json:"cause"`
	Result   string          `json:"result"`
	Changes  []string        `json:"changes,omitempty"`
	Next     metav1.Duration `json:"next,omitzero"`
	Period   metav1.Duration `json:"period,omitzero"`
}

// Bounded returns the pass with as many changes as are stored, each cut to length.
func (p Pass) Bounded() Pass {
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
