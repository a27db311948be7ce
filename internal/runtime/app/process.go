package app

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/controller"
	"github.com/opwright/opwright/internal/runtime/election"
	"github.com/opwright/opwright/internal/runtime/health"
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
	client, err := cluster.NewClient(mgr.GetConfig(), mgr.GetHTTPClient(), r.Name)
	if err != nil {
		return err
	}
	ctx, problems := logr.NewContext(signals.SetupSignalHandler(), log), &health.Problems{}
	if err := addProbes(mgr, o.probeAddress, problems); err != nil {
		return err
	}
	kinds, stop, err := start(ctx, Connection{client, mgr.GetConfig(), watchedNamespaces(), cmp.Or(podNamespace(), o.leaseNamespace)})
	if stop != nil {
		defer stop()
	}
	if err != nil {
		return err
	}
	err = controller.AddLoops(ctx, mgr, kinds, controller.Options{
		Client: client, Problems: problems, Namespaces: watchedNamespaces(),
		Period: o.period, MinPeriod: o.minPeriod, Workers: o.workers, Shards: o.shards, Election: o.election(client, problems),
	})
	if err != nil {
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
	kubeconfig.WarningHandler = warningLogger{}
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
