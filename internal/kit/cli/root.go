// Package cli is the opwright program: flags and help, over the packages that do the work.
package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/opwright/opwright/internal/chart/renderer"
	"github.com/opwright/opwright/internal/kit/project"
	"github.com/opwright/opwright/internal/version"
)

// global has the flags that every command takes.
type global struct {
	plugins []string
	verbose bool
}

// Main runs the program and exits.
func Main() {
	// Most commands live for a moment and parse much YAML, so memory is cheaper than collecting it.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := command().ExecuteContext(ctx)
	if stop(); err == nil {
		return
	}
	if passed, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(max(passed.ExitCode(), 1))
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "Error:", err)
	}
	os.Exit(1)
}

// errReported ends a command whose output has said what failed.
var errReported = errors.New("failed")

func warn(format string, args ...any) { fmt.Fprintf(os.Stderr, "Warning: "+format+"\n", args...) }

// exitStatus is that of a user's command, which has spoken for itself.
type exitStatus struct{ *exec.ExitError }

func command() *cobra.Command {
	g := &global{}
	root := &cobra.Command{
		Use: "opwright", Short: "Scaffold, run and package Kubernetes operators", SilenceUsage: true, SilenceErrors: true,
		Example: `  mkdir my-operator && cd my-operator
  opwright init --plugins helm --helm-chart ../my-chart
  opwright dev`,
		PersistentPreRun: func(*cobra.Command, []string) {
			level := slog.LevelError
			if g.verbose {
				level = slog.LevelDebug
			}
			slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
			klog.SetLogger(logr.Discard())
		},
	}
	root.PersistentFlags().StringSliceVar(&g.plugins, "plugins", nil, "go, helm or ansible; also deploy-image with create api, and grafana with edit")
	root.PersistentFlags().BoolVar(&g.verbose, "verbose", false, "print more")
	root.AddCommand(renderer.Command())
	root.AddCommand(scaffoldCommands(g)...)
	root.AddCommand(devCommand(g), sandboxCommand(), generateCommand(), imageCommand(), version.Command("opwright"))
	root.AddCommand(checkCommand(), whyCommand(), planCommand())
	root.AddCommand(bundleCommand(), convertCommand(), scorecardCommand(), catalogCommand(), runCommand(), cleanupCommand(), olmCommand())
	return root
}

// group refuses a subcommand that it does not have, where cobra would print help and succeed.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

// inProject is the RunE of a command that works on the project in the working directory.
func inProject(run func(*cobra.Command, *project.Project) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		p, err := project.Open()
		if err == nil {
			err = p.Runnable()
		}
		if err != nil {
			return err
		}
		return run(cmd, p)
	}
}
