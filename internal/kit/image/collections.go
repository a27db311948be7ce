package image

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kit/ansible"
	"github.com/opwright/opwright/internal/oci"
)

const (
	// imageCollections is where ansible-galaxy puts them in Operator SDK's images.
	imageCollections = ansible.Home + "/.ansible/collections"
	// The runtime brings this one, for a project that does not ask for it.
	builtInCollection = "operator_sdk.util"
)

// supplier gets what a project needs and does not have. One serves all platforms, so that nothing is downloaded twice.
type supplier struct {
	scratch string
	// onMachine are those that `opwright dev` runs with.
	onMachine func() []ansible.Collection
	installed map[string][]ansible.Collection
}

func newSupplier(ctx context.Context, scratch string) *supplier {
	onMachine := sync.OnceValue(func() []ansible.Collection { return ansible.Installed(ctx) })
	return &supplier{scratch: scratch, onMachine: onMachine, installed: map[string][]ansible.Collection{}}
}

// resolution picks the collections of one image.
type resolution struct {
	*supplier
	own    []ansible.Collection
	inBase func() ([]ansible.Collection, error)
	chosen []ansible.Collection
	files  oci.Tree
}

// layer has the required collections and roles that neither the project nor the base has.
func (s *supplier) layer(ctx context.Context, base v1.Image, content *ansibleContent) (oci.Tree, error) {
	required, err := ansible.ReadRequirements()
	if err != nil {
		return nil, err
	}
	r := &resolution{supplier: s, own: content.collections(), files: oci.Tree{}}
	r.inBase = sync.OnceValues(func() ([]ansible.Collection, error) { return collectionsOf(base) })
	if err := r.require(ctx, required.Collections); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(content.Collections)) {
		if err := r.use(ctx, name, content.Collections[name]); err != nil {
			return nil, err
		}
	}
	return r.files, s.addRoles(ctx, required.Roles, content.search, r.files)
}

// require goes breadth first, so that the versions in requirements.yml win over the ranges of dependencies.
func (r *resolution) require(ctx context.Context, queue []ansible.Requirement) error {
	for ; len(queue) > 0; queue = queue[1:] {
		known := len(r.chosen)
		isFound, err := r.find(queue[0])
		if err == nil && !isFound {
			err = r.install(ctx, queue[0])
		}
		if err != nil {
			return err
		}
		queue = append(queue, dependencies(r.chosen[known:])...)
	}
	return nil
}

// use finds a collection that a task names. Nothing is downloaded for it, since only requirements.yml says what to trust.
func (r *resolution) use(ctx context.Context, name, file string) error {
	if name == builtInCollection {
		return nil
	}
	known := len(r.chosen)
	isFound, err := r.find(ansible.Dependency(name, "*", file))
	if err != nil {
		return err
	} else if !isFound {
		return fmt.Errorf("%s uses the collection %s, which the image would lack: add it to requirements.yml", file, name)
	}
	return r.require(ctx, dependencies(r.chosen[known:]))
}

func dependencies(of []ansible.Collection) (all []ansible.Requirement) {
	for _, c := range of {
		for _, name := range slices.Sorted(maps.Keys(c.Dependencies)) {
			all = append(all, ansible.Dependency(name, c.Dependencies[name], "the collection "+c.Name))
		}
	}
	return all
}

// find looks in the project, in the base and on this machine, in that order.
func (r *resolution) find(wanted ansible.Requirement) (isFound bool, err error) {
	// Ansible loads only the first collection of a name, so one that is in the image already has to do.
	settled := slices.Concat(r.chosen, r.own)
	if i := slices.IndexFunc(settled, wanted.Names); i >= 0 {
		c := settled[i]
		if allows, _ := wanted.Allows(c); !allows {
			return false, fmt.Errorf("%s asks for the collection %s, but the image would get %s from %s: "+
				"install the right version there, or name it in requirements.yml", wanted.By, wanted, c.Version, c.Folder)
		}
		if i >= len(r.chosen) {
			r.chosen = append(r.chosen, c)
		}
		return true, nil
	}
	satisfies := func(c ansible.Collection) bool {
		allows, isKnown := wanted.Allows(c)
		return wanted.Names(c) && allows && isKnown
	}
	inBase, err := r.inBase()
	if err != nil {
		return false, fmt.Errorf("looking for the collection %s in the base: %w", wanted, err)
	}
	if i := slices.IndexFunc(inBase, wanted.Names); i >= 0 && satisfies(inBase[i]) {
		r.chosen = append(r.chosen, inBase[i])
		return true, nil
	}
	if i := slices.IndexFunc(r.onMachine(), satisfies); i >= 0 {
		c := r.onMachine()[i]
		fmt.Fprintf(os.Stderr, "Copying the collection %s %s from %s\n", c.Name, c.Version, c.Folder)
		return true, r.add(c)
	}
	return false, nil
}

