package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/opwright/opwright/internal/kit/image"
	"github.com/opwright/opwright/internal/kit/programs"
	"github.com/opwright/opwright/internal/kit/project"
	"github.com/opwright/opwright/internal/oci"
)

const thisPlatform = "linux/" + runtime.GOARCH

func imageCommand() *cobra.Command {
	var o image.Options
	cmd := group("image", "Package the operator", imageBuildCommand(&o), imageBaseCommand(&o), imageRuntimeCommand(&o))
	cmd.PersistentFlags().StringSliceVar(&o.Platforms, "platform", []string{thisPlatform}, "linux/amd64, linux/arm64 or both")
	cmd.PersistentFlags().StringVar(&o.Base, "base", "", "image to build on; Ansible needs one with Python and ansible-core")
	cmd.PersistentFlags().StringVar(&o.Runtimes, "runtimes", programs.Folder(), "folder that has the runtime, under linux-ARCH/ for other platforms")
	return cmd
}

// destination is where an image goes.
type destination struct {
	tag, output string
	push        bool
}

func (d *destination) bind(flags *pflag.FlagSet) {
	flags.StringVarP(&d.tag, "tag", "t", "", "the image's name")
	flags.StringVar(&d.output, "output", "", "write an archive: Docker's for one platform, OCI's for several")
	flags.BoolVar(&d.push, "push", false, "push it to its registry")
}

func (d *destination) publish(ctx context.Context, build func() ([]v1.Image, error)) error {
	reference, err := name.NewTag(d.tag)
	if err != nil {
		return fmt.Errorf("give --tag a name like example.com/my-operator:1.0.0: %w", err)
	}
	if d.output == "" && !d.push {
		return errors.New("say where the image goes: --output FILE or --push")
	}
	images, err := build()
	if err != nil {
		return err
	}
	digest, err := oci.Publish(ctx, images, reference, d.output, d.push)
	if err == nil {
		fmt.Printf("%s@%s\n", d.tag, digest)
	}
	return err
}

func imageBuildCommand(o *image.Options) *cobra.Command {
	var to destination
	cmd := &cobra.Command{
		Use: "build", Short: "Build the operator's image, with no daemon", Args: cobra.NoArgs,
		Example: `  opwright image build --tag my-operator:dev --output image.tar
  opwright image build --tag example.com/my-operator:1.0.0 --platform linux/amd64,linux/arm64 --push`,
		RunE: inProject(func(cmd *cobra.Command, p *project.Project) error {
			return to.publish(cmd.Context(), func() ([]v1.Image, error) { return image.Build(cmd.Context(), p, *o) })
		}),
	}
	to.bind(cmd.Flags())
	return cmd
}

func imageBaseCommand(o *image.Options) *cobra.Command {
	var to destination
	cmd := &cobra.Command{
		Use: "base helm|ansible", Short: "Build an image with only a runtime, for a Dockerfile's FROM",
		ValidArgs: []string{"helm", "ansible"}, Args: cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		Example: "  opwright image base helm --tag example.com/helm-operator:1 --push",
		RunE: func(cmd *cobra.Command, args []string) error {
			p := project.New(map[string]project.Kind{"helm": project.Helm, "ansible": project.Ansible}[args[0]])
			o.Bare = true
			return to.publish(cmd.Context(), func() ([]v1.Image, error) { return image.Build(cmd.Context(), p, *o) })
		},
	}
	to.bind(cmd.Flags())
	return cmd
}

func imageRuntimeCommand(o *image.Options) *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use: "runtime", Short: "Copy the runtime to where a Dockerfile can take it", Args: cobra.NoArgs,
		Example: "  opwright image runtime --output bin && docker build .",
		RunE: inProject(func(_ *cobra.Command, p *project.Project) error {
			if p.Kind() == project.Go || len(o.Platforms) != 1 {
				return errors.New("this is for Helm and Ansible projects, and one platform at a time")
			}
			arch, err := oci.Architecture(o.Platforms[0])
			if err != nil {
				return err
			}
			program, err := image.Runtime(p.Kind(), o.Runtimes, arch)
			if err != nil {
				return err
			}
			return errors.Join(os.MkdirAll(output, 0o755), os.WriteFile(filepath.Join(output, p.Kind().Short()+"-operator"), program, 0o755))
		}),
	}
	cmd.Flags().StringVar(&output, "output", "bin", "the folder to write to")
	return cmd
}
