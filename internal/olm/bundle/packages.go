package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/operator-framework/api/pkg/manifests"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kube/objects"
	"github.com/opwright/opwright/internal/olm/base"
)

// The package manifests format, which came before bundles, has one such file and a folder for each version.
const packageSuffix = ".package.yaml"

func readPackageFile(path string) (p manifests.PackageManifest, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return p, err
	}
	if err = yaml.Unmarshal(objects.Text(text), &p); err == nil && p.PackageName == "" {
		err = errors.New("it has no packageName")
	}
	if err != nil {
		return p, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

// PackageOptions say how a version joins its package manifests.
type PackageOptions struct {
	Input, Output, Channel string
	IsDefault, OnlyCSV     bool
}

// PlanPackage writes the version's folder and the package's file.
func (a *Assembled) PlanPackage(o PackageOptions) (fsutil.Change, error) {
	name := a.options.Package + packageSuffix
	p, err := readPackageFile(filepath.Join(o.Input, name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if p.PackageName = a.options.Package; len(p.Channels) == 0 {
		o.Channel = cmp.Or(o.Channel, "alpha")
	}
	if o.Channel != "" {
		p.Channels = slices.DeleteFunc(p.Channels, func(c manifests.PackageChannel) bool { return c.Name == o.Channel })
		p.Channels = append(p.Channels, manifests.PackageChannel{Name: o.Channel, CurrentCSVName: a.CSV.GetName()})
		slices.SortFunc(p.Channels, func(a, b manifests.PackageChannel) int { return cmp.Compare(a.Name, b.Name) })
		if o.IsDefault || len(p.Channels) == 1 {
			p.DefaultChannelName = o.Channel
		}
	}
	change, folder := fsutil.Change{}, filepath.Join(o.Output, a.options.Version)
	if change[filepath.Join(o.Output, name)], err = yaml.Marshal(p); err != nil {
		return nil, err
	} else if o.OnlyCSV {
		change[filepath.Join(folder, a.csvFile())], err = yaml.Marshal(a.CSV.Object)
		return change, err
	}
	return change, a.planManifests(change, folder)
}

// Version is one folder of package manifests, as a bundle with no metadata files.
type Version struct {
	*Bundle
	Folder   string
	Metadata Metadata
}

// Home is the folder for the version's bundle and its Dockerfile.
func (v Version) Home(output string) string { return filepath.Join(output, "bundle-"+v.Folder) }

// Plan writes it as a bundle.
func (v Version) Plan(change fsutil.Change, output string) error {
	folder := filepath.Join(v.Home(output), Folder)
	return errors.Join(change.Add(folder, v.Files), v.Metadata.Plan(change, folder, filepath.Join(v.Home(output), Dockerfile)))
}

// ReadPackage returns the versions of package manifests. A channel's head gets its channels, and any other the default one.
func ReadPackage(folder string) (all []Version, err error) {
	tree, err := fsutil.Read(folder, ".")
	if err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(fsutil.Names(tree), func(name string) bool {
		matches, _ := filepath.Match("*package.yaml", name)
		return !matches
	})
	if len(names) != 1 {
		return nil, fmt.Errorf("%s has %d files named like NAME%s, and needs exactly one", folder, len(names), packageSuffix)
	}
	p, err := readPackageFile(filepath.Join(folder, names[0]))
	if err != nil {
		return nil, err
	}
	if len(p.Channels) == 1 {
		p.DefaultChannelName = cmp.Or(p.DefaultChannelName, p.Channels[0].Name)
	}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if entry.IsDir() && entry.Name()[0] != '.' {
			v, err := readVersion(filepath.Join(folder, entry.Name()), fsutil.Below(tree, entry.Name()), p)
			if all = append(all, v); err != nil {
				return nil, err
			}
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s has no folder with a %s", folder, base.Kind)
	}
	return all, nil
}

func readVersion(folder string, tree fsutil.Tree, p manifests.PackageManifest) (Version, error) {
	v := Version{&Bundle{Files: fsutil.Tree{}}, filepath.Base(folder), Metadata{Package: p.PackageName, DefaultChannel: p.DefaultChannelName, Layout: "unknown"}}
	for _, name := range fsutil.Names(tree) {
		if found, _ := objects.Parse(name, tree[name]); len(found) == 1 && found[0].GetKind() == "Configuration" {
			v.Files[ScorecardConfig] = tree[name]
			delete(tree, name)
		} else {
			v.Files["manifests/"+name] = tree[name]
		}
	}
	if err := v.readManifests(folder, tree); err != nil {
		return v, err
	}
	for _, channel := range p.Channels {
		if channel.CurrentCSVName == v.CSV.Name {
			v.Metadata.Channels = append(v.Metadata.Channels, channel.Name)
		}
	}
	if v.Metadata.Channels == nil {
		v.Metadata.Channels = []string{p.DefaultChannelName}
	}
	v.Annotations = map[string]string{PackageKey: p.PackageName}
	return v, nil
}