func (r *resolution) install(ctx context.Context, wanted ansible.Requirement) error {
	if r.installed[wanted.String()] == nil {
		fmt.Fprintln(os.Stderr, "Installing the collection", wanted)
		installed, err := ansible.InstallCollection(ctx, wanted, filepath.Join(r.scratch, fmt.Sprint(len(r.installed))))
		if err != nil {
			return fmt.Errorf("%s asks for the collection %s, which is missing and cannot be installed. "+
				"Correct it there, or put it into %s/: %w", wanted.By, wanted, ansible.CollectionsFolder, err)
		}
		r.installed[wanted.String()] = installed
	}
	for _, c := range r.installed[wanted.String()] {
		isSame := func(other ansible.Collection) bool { return other.Name == c.Name }
		if slices.ContainsFunc(slices.Concat(r.own, r.chosen), isSame) {
			continue
		}
		if err := r.add(c); err != nil {
			return err
		}
	}
	return nil
}

func (r *resolution) add(c ansible.Collection) error {
	r.chosen = append(r.chosen, c)
	target := path.Join(imageCollections, "ansible_collections", strings.Replace(c.Name, ".", "/", 1))
	inBase, _ := r.inBase()
	if slices.ContainsFunc(inBase, func(other ansible.Collection) bool { return other.Folder == target }) {
		// This mark hides the files of the base's version, which would otherwise mix with these.
		r.files[target+"/.wh..wh..opq"] = oci.File{Mode: 0o644}
	}
	return r.files.Add(c.Folder, ".", target)
}

func (s *supplier) addRoles(ctx context.Context, required []ansible.Requirement, search ansible.Search, files oci.Tree) error {
	folder := filepath.Join(s.scratch, "roles")
	for _, role := range required {
		has := func(folder string) bool {
			return filepath.IsLocal(folder) && fsutil.Exists(filepath.Join(folder, role.Name))
		}
		if slices.ContainsFunc(search.Roles, has) || fsutil.Exists(filepath.Join(folder, role.Name)) {
			continue
		}
		fmt.Fprintln(os.Stderr, "Installing the role", role)
		if err := ansible.InstallRole(ctx, role, folder); err != nil {
			return fmt.Errorf("%s asks for the role %s, which is missing and cannot be installed. "+
				"Correct it there, or put it into %s/: %w", role.By, role, ansible.RolesFolder, err)
		}
	}
	err := files.Add(s.scratch, "roles", ansible.Home+"/roles")
	// This file has the time of the installation, which would change the digest.
	maps.DeleteFunc(files, func(name string, _ oci.File) bool { return path.Base(name) == ".galaxy_install_info" })
	return err
}

var manifestPath = regexp.MustCompile(`^(/.*)/ansible_collections/\w+/\w+/` + ansible.ManifestFile + `$`)

// collectionsOf lists those that Ansible finds in an image, in the order in which it looks.
func collectionsOf(image v1.Image) ([]ansible.Collection, error) {
	config, err := image.ConfigFile()
	if err != nil {
		return nil, err
	}
	searched := filepath.SplitList(variableOf(&config.Config, ansible.CollectionsVariable))
	if len(searched) == 0 {
		searched = []string{imageCollections, "/usr/share/ansible/collections"}
	}
	// Python's own folders come last.
	found := make([][]ansible.Collection, len(searched)+1)
	stream := mutate.Extract(image)
	defer stream.Close()
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return slices.Concat(found...), nil
		} else if err != nil {
			return nil, err
		}
		match := manifestPath.FindStringSubmatch(path.Join("/", header.Name))
		if match == nil {
			continue
		}
		rank := slices.Index(searched, match[1])
		if strings.HasSuffix(match[1], "-packages") {
			rank = len(searched)
		} else if rank < 0 {
			continue
		}
		text, err := io.ReadAll(archive)
		if err != nil {
			return nil, err
		}
		found[rank] = append(found[rank], ansible.ParseCollection(path.Dir(match[0]), text))
	}
}
