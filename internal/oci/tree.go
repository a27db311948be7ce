package oci

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Tree is the files of a layer, by absolute path.
type Tree map[string]File

// File is a file or a folder of a layer.
type File struct {
	Content []byte
	Folder  bool
	Mode    int64
	UID     int
}

// Add copies a file or a folder under root, if it exists. A link is followed, but never out of root.
func (t Tree) Add(root, source, target string) error {
	project, err := os.OpenRoot(root)
	if err != nil {
		return err
	}
	defer project.Close()
	if _, err := project.Lstat(source); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return t.copy(project, source, target)
}

func (t Tree) copy(project *os.Root, source, target string) error {
	info, err := project.Stat(source)
	if err != nil {
		return fmt.Errorf("%s cannot go into the image; if it is a link, make it a relative one within the project: %w", source, err)
	}
	if !info.IsDir() {
		content, err := project.ReadFile(source)
		// Only the executable bit is the author's. The rest depends on their umask.
		mode := int64(0o644)
		if info.Mode()&0o100 != 0 {
			mode = 0o755
		}
		t[target] = File{Content: content, Mode: mode}
		return err
	}
	entries, err := fs.ReadDir(project.FS(), filepath.ToSlash(filepath.Clean(source)))
	for _, entry := range entries {
		if name := entry.Name(); name != ".git" && name != "__pycache__" && err == nil {
			err = t.copy(project, filepath.Join(source, name), path.Join(target, name))
		}
	}
	return err
}

// archive has no times or owners of the machine that made it.
func (t Tree) archive(into io.Writer) error {
	all := maps.Clone(t)
	for name := range t {
		for parent := path.Dir(name); parent != "/"; parent = path.Dir(parent) {
			if _, listed := all[parent]; !listed {
				all[parent] = File{Folder: true, Mode: 0o755}
			}
		}
	}
	archive := tar.NewWriter(into)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		f := all[name]
		header := &tar.Header{Name: name[1:], Mode: f.Mode, Uid: f.UID, Size: int64(len(f.Content)), ModTime: time.Unix(0, 0)}
		if f.Folder {
			header.Name, header.Typeflag = header.Name+"/", tar.TypeDir
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(f.Content); err != nil {
			return err
		}
	}
	return archive.Close()
}

// AppendLayers adds one layer for each tree.
func AppendLayers(image v1.Image, trees []Tree) (v1.Image, error) {
	layerType := types.OCILayer
	if manifestType, _ := image.MediaType(); manifestType == types.DockerManifestSchema2 {
		layerType = types.DockerLayer
	}
	for _, files := range slices.DeleteFunc(trees, func(t Tree) bool { return len(t) == 0 }) {
		var plain bytes.Buffer
		if err := files.archive(&plain); err != nil {
			return nil, err
		}
		layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(plain.Bytes())), nil },
			tarball.WithMediaType(layerType), tarball.WithCompressionLevel(gzip.BestSpeed), tarball.WithCompressedCaching)
		if err == nil {
			image, err = mutate.AppendLayers(image, layer)
		}
		if err != nil {
			return nil, err
		}
	}
	return image, nil
}
