package operator

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/opwright/opwright/internal/cluster"
	"github.com/opwright/opwright/internal/dependents"
	"github.com/opwright/opwright/internal/election"
	"github.com/opwright/opwright/internal/health"
	"github.com/opwright/opwright/internal/journal"
	"github.com/opwright/opwright/internal/version"
)

func (r Runtime) run(o *options) error {
	limitMemory()
	log := setUpLogging(o.log)
	start, warnings, err := r.Load(o.watchesFile)
	for _, warning := range warnings {
		log.Info("Warning: " + warning)
	}
	if err != nil {
		return err
	}
	mgr, err := r.newManager(o)
	if err != nil {
		return err
	}
	client, err := cluster.NewClient(mgr.GetConfig(), mgr.GetHTTPClient(), mgr.GetRESTMapper(), r.Name)
	if err != nil {
		return err
	}
	ctx, problems := logr.NewContext(signals.SetupSignalHandler(), log), &health.Problems{}
	if err := addProbes(mgr, o.probeAddress, problems); err != nil {
		return err
	}
	kinds, stop, err := start(ctx, Connection{client, mgr.GetConfig(), watchedNamespaces()})
	if stop != nil {
		defer stop()
	}
	if err != nil {
		return err
	}
	if err := addLoops(ctx, mgr, o, client, problems, kinds); err != nil {
		return err
	}
	publishBuild(strings.ReplaceAll(r.Name, "-", "_"))
	log.Info("Starting", "version", version.Version, "namespaces", cmp.Or(strings.Join(watchedNamespaces(), ","), "all"))
	return mgr.Start(ctx)
}

func (r Runtime) newManager(o *options) (manager.Manager, error) {
	kubeconfig, err := config.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("no cluster to work on, set KUBECONFIG: %w", err)
	}
	kubeconfig.UserAgent = r.Name + "/" + version.Version
	kubeconfig.WarningHandler = rest.WarningLogger{}
	// As in Kubernetes' own controllers. Compressing a large reply takes longer than sending it within a cluster.
	kubeconfig.DisableCompression = true
	// The manager's own election is left off: it ends the process when its Lease is lost.
	return manager.New(kubeconfig, manager.Options{Metrics: o.metricsServer(), GracefulShutdownTimeout: &o.shutdownTimeout})
}

// addProbes serves the probes itself, because the manager's own withhold the reason.
func addProbes(mgr manager.Manager, address string, problems *health.Problems) error {
	if address == "" || address == "0" {
		return nil
	}
	mux := http.NewServeMux()
	for _, below := range []string{"", "/"} {
		mux.HandleFunc("/healthz"+below, health.Alive)
		mux.Handle("/readyz"+below, problems)
	}
	return mgr.Add(&manager.Server{Name: "health probe", Server: &http.Server{Addr: address, Handler: mux, ReadHeaderTimeout: 30 * time.Second}})
}

func addLoops(ctx context.Context, mgr manager.Manager, o *options, client *cluster.Client, problems *health.Problems, kinds []Kind) error {
	namespaces := watchedNamespaces()
	hub, events := dependents.NewHub(ctx, client, problems, namespaces[0] == ""), journal.Broadcast(ctx, client.Typed)
	share := &share{shards: o.shards, hub: hub}
	if o.shards > 1 {
		hub.Serves = share.serves
	}
	for i, kind := range kinds {
		name := controllerName(kind, kinds[:i])
		l := &loop{Kind: kind, client: client, hub: hub, share: share, problems: problems, journal: journal.Journal{Controller: name}, queued: make(chan struct{})}
		share.loops = append(share.loops, l)
		if !kind.FewEvents || kind.NoStatus {
			l.journal.Events = events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: name})
		}
		if kind.FewEvents {
			l.journal.MayRecord = journal.Permitted(client.Typed)
		}
		l.Period = cmp.Or(l.Period, o.period)
		for _, earlier := range kinds[:i] {
			if earlier.GroupKind() == kind.GroupKind() {
				l.shadowedBy = append(l.shadowedBy, earlier.Selector)
			}
		}
		l.watchNamespaces(ctx, namespaces)
		const never = 24 * time.Hour // the loop's own retry always comes first
		c, err := controller.New(name, mgr, controller.Options{
			Reconciler: l, MaxConcurrentReconciles: cmp.Or(kind.Workers, o.workers), UsePriorityQueue: new(true),
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](never, never),
		})
		if err == nil {
			err = c.Watch(source.Func(l.takeQueue))
		}
		if err != nil {
			return err
		}
	}
	return mgr.Add(manager.RunnableFunc(func(running context.Context) error {
		share.run(logr.NewContext(running, logr.FromContextOrDiscard(ctx)), o.election(client, problems))
		return nil
	}))
}

// election is nil where this replica is the only one.
func (o *options) election(client *cluster.Client, problems *health.Problems) *election.Election {
	if !o.elect {
		return nil
	}
	return &election.Election{
		Client: client, Problems: problems, Namespace: o.leaseNamespace, Name: o.leaseName, Shards: o.shards,
		Duration: o.leaseDuration, RenewDeadline: o.renewDeadline,
	}
}

// controllerName is Operator SDK's, made longer where that one is taken.
func controllerName(kind Kind, earlier []Kind) string {
	name := kind.Controller
	if slices.ContainsFunc(earlier, func(k Kind) bool { return strings.EqualFold(k.Controller, name) }) {
		name += "." + kind.Version + "." + kind.Group
	}
	return strings.ToLower(name) + "-controller"
}
