package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kit/project"
	"github.com/opwright/opwright/internal/kube/objects"
	"github.com/opwright/opwright/internal/oci"
	"github.com/opwright/opwright/internal/olm/base"
	"github.com/opwright/opwright/internal/olm/bundle"
	"github.com/opwright/opwright/trigger"
)

// apply writes a change, and says what it wrote.
func apply(change fsutil.Change, quiet bool) error {
	written := slices.DeleteFunc(change.Differing(), func(path string) bool { return change[path] == nil })
	err := change.Apply()
	if err == nil && !quiet {
		fmt.Println(cmp.Or(strings.TrimSuffix("Wrote "+trigger.List(written), "Wrote "), "All is up to date"))
	}
	return err
}

func baseCommand() *cobra.Command {
	o := base.Options{Warn: warn}
	var quiet, interactive bool
	cmd := &cobra.Command{
		Use: "manifests", Short: "Bring the descriptors in the CSV's base up to date", Args: cobra.NoArgs,
		Example: "  opwright generate kustomize manifests -q",
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := project.Load()
			if err != nil {
				return err
			}
			o.Package = cmp.Or(o.Package, p.Name)
			if err := (bundle.Options{Package: o.Package}).Check(); err != nil {
				return err
			}
			if !cmd.Flags().Changed("interactive") {
				interactive = !quiet && term.IsTerminal(int(os.Stdin.Fd())) && !fsutil.Exists(base.Path(o.Input, o.Package))
			}
			if interactive {
				o.Ask = asker(bufio.NewReader(os.Stdin))
			}
			change, err := base.Plan(p, o)
			if err != nil {
				return err
			}
			return apply(change, quiet)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Package, "package", "", "the package's name (default: the project's)")
	flags.StringVar(&o.Input, "input-dir", base.Folder, "the folder that has bases/")
	flags.StringVar(&o.Output, "output-dir", base.Folder, "the folder to write bases/ into")
	flags.StringVar(&o.APIs, "apis-dir", "", "the folder of the Go types (default: api, apis and the paths in PROJECT)")
	flags.BoolVar(&interactive, "interactive", false, "ask for the operator's description (default: for a new base, on a terminal)")
	flags.BoolVarP(&quiet, "quiet", "q", false, "print only warnings, and ask nothing")
	return cmd
}

func asker(answers *bufio.Reader) func(string) (string, error) {
	return func(question string) (string, error) {
		fmt.Fprintf(os.Stderr, "%s: ", question)
		answer, err := answers.ReadString('\n')
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return strings.TrimSpace(answer), err
	}
}

// assembling has the flags that all commands share which make a CSV.
type assembling struct {
	bundle.Options
	deployDir, crdsDir string
	quiet, stdout, pin bool
}

func (a *assembling) bind(flags *pflag.FlagSet) {
	flags.StringVarP(&a.Version, "version", "v", "", "the operator's version, like 1.2.3")
	flags.StringVar(&a.Package, "package", "", "the package's name (default: the project's)")
	flags.StringVar(&a.Bases, "kustomize-dir", base.Folder, "the folder that has the CSV's base under bases/")
	flags.BoolVarP(&a.quiet, "quiet", "q", false, "print only warnings")
}

func (a *assembling) bindInput(flags *pflag.FlagSet) {
	flags.StringVar(&a.deployDir, "deploy-dir", "", "read the manifests in this folder instead of standard input")
	flags.StringVar(&a.crdsDir, "crds-dir", "", "also read the CRDs in this folder")
	flags.BoolVar(&a.stdout, "stdout", false, "print the manifests, and write nothing")
}

func (a *assembling) bindBundle(flags *pflag.FlagSet, m *bundle.Metadata) {
	flags.StringSliceVar(&m.Channels, "channels", []string{"alpha"}, "the channels that the bundle belongs to")
	flags.StringVar(&m.DefaultChannel, "default-channel", "", "the package's default channel")
	flags.StringSliceVar(&a.ExtraAccounts, "extra-service-accounts", nil, "more accounts whose roles go into the CSV")
	flags.BoolVar(&a.pin, "use-image-digests", false, "look up each image's digest at its registry, and use that")
}

func (a *assembling) complete(ctx context.Context) error {
	a.Warn, a.Layout = warn, "unknown"
	if p, err := project.Load(); err == nil {
		a.Package, a.Layout = cmp.Or(a.Package, p.Name), strings.Join(p.PluginChain, ",")
	} else if !errors.Is(err, project.ErrMissing) {
		return err
	}
	if a.pin {
		a.Pin = func(name string) (string, error) { return oci.Registry{}.Pin(ctx, name) }
	}
	return a.Check()
}

func (a *assembling) assemble(folders ...string) (*bundle.Assembled, error) {
	var all []objects.Object
	var err error
	if folders = slices.DeleteFunc(append(folders, a.deployDir, a.crdsDir), func(folder string) bool { return folder == "" }); len(folders) > 0 {
		all, err = objects.ReadFolders(warn, folders...)
	} else if term.IsTerminal(int(os.Stdin.Fd())) {
		err = errors.New("there is no input: pipe the manifests in, name their folder, or use `opwright bundle build`")
	} else {
		all, err = objects.ReadFile("-")
	}
	if err != nil {
		return nil, err
	}
	return bundle.Assemble(all, a.Options)
}

