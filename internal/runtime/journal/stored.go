package journal

import (
	"encoding/json"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/format/passes"
)

const passesInStatus = 5

func (e Entry) pass() passes.Pass {
	p := passes.Pass{Began: e.Began.UTC().Truncate(time.Microsecond), Cause: Describe(e.Causes), Result: e.result(), Changes: []string{}}
	p.Duration.Duration, p.Next.Duration, p.Period.Duration = e.Duration.Round(100*time.Microsecond), e.Next.Round(time.Millisecond), e.Period
	for _, change := range e.changes() {
		p.Changes = append(p.Changes, change.Message)
	}
	return p
}

// ForStatus returns the new value of StatusField, or nil if the pass is not worth storing.
func (e Entry) ForStatus(resource *unstructured.Unstructured) (value []any) {
	if !e.noteworthy() && !slices.ContainsFunc(e.Causes, func(c Cause) bool { return c.Urgent() && c.Type != Retry && c.Type != Recheck }) {
		return nil
	}
	all := append(passes.InStatus(resource), e.pass().Bounded())
	text, _ := json.Marshal(all[max(0, len(all)-passesInStatus):])
	_ = json.Unmarshal(text, &value)
	return value
}
