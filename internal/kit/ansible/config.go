// Package ansible reads a project as Ansible would: its ansible.cfg, its requirements, and the files that a playbook leads to.
package ansible

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opwright/opwright/internal/fsutil"
)

const (
	// Home is the project's folder in an image.
	Home = "/opt/ansible"
	// ConfigFile is a project's own settings.
	ConfigFile = "ansible.cfg"
)

// The folders that are searched in every project.
const (
	RolesFolder       = "roles"
	CollectionsFolder = "collections"
)

// The variables that tell Ansible where things are.
const (
	ConfigVariable      = "ANSIBLE_CONFIG"
	RolesVariable       = "ANSIBLE_ROLES_PATH"
	CollectionsVariable = "ANSIBLE_COLLECTIONS_PATH"
)

// Config is the section [defaults] of an ansible.cfg. The zero value stands for no file.
type Config struct {
	// Path is empty if there is no file.
	Path     string
	defaults map[string]string
}

// ReadConfig reads the first of some files that exists. A mistake in it is left for Ansible to report.
func ReadConfig(candidates ...string) Config {
	for _, path := range candidates {
		if text, err := os.ReadFile(path); err == nil {
			return Config{Path: path, defaults: parseDefaults(string(text))}
		}
	}
	return Config{}
}

func parseDefaults(text string) map[string]string {
	defaults, inDefaults := map[string]string{}, false
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, " ;")
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") {
			inDefaults = strings.HasPrefix(line, "[defaults]")
		} else if at := strings.IndexAny(line, "=:"); inDefaults && at > 0 && line[0] != '#' && line[0] != ';' {
			defaults[strings.ToLower(strings.TrimSpace(line[:at]))] = strings.Trim(line[at+1:], " \t\"'")
		}
	}
	return defaults
}

// paths gives a setting's list. A path in the project is relative, even if it is written as it is in the image.
func (c Config) paths(key string) (paths []string) {
	for _, path := range filepath.SplitList(c.defaults[key]) {
		path = InProject(strings.TrimSpace(path))
		if isRelative(path) {
			path = filepath.Join(filepath.Dir(c.Path), path)
		}
		paths = append(paths, path)
	}
	return paths
}

// InProject makes a path below Home relative, and returns any other as it is.
func InProject(path string) string {
	if rest, isBelow := strings.CutPrefix(path, Home+"/"); isBelow && !strings.HasPrefix(rest, ".ansible") {
		return rest
	}
	return path
}

// isRelative knows that Ansible expands a home folder and variables.
func isRelative(path string) bool { return strings.IndexAny(path, "/~$") != 0 }

// Roles lists the folders of roles that the file names.
func (c Config) Roles() []string { return c.paths("roles_path") }

// Collections lists the folders of collections that the file names.
func (c Config) Collections() []string {
	return append(c.paths("collections_path"), c.paths("collections_paths")...)
}

// Loads lists the project's folders from which the settings make Ansible load roles, collections and plugins.
func (c Config) Loads() (paths []string, err error) {
	add := func(key string, folders ...string) {
		for _, folder := range folders {
			switch {
			case !isRelative(folder) || !fsutil.Exists(folder):
			case filepath.IsLocal(folder) && folder != ".":
				paths = append(paths, folder)
			// This one often names the project or its parent. Sources tells which roles there are needed.
			case key != "roles_path":
				err = errors.Join(err, fmt.Errorf("%s in %s names %s: move that to a subfolder", key, c.Path, folder))
			}
		}
	}
	for _, folder := range c.Collections() {
		add("collections_path", collectionsIn(folder))
	}
	for _, key := range slices.Sorted(maps.Keys(c.defaults)) {
		if key == "roles_path" || key == "library" || key == "module_utils" || strings.HasSuffix(key, "_plugins") {
			add(key, c.paths(key)...)
		}
	}
	return paths, err
}

// Search is where roles and collections are looked for, in order.
type Search struct{ Roles, Collections []string }

// Search lists a project's own folders, and those that its settings name.
func (c Config) Search() Search {
	return Search{append(c.Roles(), RolesFolder), append(c.Collections(), CollectionsFolder)}
}

// Inherited is what Ansible would search in some environment and with some settings, were there no project.
func Inherited(getenv func(string) string, c Config) Search {
	home := cmp.Or(getenv("ANSIBLE_HOME"), "~/.ansible")
	first := func(variable string, configured []string, usual ...string) []string {
		if variable != "" {
			return filepath.SplitList(variable)
		} else if len(configured) > 0 {
			return configured
		}
		return usual
	}
	collections := cmp.Or(getenv(CollectionsVariable), getenv("ANSIBLE_COLLECTIONS_PATHS"))
	return Search{
		Roles:       first(getenv(RolesVariable), c.Roles(), home+"/roles", "/usr/share/ansible/roles", "/etc/ansible/roles"),
		Collections: first(collections, c.Collections(), home+"/collections", "/usr/share/ansible/collections"),
	}
}

// OnThisMachine is what Ansible searches here, outside the project.
func OnThisMachine() Search {
	home, _ := os.UserHomeDir()
	config := ReadConfig(os.Getenv(ConfigVariable), filepath.Join(home, ".ansible.cfg"), "/etc/ansible/ansible.cfg")
	return Inherited(os.Getenv, config)
}

// Then adds folders that are searched later.
func (s Search) Then(later Search) Search {
	return Search{slices.Concat(s.Roles, later.Roles), slices.Concat(s.Collections, later.Collections)}
}

// Variables tells Ansible of the folders. Place gives the full path of one that is relative.
//
// A variable replaces both the setting in ansible.cfg and Ansible's default, so each has to list all folders.
func (s Search) Variables(place func(relative string) string) map[string]string {
	join := func(folders []string) string {
		var full []string
		for _, folder := range folders {
			if isRelative(folder) {
				folder = place(folder)
			}
			if !slices.Contains(full, folder) {
				full = append(full, folder)
			}
		}
		return strings.Join(full, string(filepath.ListSeparator))
	}
	return map[string]string{RolesVariable: join(s.Roles), CollectionsVariable: join(s.Collections)}
}
