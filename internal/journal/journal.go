// Package journal records why each pass ran and what came of it, in the log, a metric and events.
package journal

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var passes = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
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
	Duration time.Duration
	Failed   bool
	// News is the pass's error, if it is a new one.
	News *Change
}

// Journal records the passes of one controller.
type Journal struct {
	Controller string
	// Events is nil where none are recorded.
	Events record.EventRecorder
}

// Record publishes a pass. A routine one that did nothing is logged only at debug level.
func (j Journal) Record(log logr.Logger, e Entry) {
	result, changes := "unchanged", e.Changes
	if e.News != nil {
		changes = append(slices.Clip(changes), *e.News)
	}
	if e.Failed {
		result = "failed"
	} else if len(changes) > 0 {
		result = "changed"
	}
	if len(changes) == 0 && !slices.ContainsFunc(e.Causes, Cause.Urgent) {
		log = log.V(1)
	}
	passes.WithLabelValues(j.Controller, string(e.Causes[0].Type), result).Inc()
	if len(changes) == 0 && !log.Enabled() {
		return
	}
	because, done := Describe(e.Causes), []string{}
	for _, change := range changes {
		done = append(done, change.Message)
		kind := corev1.EventTypeNormal
		if change.Warning {
			kind = corev1.EventTypeWarning
		}
		if j.Events != nil {
			j.Events.Event(e.Resource, kind, change.Reason, fmt.Sprintf("%s (cause: %s)", change.Message, because))
		}
	}
	log.Info("Pass", "cause", because, "result", result, "changes", done, "duration", e.Duration.Round(100*time.Microsecond).String())
}
