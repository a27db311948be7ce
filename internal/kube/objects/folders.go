package objects

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opwright/opwright/internal/fsutil"
)

// ReadFolders reads the YAML and JSON files below some folders, which may also be single files.
func ReadFolders(warn func(format string, args ...any), folders ...string) (all []Object, err error) {
	for _, folder := range folders {
		info, err := os.Stat(folder)
		if err != nil {
			return nil, err
		}
		only := "."
		if !info.IsDir() {
			folder, only = filepath.Split(folder)
		}
		tree, err := fsutil.Read(cmp.Or(folder, "."), only)
		if err != nil {
			return nil, err
		}
		for _, name := range fsutil.Names(tree) {
			if !IsManifest(name) || strings.HasPrefix(strings.ToLower(filepath.Base(name)), "kustomiz") {
				continue
			}
			found, err := Parse(filepath.Join(folder, name), tree[name])
			if errors.Is(err, ErrNoObject) {
				warn("%v, so it is left out", err)
			} else if err != nil {
				return nil, err
			}
			all = append(all, found...)
		}
	}
	return all, nil
}

// IsManifest goes by a file's name.
func IsManifest(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}
