package controller

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/dependents"
	"github.com/opwright/opwright/internal/runtime/election"
	"github.com/opwright/opwright/internal/runtime/health"
	"github.com/opwright/opwright/internal/runtime/journal"
)

// Options are what the loops of one process share.
type Options struct {
	Client   *cluster.Client
	Problems *health.Problems
	// Namespaces is a single "" for all.
	Namespaces []string
	// Period and Workers are for a kind that sets none of its own.
	Period  time.Duration
	Workers int
	// MinPeriod is the shortest period that a resource may ask for.
	MinPeriod time.Duration
	Shards    int
	// Election is nil where this replica is the only one.
	Election *election.Election
}

// AddLoops gives the manager one loop for each kind.
func AddLoops(ctx context.Context, mgr manager.Manager, kinds []Kind, o Options) error {
	client, problems, namespaces := o.Client, o.Problems, o.Namespaces
	hub, events := dependents.NewHub(ctx, client, problems, namespaces[0] == ""), journal.Broadcast(ctx, client.Typed)
	share := &share{shards: o.Shards, hub: hub}
	if o.Shards > 1 {
		hub.Serves = share.serves
	}
	for i, kind := range kinds {
		name := controllerName(kind, kinds[:i])
		l := &loop{Kind: kind, client: client, hub: hub, share: share, problems: problems, journal: journal.Journal{Controller: name}, queued: make(chan struct{})}
		share.loops = append(share.loops, l)
		l.journal.Events = events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: name})
		if kind.FewEvents {
			l.journal.MayRecord = journal.Permitted(client.Typed)
		}
		l.Period, l.minPeriod = cmp.Or(l.Period, o.Period), o.MinPeriod
		l.earlier, l.later = selectorsFor(kind, kinds[:i]), selectorsFor(kind, kinds[i+1:])
		l.watchNamespaces(ctx, namespaces)
		const never = 24 * time.Hour // the loop's own retry always comes first
		options := controller.Options{
			Reconciler: l, MaxConcurrentReconciles: cmp.Or(kind.Workers, o.Workers), UsePriorityQueue: new(true),
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](never, never),
		}
		if kind.Slots != nil {
			options.NewQueue = l.newSlotQueue
		}
		c, err := controller.New(name, mgr, options)
		if err == nil {
			err = c.Watch(source.Func(l.takeQueue))
		}
		if err != nil {
			return err
		}
	}
	return mgr.Add(manager.RunnableFunc(func(running context.Context) error {
		share.run(logr.NewContext(running, logr.FromContextOrDiscard(ctx)), o.Election)
		return nil
	}))
}

func selectorsFor(kind Kind, among []Kind) (selectors []labels.Selector) {
	for _, other := range among {
		if other.GroupKind() == kind.GroupKind() {
			selectors = append(selectors, other.Selector)
		}
	}
	return selectors
}

// controllerName is Operator SDK's, made longer where that one is taken.
func controllerName(kind Kind, earlier []Kind) string {
	name := kind.Controller
	if slices.ContainsFunc(earlier, func(k Kind) bool { return strings.EqualFold(k.Controller, name) }) {
		name += "." + kind.Version + "." + kind.Group
	}
	return strings.ToLower(name) + "-controller"
}
