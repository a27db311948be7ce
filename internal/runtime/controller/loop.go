package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/opwright/opwright/internal/format/passes"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/dependents"
	"github.com/opwright/opwright/internal/runtime/health"
	"github.com/opwright/opwright/internal/runtime/journal"
)

// loop watches the resources of one kind, and decides when each gets a pass.
type loop struct {
	Kind
	// Entries for other versions of the kind show the same objects. These are their selectors, by their place in watches.yaml.
	earlier, later []labels.Selector
	minPeriod      time.Duration
	client         *cluster.Client
	hub            *dependents.Hub
	share          *share
	problems       *health.Problems
	journal        journal.Journal
	// mirrors has one entry per watched namespace, or one under "" for all.
	mirrors      map[string]*cluster.Mirror[resource]
	warnNoStatus sync.Once
	oversized    sync.Mutex
	// statusIsTyped says that the CRD did not keep the progress when that was last written.
	statusIsTyped atomic.Bool
	// queued is closed once the schedule has its queue.
	queued chan struct{}

	mu       sync.Mutex
	schedule schedule
	tracked  map[types.NamespacedName]*tracked
}

// tracked is what the loop knows of one resource.
type tracked struct {
	// Guarded by the loop's lock.
	causes []journal.Cause
	seen   *resource
	// tellDeleted is set while a pass runs.
	tellDeleted func()
	timer       *time.Timer

	// Used only by the running pass or, under the loop's lock, while there is none.
	*session
	// reportedWait is the last report of its present wait in the queue.
	reportedWait *passes.Progress
}

// session lasts while one object, by UID, is ours.
type session struct {
	uid            types.UID
	backend        Backend
	dependents     *dependents.Set
	late           []journal.Cause
	failures       int
	lastFailure    passes.Failure
	lastStatus     statusWrite
	refusesSummary bool
	// periodBegan is the end of the last pass that did all that a periodic one would.
	periodBegan time.Time
}

func (l *loop) watchNamespaces(ctx context.Context, namespaces []string) {
	l.tracked, l.mirrors = map[types.NamespacedName]*tracked{}, map[string]*cluster.Mirror[resource]{}
	for _, namespace := range namespaces {
		l.mirrors[namespace] = cluster.NewMirror(cluster.Hooks[resource]{
			Reduce: l.reduce,
			Keep: func(object *unstructured.Unstructured) bool {
				return l.share.has(kube.RefTo(object).Key())
			},
			Changed: func(key types.NamespacedName, _, _ *resource) { l.observe(key) },
			Health:  func() { l.checkHealth(ctx, l.mirrors[namespace]) },
		})
	}
}

// takeQueue is the controller's source.
func (l *loop) takeQueue(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	l.schedule.queue = queue.(priorityqueue.PriorityQueue[reconcile.Request])
	close(l.queued)
	return nil
}

// watch runs once this replica first has work.
func (l *loop) watch(ctx context.Context) {
	if l.Start != nil {
		l.Start(ctx, l.wakeAll)
	}
	if l.Slots != nil {
		go l.reportWaits(ctx)
	}
	for namespace, mirror := range l.mirrors {
		go mirror.Run(ctx, l.client, cluster.Source{Ref: l.scope(namespace)})
	}
}

func (l *loop) scope(namespace string) kube.Ref {
	return kube.Ref{APIVersion: l.GroupVersion().String(), Kind: l.Kind.Kind, Namespace: namespace}
}

// dismiss forgets resources that are now for another replica. Their passes must have ended.
func (l *loop) dismiss(goes func(types.NamespacedName) bool) {
	l.mu.Lock()
	gone := maps.Clone(l.tracked)
	maps.DeleteFunc(gone, func(key types.NamespacedName, _ *tracked) bool { return !goes(key) })
	for key, t := range gone {
		if delete(l.tracked, key); t.timer != nil {
			t.timer.Stop()
		}
	}
	l.mu.Unlock()
	for key, t := range gone {
		l.renewSession(key, t, nil)
	}
}

