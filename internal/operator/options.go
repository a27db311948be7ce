package operator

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
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
)

type options struct {
	watchesFile                                   string
	period                                        time.Duration
	workers                                       int
	metricsAddress                                string
	metricsSecure                                 bool
	metricsRBAC                                   bool
	http2                                         bool
	probeAddress                                  string
	elect                                         bool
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
	flags.IntVar(&o.workers, "max-concurrent-reconciles", runtime.NumCPU(), "passes that may run at once for each kind")
	flags.StringVar(&o.metricsAddress, "metrics-bind-address", r.MetricsAddress, "address of the metrics server, 0 for none")
	flags.BoolVar(&o.metricsSecure, "metrics-secure", false, "serve metrics over HTTPS")
	flags.BoolVar(&o.metricsRBAC, "metrics-require-rbac", false, "review the token and the access of each scrape (needs --metrics-secure)")
	flags.BoolVar(&o.http2, "enable-http2", false, "let the metrics server speak HTTP/2")
	flags.StringVar(&o.probeAddress, "health-probe-bind-address", r.ProbeAddress, "address of /healthz and /readyz, 0 for none")
	flags.BoolVar(&o.elect, "leader-elect", false, "work only while this replica holds a Lease")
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
	case o.elect && o.leaseName == "":
		return errors.New("--leader-elect needs a name for the Lease: add --leader-election-id")
	case o.period < 0:
		return errors.New("--reconcile-period is negative: use 0 to turn periodic passes off")
	}
	return nil
}

// watchedNamespaces reads WATCH_NAMESPACE. All namespaces are a single "".
func watchedNamespaces() []string {
	namespaces := strings.Fields(strings.ReplaceAll(os.Getenv("WATCH_NAMESPACE"), ",", " "))
	if len(namespaces) == 0 {
		return []string{""}
	}
	return slices.Compact(slices.Sorted(slices.Values(namespaces)))
}
