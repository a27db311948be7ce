package base

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	yamlnodes "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"sigs.k8s.io/kubebuilder/v4/pkg/model/resource"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kit/project"
	"github.com/opwright/opwright/internal/kube/objects"
	"github.com/opwright/opwright/internal/olm/crds"
	"github.com/opwright/opwright/internal/olm/descriptors"
	"github.com/opwright/opwright/internal/yamledit"
)

const definitions = "customresourcedefinitions"

// entry is one owned CRD version of the base.
type entry struct {
	fields object
	order  int
	node   *yamlnodes.Node
	// fromSchema has the descriptors that are to carry the mark, by list and path.
	fromSchema map[[2]string]bool
}

func (e *entry) text(key string) string { text, _ := e.fields[key].(string); return text }

func (e *entry) gvk() schema.GroupVersionKind {
	return crds.GVK(e.text("name"), e.text("version"), e.text("kind"))
}

type refresh struct {
	Options
	project *project.Project
	entries []*entry
	source  *descriptors.Source
	crds    crds.List
}

func refreshOwned(d *document, p *project.Project, o Options) error {
	all, _ := runtime.DeepCopyJSONValue(d.get(definitions)).(object)
	r := &refresh{Options: o, project: p}
	listed, _ := all["owned"].([]any)
	nodes := yamledit.At(d.spec, definitions, "owned")
	for i, item := range listed {
		e := &entry{order: i}
		if e.fields, _ = item.(object); nodes != nil && i < len(nodes.Content) {
			e.node = nodes.Content[i]
		}
		r.entries = append(r.entries, e)
	}
	apis, _ := p.GetResources()
	for i, api := range apis {
		if err := r.describe(api); errors.Is(err, descriptors.ErrNoType) {
			return fmt.Errorf("%s: there is no Go type for %s in %s/%s: give its folder as --apis-dir, and its package the marker +groupName=%[3]s",
				p.Where(i), api.Kind, api.QualifiedGroup(), api.Version)
		} else if err != nil {
			return err
		}
	}
	if len(r.entries) == 0 {
		return nil
	}
	if p.Kind() == project.Go {
		slices.SortStableFunc(r.entries, func(a, b *entry) int {
			return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.text("name"), b.text("name")), cmp.Compare(a.text("kind"), b.text("kind")),
				version.CompareKubeAwareVersionStrings(b.text("version"), a.text("version")))
		})
	}
	listed = nil
	for _, e := range r.entries {
		listed = append(listed, e.fields)
	}
	updated := object{"owned": listed}
	delete(all, "owned")
	maps.Copy(updated, all)
	return d.set(definitions, updated, r.markSchemaDescriptors)
}

func (r *refresh) find(gvk schema.GroupVersionKind) *entry {
	if i := slices.IndexFunc(r.entries, func(e *entry) bool { return e.gvk() == gvk }); i >= 0 {
		return r.entries[i]
	}
	return nil
}

func (r *refresh) findOrAdd(gvk schema.GroupVersionKind) *entry {
	e := r.find(gvk)
	if e == nil {
		e = &entry{fields: object{}, order: descriptors.Unordered}
		r.entries = append(r.entries, e)
	}
	return e
}

func (r *refresh) describe(api resource.Resource) error {
	gvk := schema.GroupVersionKind{Group: api.QualifiedGroup(), Version: api.Version, Kind: api.Kind}
	if api.External || api.Core {
		return nil
	} else if r.project.Kind() != project.Go {
		return r.fromSchema(gvk)
	}
	owned, err := r.readMarkers(api)
	switch {
	case err == nil:
		return r.findOrAdd(gvk).takeMarkers(owned, r.Warn)
	case !errors.Is(err, descriptors.ErrNoType):
		return err
	case !api.HasAPI():
		return nil
	case api.Path == "" && fsutil.Exists("watches.yaml"):
		return r.fromSchema(gvk) // a chart's kind in a hybrid project
	case r.find(gvk) != nil:
		r.Warn("there is no Go type for %s in %s, so its entry in the base stays as it is", gvk.Kind, gvk.GroupVersion())
		return nil
	}
	return err
}

func (r *refresh) readMarkers(api resource.Resource) (descriptors.Owned, error) {
	if r.source == nil {
		r.source = descriptors.NewSource()
		if err := r.loadFolders(); err != nil {
			return descriptors.Owned{}, err
		}
	}
	owned, err := r.source.Describe(api)
	// The types may lie elsewhere, even in another module. The path may also be out of date, which is no news.
	if errors.Is(err, descriptors.ErrNoType) && api.HasAPI() && api.Path != "" && r.APIs == "" && r.source.LoadIfThere(api.Path) {
		return r.source.Describe(api)
	}
	return owned, err
}

func (r *refresh) loadFolders() error {
	folders := slices.DeleteFunc([]string{"api", "apis", "pkg/apis"}, func(folder string) bool { return !fsutil.Exists(folder) })
	if r.APIs != "" {
		if _, err := os.Stat(r.APIs); err != nil {
			return fmt.Errorf("--apis-dir: %w", err)
		}
		folders = []string{r.APIs}
	}
	for _, folder := range folders {
		whole, err := filepath.Abs(folder)
		if err = cmp.Or(err, r.source.Load(filepath.Join(whole, "..."))); err != nil {
			return err
		}
	}
	return nil
}

func (r *refresh) fromSchema(gvk schema.GroupVersionKind) error {
	if r.crds == nil {
		paths, _ := filepath.Glob("config/crd/bases/*.y*ml")
		for _, path := range paths {
			found, err := objects.ReadFile(path)
			list, failure := crds.Collect(found)
			if err = cmp.Or(failure, err); err != nil && !errors.Is(err, objects.ErrNoObject) {
				return err
			}
			r.crds = append(r.crds, list...)
		}
	}
	if r.crds.Version(gvk) == nil {
		r.Warn("config/crd/bases has no CRD for %s in %s, so it gets no descriptors", gvk.Kind, gvk.GroupVersion())
		return nil
	}
	return r.findOrAdd(gvk).takeSchema(descriptors.FromSchema(r.crds.Of(gvk.GroupKind()).Name, gvk.Version, gvk.Kind, r.crds.Schema(gvk)))
}
