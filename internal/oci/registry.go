package oci

import (
	"archive/tar"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/opwright/opwright/internal/fsutil"
)

// MaxUnpacked is the most that is read of an image's or an archive's files. A bundle has a few MiB.
const MaxUnpacked = 256 << 20

// Registry is how to reach one. The zero value verifies TLS, and uses the logins of Docker or Podman.
type Registry struct {
	HTTP, SkipVerify bool
	// CA has certificates to trust beside the system's.
	CA []byte
}

func (r Registry) locate(ctx context.Context, image string) (name.Reference, []remote.Option, error) {
	var parsing []name.Option
	if r.HTTP {
		parsing = append(parsing, name.Insecure)
	}
	reference, err := name.ParseReference(image, parsing...)
	if err != nil {
		return nil, nil, fmt.Errorf("%q is not an image like example.com/name:1.0.0: %w", image, err)
	}
	transport := remote.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: r.SkipVerify}
	if r.CA != nil {
		roots, err := x509.SystemCertPool()
		if err != nil || !roots.AppendCertsFromPEM(r.CA) {
			return nil, nil, errors.Join(errors.New("the registry's CA is no PEM certificate"), err)
		}
		transport.TLSClientConfig.RootCAs = roots
	}
	return reference, append(remoteOptions(ctx), remote.WithTransport(transport)), nil
}

// Pin returns an image by the digest that its tag has now.
func (r Registry) Pin(ctx context.Context, image string) (string, error) {
	reference, options, err := r.locate(ctx, image)
	if _, pinned := reference.(name.Digest); err != nil || pinned {
		return image, err
	}
	found, err := remote.Get(reference, options...)
	if err != nil {
		return "", fmt.Errorf("looking up the digest of %s, which must be pushed first: %w", image, err)
	}
	return strings.TrimSuffix(image, ":"+reference.Identifier()) + "@" + found.Digest.String(), nil
}

// Files pulls an image and returns its files.
func (r Registry) Files(ctx context.Context, image string) (tree fsutil.Tree, err error) {
	reference, options, err := r.locate(ctx, image)
	if err != nil {
		return nil, err
	}
	pulled, err := remote.Image(reference, options...)
	if err == nil {
		tree, err = filesOf(pulled)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is no folder, and as an image it cannot be pulled: %w", image, err)
	}
	return tree, nil
}

// ArchiveFiles returns the files of an image that was saved.
func ArchiveFiles(path string) (fsutil.Tree, error) {
	saved, err := tarball.ImageFromPath(path, nil)
	if err != nil {
		return nil, fmt.Errorf("%s is neither a folder nor an image's archive: %w", path, err)
	}
	return filesOf(saved)
}

func filesOf(image v1.Image) (fsutil.Tree, error) {
	flat := mutate.Extract(image)
	defer flat.Close()
	return Untar(flat)
}

// Untar returns the plain files of an archive, by paths that cannot lead out of a folder.
func Untar(from io.Reader) (fsutil.Tree, error) {
	const perEntry = 512
	tree, size := fsutil.Tree{}, int64(0)
	for archive := tar.NewReader(from); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return tree, nil
		} else if err != nil {
			return nil, err
		}
		if size += min(header.Size, MaxUnpacked) + perEntry; size > MaxUnpacked {
			return nil, fmt.Errorf("its files are larger than the limit of %d MiB", MaxUnpacked>>20)
		}
		if header.Typeflag == tar.TypeReg {
			if tree[path.Clean("/" + header.Name)[1:]], err = io.ReadAll(archive); err != nil {
				return nil, err
			}
		}
	}
}

// Tar writes files as an archive that is the same each time.
func Tar(into io.Writer, content fsutil.Tree) error { return treeOf("/", content).archive(into) }

func treeOf(folder string, content fsutil.Tree) Tree {
	t := Tree{}
	for name, text := range content {
		t[path.Join(folder, name)] = File{Content: text, Mode: 0o644}
	}
	return t
}

// Data is an image that only carries files.
type Data struct {
	Base, Folder string
	Files        fsutil.Tree
	Labels       map[string]string
	// Command, if set, is what the base's entrypoint gets.
	Command []string
}

// Build returns one image for each platform.
func (d Data) Build(ctx context.Context, platforms []string) ([]v1.Image, error) {
	return ForEach(platforms, func(arch string) (v1.Image, error) {
		base, err := Configured(ctx, d.Base, arch, func(config *v1.Config) {
			config.Labels, config.Cmd = labels.Merge(config.Labels, d.Labels), d.Command
		})
		if err != nil {
			return nil, err
		}
		return AppendLayers(base, []Tree{treeOf(d.Folder, d.Files)})
	})
}
