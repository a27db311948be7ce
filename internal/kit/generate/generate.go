// Package generate writes what follows from a project's sources: CRDs, RBAC, Go code and installers.
// It works in the project's folder, and needs no cluster and no other program but Go.
package generate

import (
	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kit/project"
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
	change, err := PlanManifests(p)
	if err != nil {
		return err
	}
	return change.Apply()
}

// PlanManifests returns what Manifests would write.
func PlanManifests(p *project.Project) (fsutil.Change, error) {
	if p.Kind() == project.Go {
		return goManifests()
	}
	change := fsutil.Change{}
	return change, contentManifests(p, change)
}
