package scaffold

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/afero"
	"github.com/spf13/pflag"
	"sigs.k8s.io/kubebuilder/v4/pkg/machinery"
	"sigs.k8s.io/kubebuilder/v4/pkg/model/resource"
	kustomize "sigs.k8s.io/kubebuilder/v4/pkg/plugins/common/kustomize/v2/scaffolds"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kit/generate"
	"github.com/opwright/opwright/internal/kit/project"
)

// contentAPI adds an API that a chart or a role serves.
type contentAPI struct {
	gvk   resource.GVK
	force bool
	chart chartSource
	role  roleSource
}

func newContentAPI(flags *pflag.FlagSet, only string) *contentAPI {
	c := &contentAPI{}
	bindGVK(flags, &c.gvk, only)
	c.chart.bind(flags)
	c.role.bind(flags)
	flags.String("crd-version", "v1", "")
	_ = flags.MarkDeprecated("crd-version", "CRDs are always v1")
	return c
}

func (c *contentAPI) isGiven() bool {
	return c.gvk != resource.GVK{} || c.role.generateRole || c.role.generatePlaybook || c.role.from != ""
}

// prepare reads whatever lies outside the project.
func (c *contentAPI) prepare(kind project.Kind) error {
	if kind == project.Helm {
		return c.chart.fetch(&c.gvk)
	}
	return c.role.fetch()
}

func (c *contentAPI) add(p *project.Project) error {
	api, err := newResource(p, c.gvk)
	if err != nil {
		return err
	}
	again := p.HasResource(api.GVK)
	if again && !c.force {
		return fmt.Errorf("the API %s in %s/%s exists already: --force writes its files anew", api.Kind, api.QualifiedGroup(), api.Version)
	}
	api.API = &resource.API{CRDVersion: "v1", Namespaced: true}
	write := c.role.write
	if p.Kind() == project.Helm {
		write = c.chart.write
	}
	keys, spec, err := write(api, c.force)
	if err != nil {
		return err
	}
	if !again {
		if err := register(p, api, keys); err != nil {
			return err
		}
	}
	if err := errors.Join(fsutil.Write(".", map[string][]byte{sampleFile(api): sample(api, spec)}), p.UpdateResource(*api), p.Save()); err != nil {
		return err
	}
	return generate.Manifests(p)
}

// register names an API in the project's lists, and marks where its CRD and rules are to be generated.
func register(p *project.Project, api *resource.Resource, keys []string) error {
	if fsutil.Exists(sampleFile(api)) {
		return occupied(sampleFile(api))
	}
	// Two groups may each have a kind of one name, and their files must not meet.
	p.MultiGroup = p.MultiGroup || len(p.Resources) > 0 && !p.HasGroup(api.Group)
	config := kustomize.NewAPIScaffolder(p.Config(), *api, false)
	config.InjectFS(machinery.Filesystem{FS: afero.NewOsFs()})
	entry := []string{"- group: " + api.QualifiedGroup(), "  version: " + api.Version, "  kind: " + quoted(api.Kind)}
	if err := errors.Join(config.Scaffold(), insert("watches.yaml", "watch", append(entry, keys...)...)); err != nil {
		return err
	}
	// Another version of the kind has both already.
	if fsutil.Exists(generate.CRDFile(*api)) {
		return nil
	}
	begin, end := generate.Fence(*api)
	return errors.Join(insert(generate.RoleFile, "rules", begin, end), fsutil.Write(".", map[string][]byte{generate.CRDFile(*api): []byte(generate.CRDHeader)}))
}

// quoted keeps a name such as No or Null from being read as something else.
func quoted(name string) string {
	text, _ := yaml.Marshal(name)
	return strings.TrimSpace(string(text))
}

func occupied(path string) error {
	return fmt.Errorf("%s exists already: move it away, or overwrite it with --force", path)
}

func sampleFile(api *resource.Resource) string {
	return filepath.Join("config/samples", strings.TrimPrefix(api.Group+"_"+api.Version+"_"+strings.ToLower(api.Kind)+".yaml", "_"))
}

// sample takes the text of a spec, which may be only comments.
func sample(api *resource.Resource, spec string) []byte {
	text := fmt.Appendf(nil, "apiVersion: %s/%s\nkind: %s\nmetadata:\n  name: %s-sample\nspec:", api.QualifiedGroup(), api.Version, quoted(api.Kind), strings.ToLower(api.Kind))
	var fields map[string]any
	if _ = yaml.Unmarshal([]byte(spec), &fields); len(fields) == 0 {
		text = append(text, " {}"...)
	}
	text = append(text, '\n')
	for line := range strings.Lines(spec) {
		text = append(text, strings.TrimRight("  "+line, " \r\n")+"\n"...)
	}
	return text
}

// place writes a chart's or a role's files, unless it is the very folder that they were read from.
func place(folder, from string, tree map[string][]byte, force bool) error {
	if filepath.Clean(from) == folder {
		return nil
	}
	if fsutil.Exists(folder) && !force {
		return occupied(folder)
	}
	return fsutil.Write(folder, tree)
}
