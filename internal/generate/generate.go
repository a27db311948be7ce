// Package generate writes what follows from a project's sources: CRDs, RBAC, Go code and installers.
// It works in the project's folder, and needs no cluster and no other program but Go.
package generate

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/opwright/opwright/internal/project"
)

// All brings a project's generated code and manifests up to date.
func All(p *project.Project) error {
	if err := Code(p); err != nil {
		return err
	}
	return Manifests(p)
}

// Manifests writes CRDs and RBAC rules, and for Go the webhook configurations.
func Manifests(p *project.Project) error {
	if p.Kind() == project.Go {
		return goManifests()
	}
	return contentManifests(p)
}

// write leaves a file alone if it has this text, so that whoever watches it sees no change.
func write(path string, text []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, text) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o644)
}
