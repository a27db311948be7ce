// Package image builds an operator's image with no daemon. The same sources give the same bytes.
package image

import (
	"context"
	"errors"
	"fmt"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/opwright/opwright/internal/kit/project"
	"github.com/opwright/opwright/internal/oci"
)

// Options say what to build.
type Options struct {
	Platforms []string
	// Base is a reference, or empty for none.
	Base string
	// Runtimes is the folder with the runtime programs.
	Runtimes string
	// Bare leaves out the project's files, for an image that others build on.
	Bare bool
}

// Build returns one image for each platform.
func Build(ctx context.Context, p *project.Project, o Options) ([]v1.Image, error) {
	if p.Kind() == project.Ansible && o.Base == "" {
		return nil, errors.New("an Ansible image needs Python and Ansible: give --base an image that has them")
	}
	return oci.ForEach(o.Platforms, func(arch string) (v1.Image, error) {
		fmt.Fprintln(os.Stderr, "Building for linux/"+arch)
		return build(ctx, p, o, arch)
	})
}

func build(ctx context.Context, p *project.Project, o Options, arch string) (v1.Image, error) {
	plan := layouts[p.Kind()]
	base, err := oci.Configured(ctx, o.Base, arch, plan.configure)
	if err != nil {
		return nil, err
	}
	// From what changes least to what changes most, so that a push sends little.
	var trees []oci.Tree
	if o.Base == "" {
		trees = append(trees, plan.system())
	}
	program, err := plan.program(ctx, p, o.Runtimes, arch)
	if err != nil {
		return nil, err
	}
	content, err := plan.content(o.Bare)
	if err != nil {
		return nil, err
	}
	return oci.AppendLayers(base, append(trees, program, content))
}
