// Package operator is the reconcile loop that all runtimes share, with its flags and its process.
package operator

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/cluster"
	"github.com/opwright/opwright/internal/dependents"
	"github.com/opwright/opwright/internal/journal"
	"github.com/opwright/opwright/internal/status"
	"github.com/opwright/opwright/internal/watches"
)

// Kind ties one entry of watches.yaml to its backend.
type Kind struct {
	watches.Watch
	// Finalizers hold a resource until Remove is done. The first is the one that is added.
	Finalizers       []string
	PeriodAnnotation string
	// Start comes before any pass. Until ctx ends, it may call wakeAll when an input of every resource has changed.
	Start func(ctx context.Context, wakeAll func(journal.Cause))
	// NewBackend is called once for each resource.
	NewBackend func() Backend
}

// Backend does the work for one resource. Its calls never overlap, and any of them may be the first after a crash.
type Backend interface {
	Converge(context.Context, *Pass) Result
	Remove(context.Context, *Pass) Result
}

// Result is how a pass ended. The zero value means ready, or removed.
type Result struct {
	// Reason goes with Err or Waiting into the Ready condition.
	Reason string
	// Err must hold no secret value.
	Err error
	// Waiting says what is not finished yet.
	Waiting string
	// After asks for another pass. With Err, it replaces the loop's quick back-off.
	After time.Duration
	// Partial says that the pass did not visit all dependents, so those it left out stay watched.
	Partial bool
}

// Pass is what a backend sees of the loop, and where it reports what it did.
type Pass struct {
	// Resource must not be changed.
	Resource   *unstructured.Unstructured
	Owner      dependents.Owner
	Causes     []journal.Cause
	Client     *cluster.Client
	Dependents *dependents.Set
	Status     status.Update

	changes []journal.Change
	writer  *writer
}

// Did records a change that the pass made.
func (p *Pass) Did(reason, format string, args ...any) {
	p.changes = append(p.changes, journal.Change{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

// Warn records something that users should know of.
func (p *Pass) Warn(reason, format string, args ...any) {
	p.Did(reason, format, args...)
	p.changes[len(p.changes)-1].Warning = true
}

// Only reports whether all causes of the pass are of these types.
func (p *Pass) Only(types ...journal.Type) bool {
	return !slices.ContainsFunc(p.Causes, func(c journal.Cause) bool { return !slices.Contains(types, c.Type) })
}

// Annotation returns an annotation of the resource.
func (p *Pass) Annotation(key string) string {
	value, _, _ := unstructured.NestedString(p.Resource.Object, "metadata", "annotations", key)
	return value
}

// Enabled reports whether an annotation is true in one of Go's spellings.
func (p *Pass) Enabled(key string) bool {
	on, _ := strconv.ParseBool(p.Annotation(key))
	return on
}

// Invalid reports a duration annotation that is ignored.
func (p *Pass) Invalid(key, value string) {
	p.Status.Set(status.True(badAnnotationCondition, "BadDuration",
		fmt.Sprintf("the annotation %s is ignored, because %q is not a valid duration: write it like 30s, 5m or 1h", key, value)))
}

// Note returns an annotation as this pass last stored it.
func (p *Pass) Note(key string) string {
	value, _, _ := unstructured.NestedString(p.writer.latest.Object, "metadata", "annotations", key)
	return value
}

// Annotate stores a note on the resource at once. An empty value removes it.
func (p *Pass) Annotate(ctx context.Context, key, value string) error {
	return p.writer.update(ctx, func(object *unstructured.Unstructured) bool { return annotate(object, key, value) })
}

const maxBackoff = 1000 * time.Second

// Backoff is the wait after a number of failures in a row. It starts at first and doubles.
func Backoff(first time.Duration, failures int) time.Duration {
	return min(first<<min(max(failures-1, 0), 20), maxBackoff)
}

// Sooner returns the shorter of two waits, zero meaning never.
func Sooner(a, b time.Duration) time.Duration {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}
