package project

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/opwright/opwright/internal/chart/reach"
	"github.com/opwright/opwright/internal/format/watches"
	"github.com/opwright/opwright/internal/kit/ansible"
)

// WatchesFile is the one that a runtime reads unless it is given another.
const WatchesFile = "watches.yaml"

// Content is what one entry of watches.yaml runs.
type Content struct {
	Chart, Role, Playbook string
	ManagesStatus         bool
	Finalizer             struct{ Role, Playbook string }
	Reach                 reach.Policy
}

// AddTo follows the entry's roles and playbooks, those of its finalizer too.
func (c Content) AddTo(sources *ansible.Sources) {
	for _, role := range []string{c.Role, c.Finalizer.Role} {
		if role != "" {
			sources.AddRole(role)
		}
	}
	for _, playbook := range []string{c.Playbook, c.Finalizer.Playbook} {
		if playbook != "" {
			sources.AddPlaybook(ansible.InProject(playbook))
		}
	}
}

// Watches reads the project's watches.yaml.
func Watches() ([]watches.Entry[Content], error) { return WatchesIn(WatchesFile) }

// WatchesIn reads as much of a watches file as authoring needs. The runtime checks the rest.
func WatchesIn(file string) ([]watches.Entry[Content], error) {
	entries, _, err := watches.Load(file, watches.Format[Content]{Keys: func(c *Content) watches.Keys {
		c.ManagesStatus = true
		return watches.Keys{
			"manageStatus": watches.Into(&c.ManagesStatus),
			"chart":        watches.Into(&c.Chart), "role": watches.Into(&c.Role), "playbook": watches.Into(&c.Playbook),
			"finalizer": func(v watches.Value) error {
				own := &c.Finalizer
				return v.Fields(watches.Keys{"role": watches.Into(&own.Role), "playbook": watches.Into(&own.Playbook)})
			},
			"reach": c.Reach.Read,
		}
	}})
	return entries, err
}

// WatchesFiles lists watches.yaml and those that a project has beside it or in its place, such as watches-k8s.yaml.
func WatchesFiles() []string {
	files, _ := filepath.Glob("watches*.y*ml")
	return files
}

// KindOf tells from a watches file whether it is Helm's or Ansible's.
func KindOf(file string) (Kind, error) {
	entries, err := WatchesIn(file)
	if slices.ContainsFunc(entries, func(e watches.Entry[Content]) bool { return e.Settings.Chart != "" }) {
		return Helm, err
	}
	return Ansible, err
}

// Open is Load for a command that does not change the file. Where there is none, a watches file makes a folder a project.
func Open() (*Project, error) {
	p, err := Load()
	files := WatchesFiles()
	if !errors.Is(err, ErrMissing) || len(files) == 0 {
		return p, err
	}
	// By name, watches.yaml comes after those like watches-k8s.yaml.
	kind, err := KindOf(files[len(files)-1])
	if err != nil {
		return nil, err
	}
	p = New(kind)
	p.Name, p.Plugins = folderName(), nil
	return p, nil
}
