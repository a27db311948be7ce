// Package image builds an operator's image with no daemon. The same sources give the same bytes.
package image

import (
	"context"
	"errors"
	"fmt"
	"maps"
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
	scratch, err := os.MkdirTemp("", "opwright-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	b := builder{Options: o, project: p, layout: layouts[p.Kind()], supplier: newSupplier(ctx, scratch)}
	if !o.Bare && p.Kind() != project.Go {
		if b.content, err = b.layout.readContent(); err != nil {
			return nil, err
		}
	}
	return oci.ForEach(o.Platforms, func(arch string) (v1.Image, error) {
		fmt.Fprintln(os.Stderr, "Building for linux/"+arch)
		return b.build(ctx, arch)
	})
}

// builder has what the images of all platforms share.
type builder struct {
	Options
	project  *project.Project
	layout   layout
	content  content
	supplier *supplier
}

func (b builder) build(ctx context.Context, arch string) (v1.Image, error) {
	base, err := oci.Configured(ctx, b.Base, arch, b.configure)
	if err != nil {
		return nil, err
	}
	var system, required oci.Tree
	if b.Base == "" {
		system = b.layout.system()
	}
	program, err := b.layout.program(ctx, b.project, b.Runtimes, arch)
	if err != nil {
		return nil, err
	}
	if b.content.ansible != nil {
		if required, err = b.supplier.layer(ctx, base, b.content.ansible); err != nil {
			return nil, err
		}
	}
	own := oci.Tree{}
	maps.Copy(own, b.content.files)
	maps.Copy(own, b.layout.homeFolders())
	// From what changes least to what changes most, so that a push sends little.
	return oci.AppendLayers(base, []oci.Tree{system, program, required, own})
}

func (b builder) configure(config *v1.Config) {
	if b.content.ansible != nil {
		b.content.ansible.configure(config)
	}
	b.layout.configure(config)
}
