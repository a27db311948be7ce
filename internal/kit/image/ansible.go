package image

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/opwright/opwright/internal/format/watches"
	"github.com/opwright/opwright/internal/kit/ansible"
	"github.com/opwright/opwright/internal/kit/project"
)

// besidePlaybook are the folders in which Ansible looks by itself.
var besidePlaybook = []string{
	"group_vars", "host_vars", "library", "module_utils", "*_plugins", "files", "templates", "vars", "tasks", "handlers",
}

// ansibleContent is what Ansible would load of a project.
type ansibleContent struct {
	*ansible.Sources
	config ansible.Config
	search ansible.Search
}

func readAnsibleContent(entries []watches.Entry[project.Content]) *ansibleContent {
	c := &ansibleContent{config: ansible.ReadConfig(ansible.ConfigFile)}
	c.search = c.config.Search()
	c.Sources = ansible.NewSources(c.search)
	for _, entry := range entries {
		entry.Settings.AddTo(c.Sources)
	}
	return c
}

// paths lists the project's files and folders for the image.
func (c *ansibleContent) paths() ([]string, error) {
	paths, err := c.config.Loads()
	if err != nil {
		return nil, err
	}
	paths = append(paths, ansible.ConfigFile, ansible.CollectionsFolder)
	for _, source := range slices.Sorted(maps.Keys(c.Roles.Union(c.Playbooks).Union(c.Files))) {
		if filepath.IsLocal(source) {
			paths = append(paths, source)
		} else if !filepath.IsAbs(source) {
			return nil, fmt.Errorf("the playbooks and roles lead to %s, which is not in the project: move it there", source)
		}
	}
	for playbook := range c.Playbooks {
		if folder := filepath.Dir(playbook); folder != "." && filepath.IsLocal(folder) {
			paths = append(paths, folder)
		} else if folder == "." {
			// The project's own folder has much that does not belong into an image.
			for _, pattern := range besidePlaybook {
				found, _ := filepath.Glob(pattern)
				paths = append(paths, found...)
			}
		}
	}
	return paths, nil
}

// collections lists the project's own.
func (c *ansibleContent) collections() []ansible.Collection {
	var folders []string
	for _, playbook := range slices.Sorted(maps.Keys(c.Playbooks)) {
		folders = append(folders, filepath.Join(filepath.Dir(playbook), ansible.CollectionsFolder))
	}
	return ansible.CollectionsIn(slices.DeleteFunc(append(folders, c.search.Collections...), func(folder string) bool {
		return !filepath.IsLocal(folder) || strings.ContainsAny(folder[:1], "~$")
	})...)
}

// configure has Ansible read the project's settings and search its folders, as under `opwright dev`.
func (c *ansibleContent) configure(config *v1.Config) {
	getenv := func(name string) string { return variableOf(config, name) }
	variables := c.search.Then(ansible.Inherited(getenv, ansible.Config{})).Variables(placeInImage)
	if c.config.Path != "" {
		variables[ansible.ConfigVariable] = placeInImage(c.config.Path)
	} else if getenv(ansible.CollectionsVariable) == "" {
		// The default has the project's collections, and the base's own ansible.cfg goes on to hold.
		delete(variables, ansible.CollectionsVariable)
	}
	setVariables(config, variables)
}

// placeInImage is where a path of an Ansible project goes.
func placeInImage(source string) string {
	if first, rest, _ := strings.Cut(filepath.ToSlash(filepath.Clean(source)), "/"); first == ansible.CollectionsFolder {
		return path.Join(imageCollections, rest)
	}
	return path.Join(ansible.Home, source)
}
