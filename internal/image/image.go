// Package image builds an operator's image with no daemon. The same sources give the same bytes.
package image

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/opwright/opwright/internal/project"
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
	return forEach(o.Platforms, func(arch string) (v1.Image, error) {
		fmt.Fprintln(os.Stderr, "Building for linux/"+arch)
		return build(ctx, p, o, arch)
	})
}

func forEach(platforms []string, build func(arch string) (v1.Image, error)) (images []v1.Image, err error) {
	for _, platform := range slices.Compact(slices.Sorted(slices.Values(platforms))) {
		arch, err := Architecture(platform)
		if err != nil {
			return nil, err
		}
		image, err := build(arch)
		if err != nil {
			return nil, err
		}
		images = append(images, image)
	}
	return images, nil
}

// Architecture checks a platform.
func Architecture(platform string) (string, error) {
	arch := strings.TrimPrefix(platform, "linux/")
	if _, known := machines[arch]; !known {
		return "", fmt.Errorf("the platform %q is not supported: give linux/amd64, linux/arm64 or both", platform)
	}
	return arch, nil
}

func configured(ctx context.Context, reference, arch string, configure func(*v1.Config)) (v1.Image, error) {
	base, err := baseImage(ctx, reference, arch)
	if err != nil {
		return nil, err
	}
	file, err := base.ConfigFile()
	if err != nil {
		return nil, err
	}
	file = file.DeepCopy()
	file.OS, file.Architecture = "linux", arch
	configure(&file.Config)
	return mutate.ConfigFile(base, file)
}

func build(ctx context.Context, p *project.Project, o Options, arch string) (v1.Image, error) {
	plan := layouts[p.Kind()]
	base, err := configured(ctx, o.Base, arch, plan.configure)
	if err != nil {
		return nil, err
	}
	// From what changes least to what changes most, so that a push sends little.
	var trees []tree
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
	return appendLayers(base, append(trees, program, content))
}

func baseImage(ctx context.Context, base, arch string) (v1.Image, error) {
	if base == "" {
		return mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), nil
	}
	reference, err := name.ParseReference(base)
	if err != nil {
		return nil, fmt.Errorf("--base: %w", err)
	}
	image, err := remote.Image(reference, append(remoteOptions(ctx), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))...)
	if err != nil {
		return nil, fmt.Errorf("pulling the base %s: %w", base, err)
	}
	// The platform picks from an index, but is not checked against a single image.
	if file, err := image.ConfigFile(); err == nil && file.Architecture != arch {
		return nil, fmt.Errorf("the base %s is for %s, not %s", base, file.Architecture, arch)
	}
	return image, nil
}

func remoteOptions(ctx context.Context) []remote.Option {
	return []remote.Option{remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)}
}
