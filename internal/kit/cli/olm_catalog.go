package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/spf13/cobra"

	"github.com/opwright/opwright/internal/oci"
	"github.com/opwright/opwright/internal/olm/bundle"
	"github.com/opwright/opwright/internal/olm/catalog"
)

func catalogCommand() *cobra.Command {
	return group("catalog", "Keep a file-based catalog of bundles", catalogAddCommand(), catalogBuildCommand(), graphCommand(), catalogManifestsCommand(),
		onCatalog(&cobra.Command{Use: "validate", Short: "Check a catalog by OLM's rules", Example: "  opwright catalog validate"}, func(_ *cobra.Command, c *catalog.Catalog) error {
			err := c.Validate()
			if err == nil {
				fmt.Printf("The catalog is valid. Packages: %d, channels: %d, bundles: %d\n", len(c.Packages), len(c.Channels), len(c.Bundles))
			}
			return err
		}))
}

// onCatalog makes a command take a catalog's folder as its argument.
func onCatalog(cmd *cobra.Command, run func(*cobra.Command, *catalog.Catalog) error) *cobra.Command {
	cmd.Use, cmd.Args = cmd.Use+" [FOLDER]", cobra.MaximumNArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := catalog.Load(firstOr(args, catalog.Folder))
		if err != nil {
			return err
		}
		return run(cmd, c)
	}
	return cmd
}

func catalogAddCommand() *cobra.Command {
	var registry oci.Registry
	var folder, name string
	var overwrite bool
	cmd := &cobra.Command{
		Use: "add BUNDLE...", Short: "Add bundles to a catalog", Args: cobra.MinimumNArgs(1),
		Long: "A bundle whose CSV has no `replaces` upgrades from the next lower version in its channel.",
		Example: `  opwright catalog add example.com/my-operator-bundle:v1.0.0
  opwright catalog add ./bundle --image example.com/my-operator-bundle:v1.1.0`,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := catalog.Load(folder)
			if args = splitCommas(args); err != nil {
				return err
			} else if name != "" && len(args) > 1 {
				return errors.New("--image names one bundle: add one at a time")
			}
			for _, source := range args {
				b, err := bundle.Open(cmd.Context(), source, registry)
				if err != nil {
					return err
				} else if b.Image = cmp.Or(name, b.Image); b.Image == "" {
					return fmt.Errorf("a catalog lists images: give the one that %s is pushed as with --image", source)
				} else if err := c.Add(b, overwrite); err != nil {
					return err
				}
				fmt.Fprintf(os.Stderr, "Adding %s to the channels %s\n", b.CSV.Name, strings.Join(b.Channels(), ", "))
			}
			if err := c.Validate(); err != nil {
				return fmt.Errorf("nothing was written, because the catalog would not be valid: %w", err)
			}
			return c.Save()
		},
	}
	cmd.Flags().StringVar(&folder, "catalog", catalog.Folder, "the catalog's folder")
	cmd.Flags().StringVar(&name, "image", "", "the image to list, for a bundle that is read from a folder")
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "replace a bundle of the same version")
	bindRegistry(cmd.Flags(), &registry)
	return cmd
}

func catalogBuildCommand() *cobra.Command {
	var to destination
	var base string
	var platforms []string
	cmd := onCatalog(&cobra.Command{
		Use: "build", Short: "Build a catalog's image, with no daemon and no opm",
		Example: "  opwright catalog build --tag example.com/my-catalog:v1 --push",
	}, func(cmd *cobra.Command, c *catalog.Catalog) error {
		return to.publish(cmd.Context(), func() ([]v1.Image, error) {
			data, err := c.Image(base)
			if err != nil {
				return nil, err
			}
			return data.Build(cmd.Context(), platforms)
		})
	})
	to.bind(cmd.Flags())
	cmd.Flags().StringVar(&base, "base", "", "an image with opm, for a CatalogSource that runs the image instead of extracting it")
	cmd.Flags().StringSliceVar(&platforms, "platform", []string{"linux/amd64"}, "linux/amd64, linux/arm64 or both")
	return cmd
}

func graphCommand() *cobra.Command {
	var format, name *string
	cmd := onCatalog(&cobra.Command{Use: "graph", Short: "Show which bundle upgrades from which", Example: "  opwright catalog graph -o mermaid"},
		func(_ *cobra.Command, c *catalog.Catalog) error {
			return c.Graph(os.Stdout, *name, *format == "mermaid")
		})
	format, name = choose(cmd, "output", "o", "the format", "text", "mermaid"), cmd.Flags().String("package", "", "show only this package")
	return cmd
}

func catalogManifestsCommand() *cobra.Command {
	var name, namespace string
	cmd := &cobra.Command{
		Use: "manifests [BUNDLE]", Short: "Print what makes OLM install a bundle from a catalog's image", Args: cobra.MaximumNArgs(1),
		Long:    "For OLM v1: a ClusterCatalog, a ClusterExtension and its account. For OLM v0: a CatalogSource.",
		Example: "  opwright catalog manifests --image example.com/my-catalog:v1 | kubectl apply -f -",
	}
	version := choose(cmd, "olm", "", "the generation of OLM", "v1", "v0")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		b, err := bundle.Open(cmd.Context(), firstOr(args, bundle.Folder), oci.Registry{})
		if err != nil {
			return err
		}
		text, err := catalog.Source(b.Package(), cmp.Or(namespace, "olm"), name)
		if *version == "v1" {
			text, err = catalog.Extension(b, cmp.Or(namespace, b.CSV.Annotations[bundle.SuggestedNamespace], b.Package()+"-system"), name)
		}
		if err == nil {
			_, err = os.Stdout.Write(text)
		}
		return err
	}
	cmd.Flags().StringVar(&name, "image", "", "the catalog's image")
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "", "the operator's namespace for v1 (default: PACKAGE-system), the CatalogSource's for v0 (default: olm)")
	_ = cmd.MarkFlagRequired("image")
	return cmd
}
