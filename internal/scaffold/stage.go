// Package scaffold starts projects and adds to them. It works in the working directory, as kubebuilder's plugins do.
package scaffold

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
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
	before, err := readTree(staged...)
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
	return slices.Sorted(maps.Keys(after)), WriteFiles(".", after)
}

func inCopy(files map[string][]byte, change func() error) (map[string][]byte, error) {
	stage, err := os.MkdirTemp("", "opwright-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(stage)
	if err := errors.Join(WriteFiles(stage, files), os.Chdir(stage)); err != nil {
		return nil, err
	}
	if err := change(); err != nil {
		return nil, err
	}
	return readTree(staged...)
}

func readTree(roots ...string) (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, root := range roots {
		// The dot makes it follow a root that is a link to a folder.
		if info, err := os.Stat(root); err == nil && info.IsDir() {
			root += string(filepath.Separator) + "."
		}
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() && entry.Name() == ".git" {
				return cmp.Or(err, fs.SkipDir)
			}
			if info, _ := os.Stat(path); info != nil && info.Mode().IsRegular() {
				files[filepath.Clean(path)], err = os.ReadFile(path)
			}
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return files, nil
}

// WriteFiles writes files by their paths below a folder.
func WriteFiles(folder string, files map[string][]byte) error {
	for name, text := range files {
		if !filepath.IsLocal(name) {
			return fmt.Errorf("%s would lie outside %s", name, folder)
		}
		path, mode := filepath.Join(folder, name), fs.FileMode(0o644)
		// A role may run its own scripts in place.
		if bytes.HasPrefix(text, []byte("#!")) {
			mode = 0o755
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, text, mode)); err != nil {
			return err
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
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
