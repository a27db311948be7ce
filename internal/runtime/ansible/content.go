package ansible

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/opwright/opwright/internal/format/watches"
)

// content is what a run plays. After locate, one of its paths is absolute and the other empty.
type content struct {
	playbook, role string
	vars           map[string]any

	playbookAt, roleAt watches.Value
}

func (c *content) keys(keys watches.Keys) watches.Keys {
	keys["playbook"] = func(v watches.Value) error { c.playbookAt = v; return watches.Into(&c.playbook)(v) }
	keys["role"] = func(v watches.Value) error { c.roleAt = v; return watches.Into(&c.role)(v) }
	keys["vars"] = func(v watches.Value) error {
		c.vars = map[string]any{}
		return v.Each(func(name string, field watches.Value) error { c.vars[name] = field.Data; return nil })
	}
	return keys
}

func (c *content) isEmpty() bool { return c.playbook == "" && c.role == "" }

func (c *content) locate(search searchPaths) error {
	if c.playbook != "" {
		c.playbook, c.role = absolute(c.playbook), ""
		if _, err := os.Stat(c.playbook); err != nil {
			return c.playbookAt.Errorf("playbook: give a file, relative to the working directory: %w", err)
		}
		return nil
	}
	candidates := search.candidates(c.role)
	for _, candidate := range candidates {
		if info, err := os.Stat(candidate); err == nil && info.IsDir() {
			c.role = absolute(candidate)
			return nil
		}
	}
	return c.roleAt.Errorf("role: %s was not found, install it or correct its name; looked for %s", c.role, strings.Join(candidates, ", "))
}

// searchPaths are lists of folders, from the flags or else the environment.
type searchPaths struct{ roles, collections string }

func (s searchPaths) candidates(role string) (paths []string) {
	if filepath.IsAbs(role) {
		return []string{role}
	}
	if parts := strings.Split(role, "."); len(parts) == 3 {
		home, _ := os.UserHomeDir()
		usual := "/usr/share/ansible/collections" + string(filepath.ListSeparator) + filepath.Join(home, ".ansible/collections")
		for _, folder := range filepath.SplitList(cmp.Or(s.collections, usual)) {
			paths = append(paths, filepath.Join(folder, "ansible_collections", parts[0], parts[1], "roles", parts[2]))
		}
	}
	for _, folder := range filepath.SplitList(s.roles) {
		paths = append(paths, filepath.Join(folder, role), filepath.Join(folder, "roles", role))
	}
	return append(paths, filepath.Join("roles", role), role)
}

// environment has absolute paths, since runs work in folders of their own.
func (s searchPaths) environment() (variables []string) {
	for name, list := range map[string]string{"ANSIBLE_ROLES_PATH": s.roles, "ANSIBLE_COLLECTIONS_PATH": s.collections} {
		if list != "" {
			variables = append(variables, name+"="+strings.Join(absoluteList(list), string(filepath.ListSeparator)))
		}
	}
	return variables
}

func absoluteList(list string) []string {
	folders := filepath.SplitList(list)
	for i, folder := range folders {
		// Ansible expands these itself.
		if !strings.HasPrefix(folder, "~") && !strings.HasPrefix(folder, "$") {
			folders[i] = absolute(folder)
		}
	}
	return folders
}

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}
