// Package programs finds the other programs of the kit.
package programs

import (
	"fmt"
	"os"
	"path/filepath"
)

// Folder is where this program is, and so where the others are. One on PATH could be Operator SDK's.
func Folder() string {
	self, _ := os.Executable()
	if target, err := filepath.EvalSymlinks(self); err == nil {
		self = target
	}
	return filepath.Dir(self)
}

// Find returns the path of one of them.
func Find(name string) (string, error) {
	path := filepath.Join(Folder(), name)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%s belongs beside opwright, where `make build` puts it: %w", name, err)
	}
	return path, nil
}