func (l *loop) checkHealth(ctx context.Context, mirror *cluster.Mirror[resource]) {
	_, failure := mirror.State()
	if missing := cluster.MissingPermission(failure); missing != nil {
		failure = missing
	} else if cluster.IsGone(failure) {
		failure = fmt.Errorf("its CRD is missing: %w", failure)
	}
	if failure != nil {
		failure = fmt.Errorf("cannot watch %s: %w", l.GroupKind(), failure)
	}
	if l.problems.Set(mirror, failure) && failure != nil {
		logr.FromContextOrDiscard(ctx).Info("Not ready, and trying again", "problem", failure.Error())
	}
}

func (l *loop) mirror(key types.NamespacedName) *cluster.Mirror[resource] {
	if mirror := l.mirrors[key.Namespace]; mirror != nil {
		return mirror
	}
	// A cluster-scoped kind shows in full in every mirror, so any one will do, but always the same.
	first := ""
	for namespace := range l.mirrors {
		first = max(first, namespace)
	}
	return l.mirrors[first]
}

func (l *loop) observe(key types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.judge(key)
}

// judge asks for a pass if the resource differs from what was last seen. A running pass is judged when it ends.
func (l *loop) judge(key types.NamespacedName) {
	mirror, t := l.mirror(key), l.tracked[key]
	now := mirror.Get(key)
	if t == nil {
		if now == nil || !now.ours || !l.share.has(key) {
			return
		}
		t = &tracked{}
		l.tracked[key] = t
	}
	cause, matters := now.difference(t.seen)
	if t.tellDeleted != nil {
		if cause.Type == journal.Deleted || cause.Type == journal.Created {
			t.tellDeleted()
		}
		return
	}
	if cause.Type == journal.Created && !mirror.Listed() {
		cause = journal.Cause{Type: journal.StartUp}
		if now.behind {
			cause = journal.Cause{Type: journal.Edited, Detail: "edited while the operator was not running"}
		}
	}
	if t.seen = now; matters {
		l.request(key, cause)
	}
}

func (l *loop) wake(key types.NamespacedName, cause journal.Cause) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.request(key, cause)
}

func (l *loop) wakeAll(cause journal.Cause) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key := range l.tracked {
		l.request(key, cause)
	}
}

func (l *loop) request(key types.NamespacedName, cause journal.Cause) {
	if t := l.tracked[key]; t != nil {
		t.causes = journal.Add(t.causes, cause)
		l.schedule.add(key, cause.Urgent())
	}
}

// begin takes the causes that have gathered. With none, there is nothing to do.
// If a pass that has yielded is still running, they are left for when it ends.
func (l *loop) begin(key types.NamespacedName, admitted bool, tellDeleted func()) (t *tracked, now *resource, causes []journal.Cause) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.schedule.started(key)
	if t = l.tracked[key]; !admitted || t == nil || len(t.causes) == 0 || t.tellDeleted != nil {
		return nil, nil, nil
	}
	if t.timer != nil {
		t.timer.Stop()
	}
	causes, t.causes, t.tellDeleted = t.causes, nil, tellDeleted
	return t, t.seen, causes
}

// end schedules the next pass, and judges whatever happened to the resource meanwhile.
func (l *loop) end(key types.NamespacedName, t *tracked, seen *resource, next alarm) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t.tellDeleted, t.seen = nil, seen
	if t.session == nil {
		delete(l.tracked, key)
	} else if next.after > 0 {
		t.timer = time.AfterFunc(next.after, func() { l.wake(key, journal.Cause{Type: next.cause}) })
	}
	if t.session != nil && len(t.causes) > 0 {
		l.schedule.add(key, slices.ContainsFunc(t.causes, journal.Cause.Urgent))
	}
	l.judge(key)
}
