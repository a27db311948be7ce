package dependents

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/health"
	"github.com/opwright/opwright/internal/runtime/journal"
)

// A pass waits this long for a new watch, then reads from the API server instead.
const syncPatience = 5 * time.Second

var runningWatches = promauto.With(metrics.Registry).NewGauge(prometheus.GaugeOpts{
	Name: "opwright_watches",
	Help: "Watches on objects that resources own or read.",
})

// An optional watch that cannot be opened is tried again after the first of these waits, doubling up to the second.
const (
	firstOptionalRetry = 2 * time.Second
	maxOptionalRetry   = 5 * time.Minute
)

const periodicOnly = "Changes will be noticed only at periodic passes"

// Hub runs the watches of all resources, each for as long as someone is interested.
type Hub struct {
	// Serves, if set before the first watch, keeps out the objects whose owner is watched, but by another replica.
	Serves func(owner kube.ID) (watched, here bool)

	ctx         context.Context
	client      *cluster.Client
	problems    *health.Problems
	clusterWide bool

	mu      sync.Mutex
	watches map[watchKey]*watch
	narrow  map[watchKey]bool // cluster-wide watches that were refused
}

// NewHub starts no watch yet. With clusterWide, one watch serves all namespaces where RBAC allows it.
func NewHub(ctx context.Context, client *cluster.Client, problems *health.Problems, clusterWide bool) *Hub {
	return &Hub{
		ctx: ctx, client: client, problems: problems, clusterWide: clusterWide,
		watches: map[watchKey]*watch{}, narrow: map[watchKey]bool{},
	}
}

type watchKey struct {
	feed  Feed
	scope kube.Ref
}

type watch struct {
	watchKey
	*cluster.Mirror[Object]
	stop context.CancelFunc
	// Only the mirror's own goroutine uses these two.
	retry    time.Duration
	unserved bool

	interests map[types.NamespacedName][]*interest // by topic, under the hub's lock
}

// topic is the key that interest in an object is filed under.
func (k watchKey) topic(object types.NamespacedName) types.NamespacedName {
	if k.feed.Series.Prefix != "" {
		object.Name = object.Name[:max(0, strings.LastIndexByte(object.Name, '.'))]
	} else if k.wholeList() {
		return k.scope.Key()
	}
	return object
}

func (k watchKey) wholeList() bool { return !k.feed.shared() && k.scope.Name == "" }

func (k watchKey) grouped() bool { return k.feed.Series.Prefix != "" || k.wholeList() }

// attach gives an interest its watch, and waits until that has listed or failed.
func (h *Hub) attach(ctx context.Context, i *interest, ref kube.Ref, feed Feed) {
	key := watchKey{feed, feed.scope(ref)}
	if wide := key; feed.shared() && h.clusterWide && ref.Namespace != "" {
		wide.scope.Namespace = ""
		if h.subscribe(i, wide, true) {
			if _, err := i.watch.Await(ctx, syncPatience); !apierrors.IsForbidden(err) {
				return
			}
			h.mu.Lock()
			h.narrow[wide] = true
			h.mu.Unlock()
			h.detach(i)
		}
	}
	h.subscribe(i, key, false)
	_, _ = i.watch.Await(ctx, syncPatience)
}

func (h *Hub) subscribe(i *interest, key watchKey, tentative bool) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if tentative && h.narrow[key] {
		return false
	}
	if h.watches[key] == nil {
		h.watches[key] = h.start(key, tentative)
	}
	i.watch = h.watches[key]
	i.watch.interests[i.topic] = append(i.watch.interests[i.topic], i)
	return true
}

func (h *Hub) detach(i *interest) {
	h.mu.Lock()
	defer h.mu.Unlock()
	w := i.watch
	w.interests[i.topic] = slices.DeleteFunc(w.interests[i.topic], func(other *interest) bool { return other == i })
	if len(w.interests[i.topic]) == 0 {
		delete(w.interests, i.topic)
	}
	if len(w.interests) == 0 {
		w.stop()
		delete(h.watches, w.watchKey)
	}
}

func (h *Hub) start(key watchKey, tentative bool) *watch {
	ctx, stop := context.WithCancel(h.ctx)
	w := &watch{watchKey: key, stop: stop, interests: map[types.NamespacedName][]*interest{}}
	hooks := cluster.Hooks[Object]{
		Reduce:  func(object *unstructured.Unstructured) *Object { return key.feed.Reduce(object, h.client.Manager) },
		Changed: func(object types.NamespacedName, before, after *Object) { h.changed(w, object, before, after) },
		Health: func() {
			// A refused attempt at watching all namespaces is no problem: each namespace is tried next.
			if current, _ := w.State(); current || !tentative {
				tentative = false
				h.checkPermission(w)
			}
			h.catchUp(w)
		},
	}
	if key.feed.shared() {
		hooks.Keep = func(object *unstructured.Unstructured) bool { return h.keeps(key.feed, object) }
	}
	if key.grouped() {
		hooks.Group = key.topic
	}
	w.Mirror = cluster.NewMirror(hooks)
	runningWatches.Inc()
	go func() {
		defer runningWatches.Dec()
		defer h.problems.Set(w, nil)
		w.Run(ctx, h.client, cluster.Source{Ref: key.scope, Labels: key.feed.selector(), MetadataOnly: key.feed.Depth == MetadataOnly})
	}()
	return w
}

func (h *Hub) checkPermission(w *watch) {
	problem := w.refusal()
	isNews := false
	if !w.feed.Optional {
		isNews = h.problems.Set(w, problem)
	} else if _, failure := w.State(); (problem != nil || cluster.IsGone(failure)) && !w.Watched() {
		// Most roles never allow this watch, so it is tried ever more seldom. One that has worked keeps
		// the quick back-off, because an API server that is starting refuses everyone for a moment.
		isNews = w.retry == 0
		w.retry = min(max(2*w.retry, firstOptionalRetry), maxOptionalRetry)
		w.Pause(w.retry)
	}
	if isNews && problem != nil {
		logr.FromContextOrDiscard(h.ctx).Info(periodicOnly, "problem", problem.Error())
	}
}

// refusal is the permission that the watch lacks, if any.
func (w *watch) refusal() error {
	_, failure := w.State()
	if missing := cluster.MissingPermission(failure); missing != nil {
		return fmt.Errorf("cannot watch %s objects: %w", w.scope.Kind, missing)
	}
	return nil
}

func (h *Hub) changed(w *watch, object types.NamespacedName, before, after *Object) {
	h.mu.Lock()
	interested := slices.Clone(w.interests[w.topic(object)])
	h.mu.Unlock()
	for _, i := range interested {
		i.set.changed(i, before, after)
	}
}

// catchUp finds what changed between a pass's own read and the watch's first listing.
func (h *Hub) catchUp(w *watch) {
	h.mu.Lock()
	interested := slices.Concat(slices.Collect(maps.Values(w.interests))...)
	h.mu.Unlock()
	// A version that stops being served ends its watch without a word about its objects, which may live on under another.
	_, failure := w.State()
	dropped := cluster.IsGone(failure) && w.Watched() && !w.unserved
	w.unserved = cluster.IsGone(failure)
	for _, i := range interested {
		if dropped {
			i.set.wake(journal.Cause{Type: w.feed.Cause, Detail: w.scope.Kind + " is no longer served in " + w.scope.APIVersion})
		}
		i.set.recheck(i)
	}
}
