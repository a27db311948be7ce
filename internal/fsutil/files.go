// Package fsutil reads folders into memory, and writes them so that a failure leaves the old files as they were.
package fsutil

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Tree is the content of files by path.
type Tree = map[string][]byte

// Names lists a tree in order.
func Names(tree Tree) []string { return slices.Sorted(maps.Keys(tree)) }

// Exists reports whether anything has this path, even a broken link.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Read takes the files and folders of these names that a folder has, by their paths below it.
func Read(folder string, names ...string) (Tree, error) {
	tree := Tree{}
	for _, name := range names {
		root := filepath.Join(folder, name)
		// The dot makes it follow a root that is a link to a folder.
		if info, err := os.Stat(root); err == nil && info.IsDir() {
			root += string(filepath.Separator) + "."
		}
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() && entry.Name() == ".git" {
				return cmp.Or(err, fs.SkipDir)
			}
			if info, _ := os.Stat(path); info != nil && info.Mode().IsRegular() {
				below, _ := filepath.Rel(folder, path)
				tree[below], err = os.ReadFile(path)
			}
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return tree, nil
}

// Below returns the part of a tree that lies in one of its folders.
func Below(tree Tree, folder string) Tree {
	part := Tree{}
	for name, text := range tree {
		if below, found := strings.CutPrefix(name, filepath.Clean(folder)+"/"); found {
			part[below] = text
		}
	}
	return part
}

// Change is what is to be written and removed, by paths from the working directory. Nil content removes a file.
type Change map[string][]byte

// Add plans to write a tree into a folder.
func (c Change) Add(folder string, tree Tree) error {
	for name, text := range tree {
		if !filepath.IsLocal(name) {
			return fmt.Errorf("%s would lie outside %s", name, folder)
		}
		c[filepath.Join(folder, name)] = append([]byte{}, text...)
	}
	return nil
}

// Differing lists the paths at which the disk is not as planned.
func (c Change) Differing() []string {
	return slices.DeleteFunc(Names(c), func(path string) bool {
		old, err := os.ReadFile(path)
		return (err == nil) == (c[path] != nil) && bytes.Equal(old, c[path])
	})
}

// Apply writes all files aside, and only then renames them. It leaves a file alone that is as planned.
func (c Change) Apply() error {
	paths, aside := c.Differing(), map[string]string{}
	defer func() {
		for _, temporary := range aside {
			_ = os.Remove(temporary)
		}
	}()
	for _, path := range paths {
		if c[path] != nil {
			var err error
			if aside[path], err = writeAside(resolve(path), c[path]); err != nil {
				return err
			}
		}
	}
	for _, path := range paths {
		var err error
		if c[path] == nil {
			err = os.Remove(path)
		} else {
			err = os.Rename(aside[path], resolve(path))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func resolve(path string) string {
	target, _ := filepath.EvalSymlinks(path)
	return cmp.Or(target, path)
}

func writeAside(path string, text []byte) (temporary string, err error) {
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is in the way: it is not a plain file", path)
	} else if err == nil {
		mode = info.Mode().Perm()
	} else if bytes.HasPrefix(text, []byte("#!")) {
		mode = 0o755 // a role may run its own scripts in place
	}
	temporary = filepath.Join(filepath.Dir(path), ".opwright-"+rand.Text())
	return temporary, cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(temporary, text, mode))
}

// Write puts a tree into a folder.
func Write(folder string, tree Tree) error {
	change := Change{}
	if err := change.Add(folder, tree); err != nil {
		return err
	}
	return change.Apply()
}
