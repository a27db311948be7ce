package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kit/connect"
	"github.com/opwright/opwright/internal/kit/project"
	"github.com/opwright/opwright/internal/oci"
	"github.com/opwright/opwright/internal/olm/bundle"
	"github.com/opwright/opwright/internal/olm/scorecard"
	"github.com/opwright/opwright/internal/olm/sequence"
	"github.com/opwright/opwright/internal/olm/validate"
)

func bundleCommand() *cobra.Command {
	return group("bundle", "Package the operator for OLM", bundleBuildCommand(), validateCommand(), bundleImageCommand())
}

func bindRegistry(flags *pflag.FlagSet, r *oci.Registry) {
	flags.BoolVar(&r.HTTP, "use-http", false, "pull bundles over plain HTTP")
	flags.BoolVar(&r.SkipVerify, "skip-tls-verify", false, "pull bundles without checking the registry's certificate")
}

func bundleBuildCommand() *cobra.Command {
	var a assembling
	var o sequence.Options
	cmd := &cobra.Command{
		Use: "build", Short: "Refresh the base, run kustomize, and write and validate the bundle", Args: cobra.NoArgs,
		Long:    "The version, the channels and the image stay those of the existing bundle, unless flags give others.",
		Example: "  opwright bundle build --version 1.0.0 --image example.com/my-operator:1.0.0\n  opwright bundle build --check",
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := project.Load()
			if err = cmp.Or(err, a.complete(cmd.Context())); err != nil {
				return err
			}
			if o.Options = a.Options; !cmd.Flags().Changed("channels") {
				o.Metadata.Channels = nil
			}
			change, findings, err := sequence.Plan(p, o)
			if printFindings(findings); err != nil {
				return err
			} else if !findings.Passed() {
				return errors.New("the bundle would not be valid, so it was not written")
			} else if !o.Check {
				return apply(change, a.quiet)
			} else if err = sequence.Fresh(change); err == nil && !a.quiet {
				fmt.Println("The bundle is up to date")
			}
			return err
		},
	}
	flags := cmd.Flags()
	a.bind(flags)
	a.bindBundle(flags, &o.Metadata)
	flags.StringVar(&o.Image, "image", "", "the operator's image (default: the one in config/)")
	flags.StringVar(&o.Output, "output-dir", bundle.Folder, "the bundle's folder")
	flags.BoolVar(&o.Check, "check", false, "write nothing, and fail if a file is stale")
	return cmd
}

func printFindings(findings validate.Findings) {
	for _, finding := range findings {
		fmt.Println(finding.Message)
	}
}

type validation struct {
	validate.Options
	registry                     oci.Registry
	selector, external, previous string
}

func validateCommand() *cobra.Command {
	var v validation
	var list bool
	cmd := &cobra.Command{
		Use: "validate FOLDER|IMAGE", Short: "Check a bundle", Args: cobra.MaximumNArgs(1),
		Example: `  opwright bundle validate ./bundle --select-optional suite=operatorframework
  opwright bundle validate ./bundle --previous example.com/my-operator-bundle:v1.0.0`,
	}
	format := choose(cmd, "output", "o", "the format", "text", "json", "json-alpha1")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if list {
			return listOptional()
		}
		findings, err := v.run(cmd.Context(), firstOr(args, bundle.Folder))
		if err != nil {
			return err
		} else if *format != "text" {
			err = printJSON(os.Stdout, map[string]any{"passed": findings.Passed(), "outputs": findings})
		} else if printFindings(findings); findings.Passed() {
			fmt.Println("All validation tests have completed successfully")
		}
		if !findings.Passed() {
			return errReported
		}
		return err
	}
	flags := cmd.Flags()
	flags.StringVar(&v.selector, "select-optional", "", "also run the validators that match this label selector")
	flags.BoolVar(&list, "list-optional", false, "list the optional validators")
	flags.StringToStringVar(&v.Values, "optional-values", nil, "values for them, like k8s-version=1.30")
	flags.StringVar(&v.external, "alpha-select-external", "", "also run these programs, with colons between them")
	flags.StringVar(&v.previous, "previous", "", "report what would break the objects that were stored under this earlier bundle")
	bindRegistry(flags, &v.registry)
	ignored(cmd, "image-builder", "b")
	return cmd
}

func listOptional() error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "NAME\tLABELS\tDESCRIPTION")
	for _, o := range validate.Optionals {
		fmt.Fprintf(table, "%s\t%s\t%s\n", o.Name, o.Labels(), o.Summary)
	}
	return table.Flush()
}

