package cli

import (
	"errors"
	"os"
	"os/exec"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/opwright/opwright/internal/kit/dev"
	"github.com/opwright/opwright/internal/kit/localrun"
	"github.com/opwright/opwright/internal/kit/programs"
	"github.com/opwright/opwright/internal/kit/project"
	"github.com/opwright/opwright/internal/kit/sandbox"
)

func devCommand(g *global) *cobra.Command {
	var o dev.Options
	cmd := &cobra.Command{
		Use: "dev", Short: "Run the operator and its samples, and reload when a file is saved", Args: cobra.NoArgs,
		Long: `Runs the project's operator under its own service account, on a throw-away control plane.
KUBECONFIG and the current context are never used: only --kubeconfig leads to a real cluster.`,
		Example: "  opwright dev\n  opwright dev --kubeconfig ~/.kube/kind.yaml",
		RunE: inProject(func(cmd *cobra.Command, p *project.Project) error {
			if cmd.Flags().Changed("kubeconfig") && o.Kubeconfig == "" {
				return errors.New("--kubeconfig is empty: name a file, or leave the flag out for the sandbox")
			}
			o.Verbose, o.Out = g.verbose, cmd.OutOrStdout()
			return dev.Run(cmd.Context(), p, o)
		}),
	}
	cmd.Flags().StringVar(&o.Kubeconfig, "kubeconfig", "", "use this file's cluster instead of the sandbox")
	bindPaths(cmd.Flags(), &o.Paths)
	return cmd
}

func bindManifests(flags *pflag.FlagSet, paths *[]string) {
	flags.StringSliceVar(paths, "manifests", nil,
		"files, folders or kustomizations with its CRDs, RBAC and Deployment (default: config/default, or the newest bundle)")
}

func bindPaths(flags *pflag.FlagSet, paths *localrun.Paths) {
	bindManifests(flags, &paths.Manifests)
	flags.StringSliceVar(&paths.Samples, "samples", nil,
		"those with the resources to try, and what they refer to (default: config/samples, or the bundle's examples)")
}

func sandboxCommand() *cobra.Command {
	return &cobra.Command{
		Use: "sandbox -- COMMAND...", Short: "Run a command with a throw-away control plane", Args: cobra.MinimumNArgs(1),
		Long:    "Sets KUBECONFIG, and USE_EXISTING_CLUSTER so that envtest needs no download.",
		Example: "  opwright sandbox -- go test ./...",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			program, err := programs.Find("opwright-sandbox")
			if err != nil {
				return err
			}
			plane, err := sandbox.Start(cmd.Context(), program)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, plane.Stop()) }()
			run := exec.CommandContext(cmd.Context(), args[0], args[1:]...)
			run.Env = append(os.Environ(), "KUBECONFIG="+plane.Kubeconfig, "USE_EXISTING_CLUSTER=true")
			run.Stdin, run.Stdout, run.Stderr = os.Stdin, os.Stdout, os.Stderr
			err = run.Run()
			if failed, ok := errors.AsType[*exec.ExitError](err); ok {
				return exitStatus{failed}
			}
			return err
		},
	}
}
