package bundle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kube/objects"
	"github.com/opwright/opwright/internal/oci"
	"github.com/opwright/opwright/internal/olm/base"
	"github.com/opwright/opwright/internal/olm/crds"
)

// Bundle is one that was read from a folder or an image.
type Bundle struct {
	Files       fsutil.Tree
	Annotations map[string]string
	Objects     []objects.Object
	CSV         *v1alpha1.ClusterServiceVersion
	CRDs        crds.List
	// Image is empty for a folder.
	Image string
}

// Folders are those that belong to a bundle. Its folder may have more.
var Folders = []string{"manifests", "metadata", "tests"}

// Fetch reads the files of a bundle's folder, image archive or image. Only of an image does it return the name.
func Fetch(ctx context.Context, source string, registry oci.Registry) (tree fsutil.Tree, imageName string, err error) {
	info, err := os.Stat(source)
	switch {
	case err == nil && info.IsDir():
		tree, err = fsutil.Read(source, Folders...)
		annotations, _ := ParseAnnotations("", tree[AnnotationsFile])
		if folder := path.Clean(cmp.Or(annotations[ManifestsKey], Folders[0])); err == nil && folder != Folders[0] && !strings.HasPrefix(folder, "..") {
			tree, err = fsutil.Read(source, append([]string{folder}, Folders...)...)
		}
		return tree, "", err
	case err == nil:
		tree, err = oci.ArchiveFiles(source)
		return tree, "", err
	case !strings.ContainsAny(source, "/:") || strings.HasPrefix(source, ".") || path.IsAbs(source):
		return nil, "", fmt.Errorf("there is no bundle: %w", err)
	}
	tree, err = registry.Files(ctx, source)
	return tree, source, err
}

// Open fetches and parses a bundle.
func Open(ctx context.Context, source string, registry oci.Registry) (*Bundle, error) {
	return open(ctx, source, registry, Parse)
}

// OpenMetadata is Open for a caller that needs only the files and annotations.
func OpenMetadata(ctx context.Context, source string, registry oci.Registry) (*Bundle, error) {
	return open(ctx, source, registry, parseMetadata)
}

func open(ctx context.Context, source string, registry oci.Registry, parse func(fsutil.Tree) (*Bundle, error)) (*Bundle, error) {
	tree, imageName, err := Fetch(ctx, source, registry)
	if err != nil {
		return nil, err
	}
	b, err := parse(tree)
	if err != nil {
		return nil, fmt.Errorf("the bundle %s: %w", source, err)
	}
	b.Image = imageName
	return b, nil
}

// Parse needs no more of a bundle than that it can be read.
func Parse(tree fsutil.Tree) (*Bundle, error) {
	b, err := parseMetadata(tree)
	if err != nil {
		return nil, err
	}
	folder := cmp.Or(b.Annotations[ManifestsKey], Folders[0])
	return b, b.readManifests(folder, fsutil.Below(tree, folder))
}

func parseMetadata(tree fsutil.Tree) (b *Bundle, err error) {
	if tree[AnnotationsFile] == nil {
		return nil, errors.New(AnnotationsFile + " is missing: give the folder that has manifests/ and metadata/")
	}
	b = &Bundle{Files: tree}
	b.Annotations, err = ParseAnnotations(AnnotationsFile, tree[AnnotationsFile])
	return b, err
}

func (b *Bundle) readManifests(folder string, tree fsutil.Tree) (err error) {
	names := fsutil.Names(tree)
	found := make([][]objects.Object, len(names))
	var parsing errgroup.Group
	for i, name := range names {
		parsing.Go(func() (err error) {
			if strings.Contains(name, "/") || strings.HasPrefix(name, ".") {
				return fmt.Errorf("%s: OLM takes neither folders nor hidden files here", path.Join(folder, name))
			}
			if found[i], err = objects.Parse(path.Join(folder, name), tree[name]); err == nil && len(found[i]) != 1 {
				err = fmt.Errorf("%s: it has %d objects, and OLM reads exactly one from each file", path.Join(folder, name), len(found[i]))
			}
			return err
		})
	}
	if err := parsing.Wait(); err != nil {
		return err
	}
	b.Objects = slices.Concat(found...)
	csvs := slices.DeleteFunc(slices.Clone(b.Objects), func(o objects.Object) bool { return o.GetKind() != base.Kind })
	if len(csvs) != 1 {
		return fmt.Errorf("%s has %d objects of the kind %s, and needs exactly one", folder, len(csvs), base.Kind)
	}
	b.CSV = &v1alpha1.ClusterServiceVersion{}
	b.CRDs, err = crds.Collect(b.Objects)
	return errors.Join(err, csvs[0].Into(b.CSV))
}

// Package is the name that it belongs under.
func (b *Bundle) Package() string { return b.Annotations[PackageKey] }

// Channels are those that it belongs in.
func (b *Bundle) Channels() []string {
	return strings.FieldsFunc(b.Annotations[ChannelsKey], func(r rune) bool { return r == ',' || r == ' ' })
}

// Samples are its example resources.
func (b *Bundle) Samples() (all []*unstructured.Unstructured, err error) {
	var list []map[string]any
	if text := cmp.Or(b.CSV.Annotations["alm-examples"], b.CSV.Annotations["olm.examples"]); text != "" {
		if err := kubejson.Unmarshal(json.RawMessage(text), &list); err != nil {
			return nil, fmt.Errorf("alm-examples is no JSON list of objects: %w", err)
		}
	}
	for _, fields := range list {
		all = append(all, &unstructured.Unstructured{Object: fields})
	}
	return all, nil
}

// Supports reports whether it can be installed in a mode.
func (b *Bundle) Supports(mode v1alpha1.InstallModeType) bool {
	return slices.Contains(b.CSV.Spec.InstallModes, v1alpha1.InstallMode{Type: mode, Supported: true})
}

// AsImage carries its files, with its annotations as labels.
func (b *Bundle) AsImage() oci.Data {
	return oci.Data{Folder: "/", Files: b.Files, Labels: b.Annotations}
}
