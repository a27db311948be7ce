// Command opwright-sandbox runs a real Kubernetes control plane in one process.
package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/component-base/version"
)

type options struct {
	kubeconfig   string
	auditLog     string
	dataDir      string
	output       string
	port         int
	simulate     bool
	simulatePods bool
	verbose      bool
}

func main() {
	// Kubernetes' packages register global flags, which cobra would take for ours.
	pflag.CommandLine = pflag.NewFlagSet("", pflag.ExitOnError)
	if err := command().Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "opwright-sandbox",
		Short: "Run a throw-away Kubernetes control plane on loopback",
		Long: `Runs etcd, kube-apiserver and the garbage collector, namespace, service account
and role aggregation controllers in one process. No container runs.
Stopping it deletes its kubeconfig and, without --data-dir, its data.`,
		Example: `  opwright-sandbox --kubeconfig sandbox.kubeconfig --simulate-workloads &
  kubectl --kubeconfig sandbox.kubeconfig get namespaces`,
		Version:       "Kubernetes " + version.Get().GitVersion,
		Args:          cobra.NoArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.output != "text" && o.output != "json" {
				return fmt.Errorf("--output is %q: use text or json", o.output)
			}
			o.simulate = o.simulate || o.simulatePods
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			return run(ctx, o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "where to write the administrator's kubeconfig (default: a temporary file)")
	flags.StringVar(&o.auditLog, "audit-log", "", "write one JSON line for each request of a service account to this file")
	flags.StringVar(&o.dataDir, "data-dir", "", "keep the objects and credentials in this folder, for the next start (default: nothing is kept)")
	flags.StringVarP(&o.output, "output", "o", "text", "format of the ready message: text or json")
	flags.IntVar(&o.port, "port", 0, "loopback port of the API server (default: a free one)")
	flags.BoolVar(&o.simulate, "simulate-workloads", false, "mark workloads ready and Jobs done, although no container runs")
	flags.BoolVar(&o.simulatePods, "simulate-pods", false,
		"as --simulate-workloads, and also give workloads pods, in which each command succeeds with no output")
	flags.BoolVarP(&o.verbose, "verbose", "v", false, "print the control plane's logs")
	return cmd
}
