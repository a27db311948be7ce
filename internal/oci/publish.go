package oci

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	ocilayout "github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// artifact is an image, or an index of several.
type artifact interface {
	remote.Taggable
	Digest() (v1.Hash, error)
}

func combine(images []v1.Image) (artifact, error) {
	if len(images) == 1 {
		return images[0], nil
	}
	var index v1.ImageIndex = empty.Index
	for _, image := range images {
		file, err := image.ConfigFile()
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: file.Platform()}})
	}
	return index, nil
}

// Publish writes the images to a file if one is named, pushes them if asked, and returns their digest.
func Publish(ctx context.Context, images []v1.Image, tag name.Tag, file string, push bool) (digest v1.Hash, err error) {
	whole, err := combine(images)
	if err == nil && file != "" {
		err = save(whole, tag, file)
	}
	if err == nil && push {
		fmt.Fprintln(os.Stderr, "Pushing", tag)
		if err = remote.Push(tag, whole, remoteOptions(ctx)...); err != nil {
			err = fmt.Errorf("pushing %s, with the logins of Docker or Podman: %w", tag, err)
		}
	}
	if err != nil {
		return digest, err
	}
	return whole.Digest()
}

// save writes one image as `docker load` takes it, and several as an OCI archive.
func save(whole artifact, tag name.Tag, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if image, single := whole.(v1.Image); single {
		return tarball.WriteToFile(path, tag, image)
	}
	scratch, err := os.MkdirTemp("", "opwright-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	names := map[string]string{"org.opencontainers.image.ref.name": tag.TagStr(), "io.containerd.image.name": tag.Name()}
	named := mutate.IndexAddendum{Add: whole.(v1.ImageIndex), Descriptor: v1.Descriptor{Annotations: names}}
	if _, err := ocilayout.Write(scratch, mutate.AppendManifests(empty.Index, named)); err != nil {
		return err
	}
	files := Tree{}
	if err := files.Add(scratch, ".", "/"); err != nil {
		return err
	}
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(files.archive(out), out.Close())
}
