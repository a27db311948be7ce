package ansible

import (
	"cmp"
	"errors"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/opwright/opwright/internal/format/variables"
	"github.com/opwright/opwright/internal/format/watches"
)

const defaultArtifacts = 20

// settings are the Ansible keys of one entry of watches.yaml.
type settings struct {
	content   content
	finalizer finalizer
	variables variables.Options
	blacklist []schema.GroupVersionKind
	artifacts int
	timeout   time.Duration

	manageStatus, watchClusterScoped, watchAnnotations, watchInputs, specOverrides bool
}

type finalizer struct {
	name string
	content
}

func format(search searchPaths) watches.Format[settings] {
	return watches.Format[settings]{
		Keys: (*settings).keys, Expand: expandEnvironment,
		Complete: func(entry *watches.Entry[settings], item watches.Value) error {
			return entry.Settings.complete(item, search)
		},
	}
}

// expandEnvironment leaves a variable that is not set as it is.
func expandEnvironment(text string) string {
	return os.Expand(text, func(name string) string {
		if value, set := os.LookupEnv(name); set {
			return value
		}
		return "${" + name + "}"
	})
}

func (s *settings) keys() watches.Keys {
	s.manageStatus, s.variables = true, variables.Options{SnakeCase: true, MarkUnsafe: true}
	return s.content.keys(watches.Keys{
		"manageStatus":                watches.Into(&s.manageStatus),
		"snakeCaseParameters":         watches.Into(&s.variables.SnakeCase),
		"markUnsafe":                  watches.Into(&s.variables.MarkUnsafe),
		"specOverrides":               watches.Into(&s.specOverrides),
		"watchClusterScopedResources": watches.Into(&s.watchClusterScoped),
		"watchAnnotationsChanges":     watches.Into(&s.watchAnnotations),
		"watchInputs":                 watches.Into(&s.watchInputs),
		"maxRunnerArtifacts":          watches.Into(&s.artifacts),
		"blacklist":                   watches.Into(&s.blacklist),
		"runTimeout":                  watches.Duration(&s.timeout),
		"finalizer": func(v watches.Value) error {
			f := &s.finalizer
			if err := v.Fields(f.keys(watches.Keys{"name": watches.Into(&f.name)}), "name"); err != nil {
				return err
			}
			if f.isEmpty() && len(f.vars) == 0 {
				return errors.New("it needs a playbook, a role or vars")
			}
			return nil
		},
	})
}

func (s *settings) complete(item watches.Value, search searchPaths) error {
	if s.content.isEmpty() {
		return item.Errorf("role or playbook is missing, add one to this entry")
	}
	s.artifacts = cmp.Or(s.artifacts, defaultArtifacts)
	err := s.content.locate(search)
	if s.finalizer.isEmpty() {
		s.finalizer.playbook, s.finalizer.role = s.content.playbook, s.content.role
		return err
	}
	return errors.Join(err, s.finalizer.locate(search))
}
