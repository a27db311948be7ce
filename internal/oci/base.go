// Package oci builds, reads and publishes container images without a container engine.
package oci

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// ForEach builds one image for each platform.
func ForEach(platforms []string, build func(arch string) (v1.Image, error)) (images []v1.Image, err error) {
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
	if arch != "amd64" && arch != "arm64" {
		return "", fmt.Errorf("the platform %q is not supported: give linux/amd64, linux/arm64 or both", platform)
	}
	return arch, nil
}

// Configured returns a base image, or an empty one where there is no reference, with its settings changed.
func Configured(ctx context.Context, reference, arch string, configure func(*v1.Config)) (v1.Image, error) {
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
