package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/opwright/opwright/internal/kit/connect"
	"github.com/opwright/opwright/internal/kube/objects"
	"github.com/opwright/opwright/internal/oci"
	"github.com/opwright/opwright/internal/olm/bundle"
	"github.com/opwright/opwright/internal/olm/install"
)

// onCluster gives a command kubectl's flags, a deadline and a connection.
func onCluster(cmd *cobra.Command, run func(ctx context.Context, c *connect.Cluster, args []string) error) *cobra.Command {
	var where connect.Flags
	where.Bind(cmd.Flags())
	timeout := cmd.Flags().Duration("timeout", 2*time.Minute, "how long to wait in all")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := where.Connect(os.Stderr)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		return run(ctx, c, args)
	}
	return cmd
}

func runCommand() *cobra.Command {
	var mode, version string
	withMode := func(cmd *cobra.Command) *cobra.Command {
		cmd.Flags().StringVar(&mode, "install-mode", "", "AllNamespaces, OwnNamespace, SingleNamespace=a or MultiNamespace=a,b (default: the first that is supported)")
		return cmd
	}
	first := func(ctx context.Context, r *install.Run, b *bundle.Bundle) error { return r.Install(ctx, b, mode) }
	packages := withMode(running(&cobra.Command{
		Use: "packagemanifests [FOLDER]", Aliases: []string{"pm"}, Short: "Install a version of package manifests with OLM", Args: cobra.MaximumNArgs(1),
		Example: "  opwright run packagemanifests --version 1.0.0",
	}, func(_ context.Context, folder string, _ oci.Registry) (*bundle.Bundle, error) {
		versions, err := bundle.ReadPackage(folder)
		if i := slices.IndexFunc(versions, func(v bundle.Version) bool { return v.CSV.Spec.Version.String() == version }); i >= 0 {
			return versions[i].Bundle, nil
		}
		return nil, cmp.Or(err, fmt.Errorf("%s has no version %q: give one that it has as --version", folder, version))
	}, first))
	packages.Flags().StringVar(&version, "version", "", "the version to install")
	return group("run", "Try the operator under OLM", packages,
		withMode(running(&cobra.Command{
			Use: "bundle IMAGE|FOLDER", Short: "Install a bundle with OLM", Args: cobra.ExactArgs(1),
			Example: "  opwright run bundle example.com/my-operator-bundle:v1.0.0 -n operators",
		}, bundle.Open, first)),
		running(&cobra.Command{
			Use: "bundle-upgrade IMAGE|FOLDER", Short: "Upgrade an installed operator to a bundle", Args: cobra.ExactArgs(1),
			Example: "  opwright run bundle-upgrade example.com/my-operator-bundle:v1.1.0 -n operators",
		}, bundle.Open, func(ctx context.Context, r *install.Run, b *bundle.Bundle) error { return r.Upgrade(ctx, b) }))
}

func running(cmd *cobra.Command, open func(context.Context, string, oci.Registry) (*bundle.Bundle, error), act func(context.Context, *install.Run, *bundle.Bundle) error) *cobra.Command {
	var serving install.Serving
	var registry oci.Registry
	flags := cmd.Flags()
	flags.StringVar(&serving.IndexImage, "index-image", install.OpmImage, "an image with opm; a catalog in it is offered too, for dependencies")
	flags.StringVar(&serving.ShellImage, "decompression-image", connect.ShellImage, "an image with sh and gzip, to unpack the catalog")
	flags.StringVar(&serving.Account, "service-account", "", "the account of the catalog's pod")
	flags.StringVar(&serving.PullSecret, "pull-secret-name", "", "the Secret with which the cluster pulls the images")
	caSecret := flags.String("ca-secret-name", "", "a Secret whose cert.pem is the CA of the bundle's registry")
	policy := choose(cmd, "image-pull-policy", "", "when the catalog's image is pulled", "Always", "IfNotPresent", "Never")
	security := choose(cmd, "security-context-config", "", "the catalog's security context", "legacy", "restricted")
	bindRegistry(flags, &registry)
	skipTLS := flags.Bool("skip-tls", false, "")
	_ = flags.MarkDeprecated("skip-tls", "use --use-http or --skip-tls-verify")
	ignored(cmd, "mode", "")
	return onCluster(cmd, func(ctx context.Context, c *connect.Cluster, args []string) error {
		serving.PullPolicy, serving.Restricted = corev1.PullPolicy(*policy), *security == "restricted"
		registry.HTTP, registry.SkipVerify = registry.HTTP || *skipTLS, registry.SkipVerify || *skipTLS
		if *caSecret != "" {
			secret, err := c.Core.Secrets(c.Namespace).Get(ctx, *caSecret, metav1.GetOptions{})
			if err != nil {
				return fmt.Errorf("--ca-secret-name: %w", err)
			}
			registry.CA = append([]byte{}, secret.Data["cert.pem"]...)
		}
		b, err := open(ctx, firstOr(args, "packagemanifests"), registry)
		if err != nil {
			return err
		}
		return act(ctx, &install.Run{Cluster: c, Serving: serving, Package: b.Package()}, b)
	})
}

func cleanupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "cleanup PACKAGE", Short: "Remove what `run` made for a package", Args: cobra.ExactArgs(1),
		Long:    "A CRD that still has objects stays, unless --delete-crds or --delete-all is given.",
		Example: "  opwright cleanup my-operator -n operators",
	}
	flags := cmd.Flags()
	all := flags.Bool("delete-all", true, "the default of the next two flags")
	crds, groups := flags.Bool("delete-crds", false, "delete the operator's CRDs, with their objects"), flags.Bool("delete-operator-groups", false, "delete the OperatorGroup if nothing needs it")
	wanted := func(name string, value bool) bool { return value || *all && !flags.Changed(name) }
	return onCluster(cmd, func(ctx context.Context, c *connect.Cluster, args []string) error {
		return (&install.Run{Cluster: c, Package: args[0]}).Cleanup(ctx, install.Removal{
			CRDs: wanted("delete-crds", *crds), Group: wanted("delete-operator-groups", *groups), Objects: *crds || flags.Changed("delete-all"),
		})
	})
}

func olmCommand() *cobra.Command {
	return group("olm", "Manage OLM v0 in a cluster",
		olmStep("install", "Install OLM", install.OLM.Install),
		olmStep("status", "Show the state of OLM's objects", func(o install.OLM, ctx context.Context, release []objects.Object) error {
			return o.Status(ctx, release, os.Stdout)
		}),
		olmStep("uninstall", "Remove OLM", install.OLM.Uninstall))
}

func olmStep(use, short string, act func(install.OLM, context.Context, []objects.Object) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, Example: fmt.Sprintf("  opwright olm %s\n  opwright olm %[1]s --file crds.yaml --file olm.yaml", use)}
	version := cmd.Flags().String("version", "", "OLM's version (default: the installed one, or else "+install.BuiltIn+", which needs no download)")
	paths := cmd.Flags().StringSliceP("file", "f", nil, "take OLM's objects from these files, or folders")
	namespace := new("olm")
	if use != "install" {
		namespace = cmd.Flags().String("olm-namespace", *namespace, "OLM's namespace")
	}
	onCluster(cmd, func(ctx context.Context, c *connect.Cluster, _ []string) error {
		c.Namespace = *namespace
		o := install.OLM{Cluster: c}
		installed, err := o.Version(ctx)
		switch {
		case err != nil:
			return err
		case installed == "" && use != "install" && *version == "" && len(*paths) == 0:
			return errors.New("the namespace " + c.Namespace + " has no OLM: to look at the remains of one, give its --version")
		case installed != "" && use == "install":
			return fmt.Errorf("OLM %s is installed already: `opwright olm status` shows how it is", installed)
		}
		release, err := install.Release(ctx, cmp.Or(*version, installed, install.BuiltIn), *paths)
		if err != nil {
			return err
		}
		return act(o, ctx, release)
	})
	_ = cmd.Flags().MarkHidden("namespace")
	return cmd
}