func printAssembled(assembled *bundle.Assembled) error {
	text, err := assembled.Stream()
	if err == nil {
		_, err = os.Stdout.Write(text)
	}
	return err
}

func generateBundleCommand() *cobra.Command {
	var a assembling
	var m bundle.Metadata
	var input, output string
	var manifests, metadata, overwrite bool
	cmd := &cobra.Command{
		Use: "bundle", Short: "Write a bundle for OLM from the operator's manifests", Args: cobra.NoArgs,
		Example: "  kustomize build config/manifests | opwright generate bundle --version 1.0.0",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.complete(cmd.Context()); err != nil {
				return err
			}
			change := fsutil.Change{}
			if manifests || !metadata || a.stdout {
				assembled, err := a.assemble(input)
				if err == nil && a.stdout {
					return printAssembled(assembled)
				} else if err == nil {
					err = assembled.PlanBundle(change, output)
				}
				if err != nil {
					return err
				}
			}
			if m.Package, m.Layout, m.Keep = a.Package, a.Layout, !overwrite; metadata || !manifests {
				if err := m.Plan(change, output, bundle.Dockerfile); err != nil {
					return err
				}
			}
			return apply(change, a.quiet)
		},
	}
	flags := cmd.Flags()
	a.bind(flags)
	a.bindInput(flags)
	a.bindBundle(flags, &m)
	flags.StringVar(&input, "input-dir", "", "the same as --deploy-dir")
	flags.StringVar(&output, "output-dir", bundle.Folder, "the bundle's folder")
	flags.BoolVar(&manifests, "manifests", false, "write the manifests (default: they and the metadata)")
	flags.BoolVar(&metadata, "metadata", false, "write the metadata and bundle.Dockerfile")
	flags.BoolVar(&overwrite, "overwrite", true, "replace the metadata and bundle.Dockerfile if they exist")
	cmd.MarkFlagsMutuallyExclusive("stdout", "output-dir")
	return cmd
}

func packageCommand() *cobra.Command {
	var a assembling
	var o bundle.PackageOptions
	var update bool
	cmd := &cobra.Command{
		Use: "packagemanifests", Short: "Write a version in the format that came before bundles", Args: cobra.NoArgs,
		Example: "  kustomize build config/manifests | opwright generate packagemanifests --version 1.0.0",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.complete(cmd.Context()); err != nil {
				return err
			} else if a.Version == "" {
				return errors.New("give the operator's version as --version")
			} else if o.IsDefault && o.Channel == "" {
				return errors.New("--default-channel makes the --channel the default one: name that too")
			}
			assembled, err := a.assemble()
			if err != nil {
				return err
			} else if a.stdout {
				return printAssembled(assembled)
			}
			o.OnlyCSV, o.Input = !update, cmp.Or(o.Input, o.Output)
			change, err := assembled.PlanPackage(o)
			if err != nil {
				return err
			}
			return apply(change, a.quiet)
		},
	}
	flags := cmd.Flags()
	a.bind(flags)
	a.bindInput(flags)
	flags.StringVar(&a.Replaces, "from-version", "", "the version that this one replaces")
	flags.StringVar(&o.Channel, "channel", "", "the channel whose head this version becomes")
	flags.BoolVar(&o.IsDefault, "default-channel", false, "make that channel the default one")
	flags.StringVar(&o.Input, "input-dir", "", "the folder that has the package's file (default: the output's)")
	flags.StringVar(&o.Output, "output-dir", "packagemanifests", "the folder to write to")
	flags.BoolVar(&update, "update-objects", true, "write the CRDs and other objects, not only the CSV")
	return cmd
}

func convertCommand() *cobra.Command {
	var output, tagBase, buildCommand string
	cmd := &cobra.Command{
		Use: "pkgman-to-bundle FOLDER", Short: "Turn package manifests into one bundle for each version", Args: cobra.ExactArgs(1),
		Example: "  opwright pkgman-to-bundle packagemanifests --image-tag-base example.com/my-operator-bundle",
		RunE: func(cmd *cobra.Command, args []string) error {
			if fsutil.Exists(output) {
				return fmt.Errorf("%s exists already: move it away, or give another --output-dir", output)
			}
			versions, err := bundle.ReadPackage(args[0])
			change := fsutil.Change{}
			for _, v := range versions {
				err = errors.Join(err, v.Plan(change, output))
			}
			if err == nil {
				err = apply(change, false)
			}
			for _, v := range versions {
				if err == nil && tagBase != "" {
					err = buildConverted(cmd.Context(), v.Home(output), tagBase+":"+v.Folder, buildCommand)
				}
			}
			return err
		},
	}
	cmd.Flags().StringVar(&output, "output-dir", "bundles", "the folder to write to, which must not exist")
	cmd.Flags().StringVar(&tagBase, "image-tag-base", "", "also build images of this name, as image.tar beside each bundle")
	cmd.Flags().StringVar(&buildCommand, "build-cmd", "", "build with this command instead, which gets the image as its last argument")
	return cmd
}

func buildConverted(ctx context.Context, home, tag, command string) error {
	if command == "" {
		return publishBundle(ctx, filepath.Join(home, bundle.Folder), destination{tag: tag, output: filepath.Join(home, "image.tar")})
	}
	build := exec.CommandContext(ctx, "sh", "-c", command+` "$0"`, tag)
	build.Dir, build.Stdout, build.Stderr = home, os.Stdout, os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("--build-cmd for %s: %w", tag, err)
	}
	return nil
}
