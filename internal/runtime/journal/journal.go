// Package journal records why each pass ran and what came of it: in the log, a metric, and the cluster for `opwright why`.
package journal

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/opwright/opwright/internal/format/passes"
)

var passesTotal = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "opwright_passes_total",
	Help: "Passes by their first cause and their result.",
}, []string{"controller", "cause", "result"})

// Change is something that a pass did. It becomes an event.
type Change struct {
	Reason  string
	Message string
	Warning bool
}

// Entry is one finished pass.
type Entry struct {
	Resource *corev1.ObjectReference
	Causes   []Cause
	Changes  []Change
	Began    time.Time
	Duration time.Duration
	Failed   bool
	// News is the pass's error, if it is a new one.
	News *Change
	// Next is the wait for the pass that this one asked for, and Period that between routine ones.
	Next, Period time.Duration
	// Progress is how the resource stands after the pass. EndsProgress says that an earlier one is on record.
	Progress     *passes.Progress
	EndsProgress bool
	// InStatus says that the pass is stored in the resource's status, and needs no event.
	InStatus bool
}

func (e Entry) changes() []Change {
	if e.News != nil {
		return append(slices.Clip(e.Changes), *e.News)
	}
	return e.Changes
}

func (e Entry) result() string {
	if e.Failed {
		return "failed"
	} else if len(e.Changes) > 0 {
		return "changed"
	}
	return "unchanged"
}

// noteworthy passes are stored in the cluster. Storing the others would make rest cost requests.
func (e Entry) noteworthy() bool {
	return len(e.changes()) > 0 || slices.ContainsFunc(e.Causes, func(c Cause) bool {
		return c.Type == Created || c.Type == Edited && !strings.HasPrefix(c.Detail, "metadata.")
	})
}

// Journal records the passes of one controller.
type Journal struct {
	Controller string
	// Events is nil where none are recorded.
	Events record.EventRecorder
	// MayRecord, if set, says whether the role allows events in a namespace.
	MayRecord func(ctx context.Context, namespace string) bool
}

// Record publishes a pass. A routine one that did nothing is logged only at debug level.
func (j Journal) Record(ctx context.Context, e Entry) {
	log := logr.FromContextOrDiscard(ctx)
	if len(e.changes()) == 0 && !slices.ContainsFunc(e.Causes, Cause.Urgent) {
		log = log.V(1)
	}
	passesTotal.WithLabelValues(j.Controller, string(e.Causes[0].Type), e.result()).Inc()
	needsEvent := !e.InStatus && (e.noteworthy() || e.EndsProgress || e.Progress != nil)
	if !log.Enabled() && !needsEvent {
		return
	}
	pass := e.pass()
	if needsEvent && j.mayRecord(ctx, e.Resource) {
		j.announce(e, pass)
	}
	log.Info("Pass", "kind", e.Resource.Kind, "cause", pass.Cause, "result", pass.Result, "changes", pass.Changes, "duration", pass.Duration.Duration.String())
}

func (j Journal) mayRecord(ctx context.Context, resource *corev1.ObjectReference) bool {
	return j.Events != nil && (j.MayRecord == nil || j.MayRecord(ctx, resource.Namespace))
}

// AnnounceProgress makes an event of a wait or of a pass under way.
func (j Journal) AnnounceProgress(ctx context.Context, resource *corev1.ObjectReference, progress *passes.Progress) {
	if !j.mayRecord(ctx, resource) {
		return
	}
	reason, message := "Running", fmt.Sprintf("The run is at the task %q", progress.Task.Name)
	if progress.State == passes.Queued {
		reason, message = "Queued", fmt.Sprintf("Waiting for its turn, at place %d in the queue", progress.Place)
	}
	annotations := map[string]string{passes.ProgressAnnotation: toJSON(progress)}
	j.Events.AnnotatedEventf(resource, annotations, corev1.EventTypeNormal, reason, "%s (cause: %s)", message, progress.Cause)
}

func toJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// announce makes an event of each change. The last one carries the whole pass.
func (j Journal) announce(e Entry, pass passes.Pass) {
	changes := e.changes()
	if len(changes) == 0 && !e.Failed {
		changes = []Change{{Reason: "Unchanged", Message: "Nothing had to change"}}
	} else if len(changes) == 0 && e.Progress != nil {
		changes = []Change{{Reason: "FailedAgain", Message: "Failed as before", Warning: true}}
	}
	for i, change := range changes {
		kind, annotations := corev1.EventTypeNormal, map[string]string(nil)
		if change.Warning {
			kind = corev1.EventTypeWarning
		}
		if i == len(changes)-1 {
			annotations = map[string]string{passes.Annotation: toJSON(pass.Bounded())}
			if e.Progress != nil {
				annotations[passes.ProgressAnnotation] = toJSON(e.Progress)
			}
		}
		j.Events.AnnotatedEventf(e.Resource, annotations, kind, change.Reason, "%s (cause: %s)", change.Message, pass.Cause)
	}
}
