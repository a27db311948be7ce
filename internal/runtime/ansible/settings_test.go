package ansible

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opwright/opwright/internal/format/watches"
)

func load(t *testing.T, keys string) (settings, error) {
	t.Chdir(t.TempDir())
	for _, folder := range []string{"roles/a", "roles/b", "path/b", "path/roles/c", "d", "installed/ansible_collections/n/c/roles/e", "site.yml"} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile("watches.yaml", []byte("- version: v1\n  kind: A\n  "+strings.ReplaceAll(keys, "; ", "\n  ")), 0o600); err != nil {
		t.Fatal(err)
	}
	entries, _, err := watches.Load("watches.yaml", format(searchPaths{roles: "missing:path", collections: "installed"}))
	if err != nil {
		return settings{}, err
	}
	return entries[0].Settings, nil
}

func TestContentIsFound(t *testing.T) {
	for keys, want := range map[string]string{
		"role: a": "roles/a", "role: b": "path/b", "role: c": "path/roles/c", "role: d": "d",
		"role: n.c.e": "installed/ansible_collections/n/c/roles/e", "role: nowhere; playbook: site.yml": "site.yml",
	} {
		s, err := load(t, keys)
		if want, _ = filepath.Abs(want); err != nil || s.content.role+s.content.playbook != want {
			t.Errorf("%s gives %q, %v, want %s", keys, s.content.role+s.content.playbook, err, want)
		}
	}
}

func TestEnvironmentIsExpanded(t *testing.T) {
	t.Setenv("NAME", "a")
	s, err := load(t, "role: ${NAME}; vars: {set: $NAME, unset: '$NOT_SET', number: 12345678901}")
	if got := fmt.Sprint(s.content.vars); err != nil || got != "map[number:12345678901 set:a unset:${NOT_SET}]" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	for keys, want := range map[string]string{
		"vars: {a: 1}":                           "watches.yaml:1: role or playbook is missing",
		"role: nowhere":                          "watches.yaml:3: role: nowhere was not found",
		"playbook: none.yml":                     "watches.yaml:3: playbook:",
		"role: a; finalizer: {role: a}":          "watches.yaml:4: name is missing",
		"role: a; finalizer: {name: f}":          "watches.yaml:4: finalizer: it needs a playbook, a role or vars",
		"role: a; finalizer: {name: f, role: z}": "watches.yaml:4: role: z was not found",
		"role: a; runTimeout: long":              "watches.yaml:4: runTimeout:",
	} {
		if _, err := load(t, keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives the error %v, want %s", keys, err, want)
		}
	}
}
