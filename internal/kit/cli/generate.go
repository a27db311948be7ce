package cli

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/Masterminds/semver/v3"
	"github.com/spf13/cobra"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kit/generate"
	"github.com/opwright/opwright/internal/kit/project"
)

func generateCommand() *cobra.Command {
	step := func(use, short string, run func(*project.Project) error) *cobra.Command {
		return &cobra.Command{
			Use: use, Short: short, Args: cobra.NoArgs, Example: "  opwright generate " + use,
			RunE: inProject(func(_ *cobra.Command, p *project.Project) error { return run(p) }),
		}
	}
	return group("generate", "Write what follows from the project's sources",
		step("manifests", "Write the CRDs and the operator's rules, from the chart, the role or the Go markers", generate.Manifests),
		step("code", "Write a Go project's deep-copy methods, and refresh its trigger package", generate.Code),
		installerCommand(), group("kustomize", "Write what a bundle's kustomization needs", baseCommand()), generateBundleCommand(), packageCommand())
}

type installerFlags struct {
	image, format, output, version string
	onlyCRDs, force                bool
}

func installerCommand() *cobra.Command {
	var f installerFlags
	cmd := &cobra.Command{
		Use: "installer", Short: "Write the operator as one YAML file or as a Helm chart", Args: cobra.NoArgs,
		Example: `  opwright generate installer --image example.com/my-operator:1.0.0 | kubectl apply -f -
  opwright generate installer --image example.com/my-operator:1.0.0 --format helm --version 1.0.0 --output dist/chart`,
		RunE: inProject(func(cmd *cobra.Command, p *project.Project) error {
			installer, err := generate.NewInstaller(f.image)
			switch {
			case err != nil:
				return err
			case f.format == "helm":
				return f.writeChart(installer, p.Name)
			case f.format != "yaml":
				return fmt.Errorf("--format is %q: use yaml or helm", f.format)
			}
			text, err := installer.YAML(f.onlyCRDs)
			if err != nil {
				return err
			} else if f.output != "" {
				return fsutil.Write(filepath.Dir(f.output), map[string][]byte{filepath.Base(f.output): text})
			}
			_, err = cmd.OutOrStdout().Write(text)
			return err
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.image, "image", "", "the operator's image (default: the one in config/)")
	flags.StringVar(&f.format, "format", "yaml", "yaml or helm")
	flags.StringVar(&f.output, "output", "", "the file, or the chart's folder (default: standard output)")
	flags.StringVar(&f.version, "version", "0.0.1", "the chart's version")
	flags.BoolVar(&f.onlyCRDs, "only-crds", false, "leave out all but the CRDs")
	flags.BoolVar(&f.force, "force", false, "replace the files of a chart that was edited")
	return cmd
}

func (f installerFlags) writeChart(installer *generate.Installer, name string) error {
	if _, err := semver.NewVersion(f.version); err != nil {
		return fmt.Errorf("--version %q is not a version like 1.2.3", f.version)
	}
	if f.output == "" || f.onlyCRDs {
		return errors.New("--format helm needs a folder as --output, and takes no --only-crds")
	}
	tree, err := installer.Chart(name, f.version)
	if err != nil {
		return err
	}
	return generate.WriteChart(f.output, tree, f.force)
}
