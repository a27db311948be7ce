// Package scaffold starts projects and adds to them. It works in the working directory, as kubebuilder's plugins do.
package scaffold

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kit/ansible"
)

// Scaffolding reads and changes only these.
var staged = []string{
	"PROJECT", "Makefile", "Dockerfile", "README.md", ".gitignore", ".dockerignore", ".golangci.yml", "go.mod", "watches.yaml", "requirements.yml",
	"api", "cmd", "config", "grafana", "hack", "helm-charts", "internal", "playbooks", "roles", "test",
}

// atomically runs change in a copy of the project, and takes over the result only if all went well.
func atomically(change func() error) (written []string, err error) {
	home, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	before, err := fsutil.Read(".", staged...)
	if err != nil {
		return nil, err
	}
	after, err := inCopy(before, change)
	if err = errors.Join(err, os.Chdir(home)); err != nil {
		return nil, err
	}
	maps.DeleteFunc(after, func(path string, text []byte) bool {
		old, existed := before[path]
		return existed && bytes.Equal(old, text)
	})
	return slices.Sorted(maps.Keys(after)), fsutil.Write(".", after)
}

func inCopy(tree map[string][]byte, change func() error) (map[string][]byte, error) {
	stage, err := os.MkdirTemp("", "opwright-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(stage)
	if err := errors.Join(fsutil.Write(stage, tree), linkAnsibleFolders(stage), os.Chdir(stage)); err != nil {
		return nil, err
	}
	if err := change(); err != nil {
		return nil, err
	}
	return fsutil.Read(".", staged...)
}

// linkAnsibleFolders shows the copy where else the project keeps roles, since the generated rules cover those too.
func linkAnsibleFolders(stage string) error {
	search := ansible.ReadConfig(ansible.ConfigFile).Search()
	for _, path := range slices.Concat(search.Roles, search.Collections, []string{ansible.ConfigFile}) {
		top, _, _ := strings.Cut(path, string(filepath.Separator))
		isThere := slices.Contains(staged, top) || fsutil.Exists(filepath.Join(stage, top))
		if isThere || !filepath.IsLocal(path) || !fsutil.Exists(top) {
			continue
		}
		original, _ := filepath.Abs(top)
		if err := os.Symlink(original, filepath.Join(stage, top)); err != nil {
			return err
		}
	}
	return nil
}

// insert puts lines before a scaffold marker, at its indentation, or else at the end of the file.
func insert(path, marker string, lines ...string) error {
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text, newline := string(old), "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	at := strings.Index(text, "+kubebuilder:scaffold:"+marker)
	if at < 0 {
		text = strings.TrimRight(text, "\r\n") + newline
		at = len(text)
	}
	start := strings.LastIndexByte(text[:at], '\n') + 1
	// The items of the list decide, since a comment may stand anywhere.
	indent := ""
	if item := firstItem.FindStringSubmatch(text); item != nil {
		indent = item[1]
	}
	return os.WriteFile(path, []byte(text[:start]+indent+strings.Join(lines, newline+indent)+newline+text[start:]), 0o644)
}

var firstItem = regexp.MustCompile(`(?m)^\x{feff}?( *)- `)
