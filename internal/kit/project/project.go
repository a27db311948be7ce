// Package project reads and writes the PROJECT file, in every form that Operator SDK has had.
package project

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	yamlnodes "go.yaml.in/yaml/v3"
	"sigs.k8s.io/kubebuilder/v4/pkg/config"
	v3 "sigs.k8s.io/kubebuilder/v4/pkg/config/v3"
	"sigs.k8s.io/kubebuilder/v4/pkg/model/resource"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/yamledit"
)

const (
	// File is its name, in the working directory.
	File = "PROJECT"
	// Plugin is our key under plugins. It marks a project whose generated files opwright keeps up to date.
	Plugin = "scaffold.opwright.io/v1"
)

// Kind is what an operator is written in.
type Kind string

// The kinds, by the layouts of new projects.
const (
	Go      Kind = "go.kubebuilder.io/v4"
	Helm    Kind = "helm.sdk.operatorframework.io/v1"
	Ansible Kind = "ansible.sdk.operatorframework.io/v1"
)

// Short is the name that --plugins takes.
func (k Kind) Short() string { name, _, _ := strings.Cut(string(k), "."); return name }

// Project is the file as kubebuilder's version 3 sees it. Saving keeps all else that it has.
type Project struct {
	*v3.Cfg
	// Format is the file's own version.
	Format string

	document yamlnodes.Node
	text     []byte
}

// New is a project that has no file yet.
func New(kind Kind) *Project {
	p := &Project{Cfg: &v3.Cfg{Version: v3.Version, PluginChain: []string{string(kind)}}, Format: "3"}
	_ = p.EncodePluginConfig(Plugin, struct{}{})
	return p
}

// ErrMissing is Load's error outside a project.
var ErrMissing = errors.New("there is no PROJECT file here: change to the project's folder, or start one with `opwright init`")

// Load reads the file in the working directory.
func Load() (*Project, error) {
	text, err := os.ReadFile(File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrMissing
	} else if err != nil {
		return nil, err
	}
	p := &Project{Cfg: &v3.Cfg{}, text: text}
	if err := p.parse(text); err != nil {
		return nil, fmt.Errorf("%s: %w", File, err)
	}
	return p, nil
}

func (p *Project) parse(text []byte) error {
	var fields map[string]any
	if err := errors.Join(yamlnodes.Unmarshal(text, &p.document), yaml.Unmarshal(text, &fields)); err != nil {
		return err
	}
	if p.Format = fmt.Sprint(fields["version"]); !slices.Contains([]string{"2", "3-alpha", "3"}, p.Format) {
		return errors.New(`its version must be "3", "3-alpha" or "2": a later one needs a newer opwright`)
	}
	fields["version"] = "3"
	current, _ := yaml.Marshal(fields)
	if err := yaml.Unmarshal(current, p.Cfg); err != nil {
		return err
	}
	if p.Name == "" {
		p.Name = folderName()
	}
	if p.Format != "3" {
		return p.complete(fields)
	}
	return nil
}

func folderName() string {
	folder, _ := os.Getwd()
	return strings.ToLower(filepath.Base(folder))
}

// complete works out what the older formats leave unsaid.
func (p *Project) complete(fields map[string]any) error {
	if len(p.PluginChain) == 0 {
		p.PluginChain = []string{"go.kubebuilder.io/v2"}
	}
	listed, _ := fields["resources"].([]any)
	if len(listed) != len(p.Resources) {
		return errors.New("write the key `resources` once, in lower case")
	}
	for i := range p.Resources {
		r := &p.Resources[i]
		old, _ := listed[i].(map[string]any)
		r.Domain, r.API = p.Domain, &resource.API{CRDVersion: "v1", Namespaced: true}
		if version, ok := old["crdVersion"].(string); ok {
			r.API.CRDVersion = version
		}
		if version, ok := old["webhookVersion"].(string); ok {
			r.Webhooks = &resource.Webhooks{WebhookVersion: version}
		}
		if p.Kind() == Go && p.MultiGroup {
			r.Path = path.Join(p.Repository, "apis", r.Group, r.Version)
		} else if p.Kind() == Go {
			r.Path = path.Join(p.Repository, "api", r.Version)
		}
	}
	return nil
}

// Where gives the place of one of the resources, like "PROJECT:12".
func (p *Project) Where(resource int) string {
	if len(p.document.Content) > 0 {
		if list := yamledit.At(p.document.Content[0], "resources"); list != nil && resource < len(list.Content) {
			return fmt.Sprint(File, ":", list.Content[resource].Line)
		}
	}
	return File
}

// Kind is empty for a layout that is none of the three. A hybrid Helm project is a Go program.
func (p *Project) Kind() Kind {
	for _, layout := range p.PluginChain {
		// The Ansible plugin's own scaffolder writes this one, and no Go plugin ever has.
		if layout == "go.kubebuilder.io/v1" {
			return Ansible
		}
		for _, kind := range []Kind{Go, Helm, Ansible} {
			if strings.HasPrefix(layout, kind.Short()+".") || kind == Go && strings.HasPrefix(layout, "hybrid.helm.") {
				return kind
			}
		}
	}
	return ""
}

// Runnable refuses a project that opwright cannot build or run.
func (p *Project) Runnable() error {
	if p.Kind() == "" {
		return fmt.Errorf("%s has the layout %s, and this command works only for Go, Helm and Ansible", File, strings.Join(p.PluginChain, ", "))
	}
	return nil
}

// IsOurs reports whether opwright scaffolded the project.
func (p *Project) IsOurs() bool {
	_, found := p.Plugins[Plugin]
	return found
}

// Config is for kubebuilder's plugins, which change the project through it.
func (p *Project) Config() config.Config { return p.Cfg }

// MainPackage is where a Go project's program is.
func (p *Project) MainPackage() string {
	if _, err := os.Stat("main.go"); err == nil {
		return "."
	}
	return "./cmd"
}
