package ansible

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/opwright/opwright/internal/runtime/ansible/worker"
)

const maxUserMetrics = 1000

var (
	runResults = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "ansible_operator_reconcile_result", Help: "Runs by their result.",
	}, []string{"GVK", "result"})
	runSeconds = promauto.With(metrics.Registry).NewHistogramVec(prometheus.HistogramOpts{
		Name: "ansible_operator_reconciles", Help: "How long runs took, in seconds.",
		Buckets: slices.Concat(prometheus.DefBuckets, []float64{30, 60, 300, 1800}),
	}, []string{"GVK"})
	hookMismatches = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "opwright_ansible_hook_mismatch",
		Help: "1 if the source that a shortcut or a guard hooks is not that of a tested release.",
	}, []string{"name"})
)

func showMismatches(mismatched []string) {
	for _, name := range slices.Concat(worker.Shortcuts, worker.Guards) {
		hookMismatches.WithLabelValues(name).Set(0)
	}
	for _, name := range mismatched {
		hookMismatches.WithLabelValues(name).Set(1)
	}
}

func countRun(gvk schema.GroupVersionKind, took time.Duration, succeeded bool) {
	result := "failed"
	if succeeded {
		result = "succeeded"
	}
	runResults.WithLabelValues(gvk.String(), result).Inc()
	runSeconds.WithLabelValues(gvk.String()).Observe(took.Seconds())
}

// userMetrics takes the posts of osdk_metric.
type userMetrics struct {
	mu     sync.Mutex
	byName map[string]userMetric
}

type userMetric struct {
	kind string
	prometheus.Collector
}

type metricPost struct {
	Name, Description                  string
	Counter, Gauge, Histogram, Summary *metricChange
}

type metricChange struct {
	Increment, Decrement        bool
	Add, Subtract, Set, Observe *float64
	Now                         bool `json:"set_to_current_time"`
}

func (u *userMetrics) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var post metricPost
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<16)).Decode(&post)
	if err == nil {
		err = u.apply(post)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
}

func (u *userMetrics) apply(post metricPost) error {
	var kinds []string
	var change *metricChange
	for kind, given := range map[string]*metricChange{"counter": post.Counter, "gauge": post.Gauge, "histogram": post.Histogram, "summary": post.Summary} {
		if given != nil {
			kinds, change = append(kinds, kind), given
		}
	}
	if len(kinds) != 1 {
		return errors.New("give exactly one of counter, gauge, histogram and summary")
	}
	metric, err := u.find(kinds[0], post)
	if err != nil {
		return err
	}
	return change.apply(metric)
}

func (u *userMetrics) find(kind string, post metricPost) (userMetric, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	metric, known := u.byName[post.Name]
	switch {
	case known && metric.kind != kind:
		return metric, fmt.Errorf("%s is a %s, and cannot become a %s", post.Name, metric.kind, kind)
	case known:
		return metric, nil
	case !model.LegacyValidation.IsValidMetricName(post.Name):
		return metric, fmt.Errorf("%q is not a metric's name: use letters, digits and _", post.Name)
	case len(u.byName) >= maxUserMetrics:
		return metric, fmt.Errorf("%s would be more than %d metrics", post.Name, maxUserMetrics)
	}
	metric = userMetric{kind, newCollector(kind, post.Name, post.Description)}
	if err := metrics.Registry.Register(metric.Collector); err != nil {
		return metric, fmt.Errorf("%s is taken, choose another name: %w", post.Name, err)
	}
	if u.byName == nil {
		u.byName = map[string]userMetric{}
	}
	u.byName[post.Name] = metric
	return metric, nil
}

func newCollector(kind, name, help string) prometheus.Collector {
	switch kind {
	case "counter":
		return prometheus.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	case "gauge":
		return prometheus.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	case "histogram":
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help})
	}
	return prometheus.NewSummary(prometheus.SummaryOpts{Name: name, Help: help})
}

func (c *metricChange) apply(metric userMetric) error {
	gauge, isGauge := metric.Collector.(prometheus.Gauge)
	counter, counts := metric.Collector.(prometheus.Counter)
	observer, observes := metric.Collector.(prometheus.Observer)
	switch {
	case observes && c.Observe != nil:
		observer.Observe(*c.Observe)
	case counts && c.Increment:
		counter.Inc()
	case isGauge && c.Decrement:
		gauge.Dec()
	case counts && c.Add != nil && *c.Add < 0 && !isGauge:
		return errors.New("a counter cannot go down")
	case counts && c.Add != nil:
		counter.Add(*c.Add)
	case isGauge && c.Subtract != nil:
		gauge.Sub(*c.Subtract)
	case isGauge && c.Set != nil:
		gauge.Set(*c.Set)
	case isGauge && c.Now:
		gauge.SetToCurrentTime()
	}
	return nil
}
