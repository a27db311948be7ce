// Package app makes a program of the loop: its flags, its process, its metrics and its election.
package app

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/controller"
	"github.com/opwright/opwright/internal/version"
)

// Runtime is what makes a program of the loop.
type Runtime struct {
	// Name is the program's, and its field manager's whatever the file is called.
	Name    string
	Summary string
	// The defaults of the shared flags.
	Period                       time.Duration
	MetricsAddress, ProbeAddress string
	Flags                        func(*pflag.FlagSet)
	// Child, if set, is a hidden command that the runtime starts as a process of its own.
	Child *cobra.Command
	// ReadsOwnWrites says that a preview must show a pass what it would have written.
	ReadsOwnWrites bool
	// Load reads watches.yaml, before the cluster is contacted.
	Load func(path string) (start Start, warnings []string, err error)
}

// Start makes the kinds, and whatever they share. Stop, if set, follows their last pass.
type Start func(context.Context, Connection) (kinds []controller.Kind, stop func(), err error)

// Connection is the cluster as the operator is set up to see it.
type Connection struct {
	Client *cluster.Client
	Config *rest.Config
	// Namespaces is a single "" for all.
	Namespaces []string
	// Home is the operator's own namespace. It is empty where there is none, as on a developer's machine.
	Home string
}

// Main runs the program and exits.
func (r Runtime) Main() {
	root := &cobra.Command{Use: r.Name, Short: r.Summary, SilenceUsage: true, CompletionOptions: cobra.CompletionOptions{HiddenDefaultCmd: true}}
	root.AddCommand(r.runCommand(), r.previewCommand(), version.Command(r.Name))
	if r.Child != nil {
		r.Child.PreRun = func(*cobra.Command, []string) { pace(100) }
		root.AddCommand(r.Child)
	}
	if root.Execute() != nil {
		os.Exit(1)
	}
}

func (r Runtime) runCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the operator",
		Long: `Runs the operator for the kinds in watches.yaml.

The cluster comes from KUBECONFIG, else the pod's service account, else ~/.kube/config.
WATCH_NAMESPACE limits it to a comma-separated list of namespaces.`,
		Example: fmt.Sprintf(`  # In a project's folder, for one namespace
  WATCH_NAMESPACE=dev %[1]s run --zap-encoder console

  # In a Deployment with several replicas
  %[1]s run --leader-elect --leader-election-id my-operator`, r.Name),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.complete(cmd.Flags()); err != nil {
				return err
			}
			return r.run(&o)
		},
	}
	o.bind(cmd.Flags(), r)
	r.Flags(cmd.Flags())
	return cmd
}
