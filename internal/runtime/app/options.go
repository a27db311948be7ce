package app

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
)

const (
	// Each shard costs a write every two seconds.
	maxShards        = 256
	podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
)

type options struct {
	watchesFile                                   string
	period, minPeriod                             time.Duration
	workers                                       int
	metricsAddress                                string
	metricsSecure                                 bool
	metricsRBAC                                   bool
	http2                                         bool
	probeAddress                                  string
	elect                                         bool
	shards                                        int
	leaseName                                     string
	leaseNamespace                                string
	leaseDuration, renewDeadline, shutdownTimeout time.Duration
	log                                           zap.Options
}

// Operator SDK's older names for two flags.
var deprecated = map[string]string{"metrics-addr": "metrics-bind-address", "enable-leader-election": "leader-elect"}

func (o *options) bind(flags *pflag.FlagSet, r Runtime) {
	flags.StringVar(&o.watchesFile, "watches-file", "./watches.yaml", "file that lists the kinds to watch")
	flags.DurationVar(&o.period, "reconcile-period", r.Period, "time between periodic passes over a resource, 0 for none")
	flags.DurationVar(&o.minPeriod, "min-reconcile-period", time.Second, "shortest period that a resource's annotation may ask for")
	flags.IntVar(&o.workers, "max-concurrent-reconciles", runtime.NumCPU(), "passes that may run at once for each kind")
	flags.StringVar(&o.metricsAddress, "metrics-bind-address", r.MetricsAddress, "address of the metrics server, 0 for none")
	flags.BoolVar(&o.metricsSecure, "metrics-secure", false, "serve metrics over HTTPS")
	flags.BoolVar(&o.metricsRBAC, "metrics-require-rbac", false, "review the token and the access of each scrape (needs --metrics-secure)")
	flags.BoolVar(&o.http2, "enable-http2", false, "let the metrics server speak HTTP/2")
	flags.StringVar(&o.probeAddress, "health-probe-bind-address", r.ProbeAddress, "address of /healthz and /readyz, 0 for none")
	flags.BoolVar(&o.elect, "leader-elect", false, "work only while this replica holds a Lease")
	flags.IntVar(&o.shards, "shards", 0, "divide the resources among the replicas in this many shards, each with its own Lease (default: no division)")
	flags.StringVar(&o.leaseName, "leader-election-id", "", "name of the Lease")
	flags.StringVar(&o.leaseNamespace, "leader-election-namespace", "", "namespace of the Lease (default: the pod's)")
	flags.DurationVar(&o.leaseDuration, "leader-elect-lease-duration", 15*time.Second, "how long other replicas wait for a silent leader")
	flags.DurationVar(&o.renewDeadline, "leader-elect-renew-deadline", 10*time.Second, "how long the leader tries to renew its Lease")
	flags.DurationVar(&o.shutdownTimeout, "graceful-shutdown-timeout", 30*time.Second, "how long passes get to end at shutdown")
	for old, current := range deprecated {
		alias := *flags.Lookup(current)
		alias.Name, alias.Deprecated, alias.Hidden = old, "use --"+current, true
		flags.AddFlag(&alias)
	}
	logFlags := flag.NewFlagSet("", flag.ContinueOnError)
	o.log.BindFlags(logFlags)
	flags.AddGoFlagSet(logFlags)
}

func (o *options) complete(flags *pflag.FlagSet) error {
	for old, current := range deprecated {
		if flags.Changed(old) && flags.Changed(current) {
			return fmt.Errorf("--%s and --%s are the same flag: give only --%s", old, current, current)
		}
	}
	o.leaseName = cmp.Or(o.leaseName, os.Getenv("OPERATOR_NAME"))
	switch {
	case o.metricsRBAC && !o.metricsSecure:
		return errors.New("--metrics-require-rbac would send tokens in clear: add --metrics-secure")
	case o.period < 0:
		return errors.New("--reconcile-period is negative: use 0 to turn periodic passes off")
	case o.minPeriod < 0:
		return errors.New("--min-reconcile-period is negative: use 0 to let resources ask for any period")
	case o.shards < 0 || o.shards > maxShards:
		return fmt.Errorf("--shards is %d: use 1 to %d, or 0 for no division", o.shards, maxShards)
	}
	if o.elect = o.elect || o.shards > 0; o.elect {
		return o.completeElection()
	}
	return nil
}

func (o *options) completeElection() error {
	o.leaseNamespace = cmp.Or(o.leaseNamespace, podNamespace())
	switch {
	case o.leaseName == "":
		return errors.New("--leader-elect and --shards need a name for their Leases: add --leader-election-id")
	case len(validation.IsDNS1123Subdomain(o.leaseName)) > 0:
		return fmt.Errorf("--leader-election-id is %q, which cannot name a Lease: use lower-case letters, digits, dashes and dots", o.leaseName)
	case o.leaseNamespace == "":
		return errors.New("outside a pod, --leader-elect and --shards need a namespace for their Leases: add --leader-election-namespace")
	// A Lease holds whole seconds.
	case o.renewDeadline < time.Second || o.leaseDuration.Truncate(time.Second) <= o.renewDeadline:
		return fmt.Errorf("--leader-elect-renew-deadline is %s: use at least 1s, and less than the whole seconds of --leader-elect-lease-duration (%s)",
			o.renewDeadline, o.leaseDuration)
	}
	return nil
}

// podNamespace is empty outside a pod.
func podNamespace() string {
	own, _ := os.ReadFile(podNamespaceFile)
	return strings.TrimSpace(string(own))
}

// watchedNamespaces reads WATCH_NAMESPACE. All namespaces are a single "".
func watchedNamespaces() []string {
	namespaces := strings.Fields(strings.ReplaceAll(os.Getenv("WATCH_NAMESPACE"), ",", " "))
	if len(namespaces) == 0 {
		return []string{""}
	}
	return slices.Compact(slices.Sorted(slices.Values(namespaces)))
}
