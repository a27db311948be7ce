// Package controller is the reconcile loop that all runtimes share.
package controller

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/format/passes"
	"github.com/opwright/opwright/internal/format/watches"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/kube/status"
	"github.com/opwright/opwright/internal/runtime/dependents"
	"github.com/opwright/opwright/internal/runtime/journal"
	"github.com/opwright/opwright/internal/runtime/slots"
)

// Kind ties one entry of watches.yaml to its backend.
type Kind struct {
	watches.Watch
	// Controller is its name in logs and metrics.
	Controller string
	// Workers is how many passes may run at once. Zero leaves that to the flag.
	Workers int
	// Slots, if set, says when each pass may start. Workers must be as many as it can grant.
	Slots *slots.Queue
	// Deadline bounds a pass. Zero leaves that to the backend.
	Deadline time.Duration
	// Counts, if set, says whether an edit to a field of a resource starts a pass.
	Counts   func(resource *unstructured.Unstructured, path string) bool
	NoStatus bool
	// FewEvents is for roles that may not allow events. Passes go into the status if it keeps them, and else into events where allowed.
	FewEvents bool
	// Signature starts the reasons of Ready where the content may set a condition of that name itself, which then wins.
	Signature string
	// Finalizers hold a resource until Remove is done. The first is the one that is added.
	Finalizers       []string
	PeriodAnnotation string
	// Start, if set, comes before any pass. Until ctx ends, it may call wakeAll when an input of every resource has changed.
	Start func(ctx context.Context, wakeAll func(journal.Cause))
	// NewBackend is called once for each resource.
	NewBackend func() Backend
}

// Backend does the work for one resource. Its calls never overlap, and any of them may be the first after a crash.
type Backend interface {
	Converge(context.Context, *Pass) Result
	Remove(context.Context, *Pass) Result
	// Close follows the last pass, when the resource is gone or no longer ours.
	Close()
}

// Result is how a pass ended. The zero value means ready, or removed.
type Result struct {
	// Reason goes with Err or Waiting into the Ready condition.
	Reason string
	// Err must hold no secret value.
	Err error
	// Detail says more of Err, for `opwright why`. It must hold no secret value either.
	Detail string
	// Waiting says what is not finished yet.
	Waiting string
	// After asks for another pass. With Err, it replaces the loop's quick back-off.
	After time.Duration
	// Partial says that the pass did not visit all dependents, so those it left out stay watched.
	Partial bool
	// Polled says that the pass only looked at readiness. It does not stand for a periodic pass, so the period runs on.
	Polled bool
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
	// Account is the user that the backend must do its work as. It is empty where that is the operator itself.
	Account string
	// Acting makes its requests as that user. Client is the operator's own, for its bookkeeping.
	Acting *cluster.Client
	// Deleted is closed if the resource's deletion begins, or ends, during the pass.
	Deleted <-chan struct{}
	// DryRun says that no write takes effect, so none must be waited for.
	DryRun bool

	report     func(context.Context) error
	reportTask func(context.Context, passes.Task)
	yield      func()
	changes    []journal.Change
	writer     *writer
	// progressOnRecord says that an event tells of a wait or a run, which this pass must be seen to end.
	progressOnRecord bool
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

// Duration reads an annotation. A bad one is reported and ignored.
func (p *Pass) Duration(key string, otherwise time.Duration) time.Duration {
	text := p.Annotation(key)
	if text == "" {
		return otherwise
	}
	given, err := watches.ParsePeriod(text)
	if err != nil {
		p.Status.Set(status.True(badAnnotationCondition, "BadDuration", fmt.Sprintf("the annotation %s is ignored: %v", key, err)))
		return otherwise
	}
	return given
}

// Report writes the status so far, for a pass that takes long.
func (p *Pass) Report(ctx context.Context) error { return p.report(ctx) }

// ReportTask tells `opwright why` what a long pass is at. It may write the status, so it must not overlap with other such calls.
func (p *Pass) ReportTask(ctx context.Context, task passes.Task) { p.reportTask(ctx, task) }

// Yield frees the pass's worker for other resources. The pass goes on, so the backend must bound how many do this at once.
func (p *Pass) Yield() { p.yield() }

// Confirm asks the API server whether the resource is still wanted, and gives ErrGone if not. Its watch may be behind.
func (p *Pass) Confirm(ctx context.Context) error {
	err := p.writer.refresh(ctx)
	if err == nil && p.writer.latest.GetDeletionTimestamp() != nil {
		return ErrGone
	}
	return err
}

// Latest returns the resource with the pass's own writes. It must not be changed.
func (p *Pass) Latest() *unstructured.Unstructured { return p.writer.latest }

// Wrote takes in a write to the resource that the backend made by itself, so that it starts no pass.
func (p *Pass) Wrote(before, after *unstructured.Unstructured) { p.writer.took(before, after) }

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
