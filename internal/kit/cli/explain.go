package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/opwright/opwright/internal/kit/check"
	"github.com/opwright/opwright/internal/kit/connect"
	"github.com/opwright/opwright/internal/kit/plan"
	"github.com/opwright/opwright/internal/kit/why"
)

func say(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func checkCommand() *cobra.Command {
	o := check.Options{Say: say}
	cmd := &cobra.Command{
		Use: "check", Short: "Prove that an operator converges, rests, repairs, cleans up and confines its users", Args: cobra.NoArgs,
		Long: `Runs the operator and its samples on a throw-away control plane, under its own RBAC, and judges from the API server's side.
The exit status is 1 if a property fails.`,
		Example: `  opwright check
  opwright check -o junit > check.xml
  opwright check --command './my-operator --sync-period 2s' --manifests deploy/ --samples examples/`,
	}
	format := choose(cmd, "output", "o", "the format", "table", "json", "junit")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if o.Timeout <= 0 || o.Rest <= 0 || o.Period < 0 {
			return errors.New("--timeout, --rest and --period must be positive")
		}
		report, err := check.Run(cmd.Context(), o)
		switch {
		case err != nil:
			return err
		case *format == "json":
			err = printJSON(os.Stdout, report)
		case *format == "junit":
			err = report.WriteJUnit(os.Stdout)
		default:
			err = report.WriteTable(os.Stdout)
		}
		if !report.Passed {
			return errReported
		}
		return err
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Command, "command", "", "a shell command that runs the operator on KUBECONFIG's cluster (default: the project's own)")
	bindPaths(flags, &o.Paths)
	flags.StringVar(&o.Script, "steps", "", "a file with more steps and expected objects (default: "+check.ScriptFile+", if it exists)")
	flags.DurationVar(&o.Period, "period", 0, "the resync period that the operator is configured with (default: found in its settings)")
	flags.DurationVar(&o.Timeout, "timeout", time.Minute, "how long the samples get to become ready")
	flags.DurationVar(&o.Rest, "rest", 2*time.Second, "how long nothing may change after that")
	return cmd
}

func whyCommand() *cobra.Command {
	var where connect.Flags
	cmd := &cobra.Command{
		Use: "why KIND/NAME", Short: "Show a resource's recent passes, what it waits for and when it runs next", Args: cobra.RangeArgs(1, 2),
		Example: "  opwright why web/shop -n prod\n  opwright why web/shop --follow",
	}
	where.Bind(cmd.Flags())
	format, follow := choose(cmd, "output", "o", "the format", "text", "json"), cmd.Flags().BoolP("follow", "f", false, "go on, and show each new pass")
	show := func(story *why.Story) error {
		if *format == "json" {
			return printJSON(os.Stdout, story)
		}
		return story.Write(os.Stdout)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := where.Connect(os.Stderr)
		if err != nil {
			return err
		}
		ref, err := why.Resolve(c, strings.Join(args, "/"))
		if err != nil {
			return err
		} else if *follow {
			return why.Follow(cmd.Context(), c, ref, show)
		}
		story, err := why.Read(cmd.Context(), c, ref)
		if err != nil {
			return err
		}
		return show(story)
	}
	return cmd
}

func planCommand() *cobra.Command {
	var where connect.Flags
	var o plan.Options
	cmd := &cobra.Command{
		Use: "plan -f FILE", Short: "Show what a resource, or the project's chart or role as it is now, would change in the cluster", Args: cobra.NoArgs,
		Long:    "Runs the runtime's own code with your rights, and turns each write into a dry run. Secret values are hidden.",
		Example: "  opwright plan -f config/samples/demo_v1_web.yaml -n prod\n  kubectl get webs -A -o yaml | opwright plan -f -",
	}
	where.Bind(cmd.Flags())
	format := choose(cmd, "output", "o", "the format", "diff", "json")
	cmd.Flags().StringSliceVarP(&o.Files, "filename", "f", nil, "the resources, or - for standard input")
	cmd.Flags().StringVar(&o.Watches, "watches-file", "", "the operator's watches file (default: its Deployment's)")
	bindManifests(cmd.Flags(), &o.Manifests)
	_ = cmd.MarkFlagRequired("filename")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		o.Cluster = where.Choice
		plans, err := plan.Make(cmd.Context(), o)
		if err != nil {
			return err
		}
		if *format == "json" {
			err = printJSON(os.Stdout, plans)
		} else {
			err = plans.Write(os.Stdout)
		}
		if plans.Failed() {
			return errReported
		}
		return err
	}
	return cmd
}