func (v *validation) run(ctx context.Context, source string) (findings validate.Findings, err error) {
	if v.Optional, err = validate.Select(v.selector); err == nil && v.previous != "" {
		v.Previous, err = bundle.Open(ctx, v.previous, v.registry)
	}
	if err != nil {
		return nil, err
	}
	tree, _, err := bundle.Fetch(ctx, source, v.registry)
	if err != nil {
		return nil, err
	}
	findings = validate.Files(tree, v.Options)
	if info, _ := os.Stat(source); v.external != "" && (info == nil || !info.IsDir()) {
		if source, err = os.MkdirTemp("", "opwright-"); err != nil {
			return nil, err
		}
		defer os.RemoveAll(source)
		err = fsutil.Write(source, tree)
	}
	for _, program := range filepath.SplitList(v.external) {
		found, failure := validate.External(ctx, program, source)
		findings, err = append(findings, found...), errors.Join(err, failure)
	}
	return findings, err
}

func bundleImageCommand() *cobra.Command {
	var to destination
	cmd := &cobra.Command{
		Use: "image [FOLDER]", Short: "Build a bundle's image, with no daemon", Args: cobra.MaximumNArgs(1),
		Example: "  opwright bundle image --tag example.com/my-operator-bundle:v1.0.0 --push",
		RunE: func(cmd *cobra.Command, args []string) error {
			return publishBundle(cmd.Context(), firstOr(args, bundle.Folder), to)
		},
	}
	to.bind(cmd.Flags())
	return cmd
}

func publishBundle(ctx context.Context, source string, to destination) error {
	return to.publish(ctx, func() ([]v1.Image, error) {
		b, err := bundle.Open(ctx, source, oci.Registry{})
		if err != nil {
			return nil, err
		}
		// Nothing in it runs, and one platform keeps the digest the same on every machine.
		return b.AsImage().Build(ctx, []string{"linux/amd64"})
	})
}

func scorecardCommand() *cobra.Command {
	var o scorecard.Options
	var where connect.Flags
	var registry oci.Registry
	cmd := &cobra.Command{
		Use: "scorecard FOLDER|IMAGE", Short: "Run a bundle's tests", Args: cobra.MaximumNArgs(1),
		Long:    "The six built-in tests need no cluster. A test with an image of its own runs as a pod.",
		Example: "  opwright scorecard ./bundle --selector suite=olm -o xunit",
	}
	format, security := choose(cmd, "output", "o", "the format", "text", "json", "xunit"), choose(cmd, "pod-security", "", "the pods' security context", "legacy", "restricted")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		open := bundle.Open
		if o.List {
			open = bundle.OpenMetadata
		}
		b, err := open(cmd.Context(), firstOr(args, bundle.Folder), registry)
		if err != nil {
			return err
		}
		o.Pods.Restricted, o.Pods.Connect = *security == "restricted", sync.OnceValues(func() (*connect.Cluster, error) { return where.Connect(os.Stderr) })
		report, err := scorecard.Run(cmd.Context(), b, o)
		if err != nil {
			return err
		}
		if *format == "json" {
			err = printJSON(os.Stdout, report.TestList)
		} else {
			err = report.Write(os.Stdout, *format == "xunit")
		}
		if !report.Passed() {
			return errReported
		}
		return err
	}
	flags := cmd.Flags()
	where.Bind(flags)
	bindRegistry(flags, &registry)
	flags.StringVarP(&o.Selector, "selector", "l", "", "run only the tests that match this label selector")
	flags.StringVarP(&o.Config, "config", "c", "", "the configuration (default: the bundle's, or else the built-in tests)")
	flags.BoolVarP(&o.List, "list", "L", false, "show the tests, and run none")
	flags.DurationVarP(&o.Wait, "wait-time", "w", 30*time.Second, "how long all tests together may take")
	flags.StringVarP(&o.Pods.Account, "service-account", "s", "default", "the pods' account, unless the configuration names one")
	flags.BoolVarP(&o.Pods.Keep, "skip-cleanup", "x", false, "leave the pods in the cluster")
	flags.StringVarP(&o.Pods.Output, "test-output", "t", "test-output", "the folder for what the tests store")
	flags.StringVarP(&o.Pods.StorageImage, "storage-image", "b", connect.ShellImage, "an image with sleep and tar, to fetch what the tests store")
	flags.StringVarP(&o.Pods.UntarImage, "untar-image", "u", connect.ShellImage, "an image with sh, gzip and tar, to unpack the bundle")
	return cmd
}

// splitCommas takes arguments as Makefiles list images.
func splitCommas(args []string) []string {
	return strings.FieldsFunc(strings.Join(args, ","), func(r rune) bool { return r == ',' })
}
