package ansible

import (
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/format/variables"
)

// extraVariables are a run's variables, by who chose them.
type extraVariables struct {
	// spec is what the resource's author chose, and fixed what she cannot change.
	spec, fixed map[string]any
	// undeclared has the spec's key behind each variable that must not replace one of the content's own.
	undeclared map[string]string
}

func (r *run) variables() (extraVariables, error) {
	// The spec is the one that this pass answers for, and the status the newest.
	resource := &unstructured.Unstructured{Object: maps.Clone(r.Resource.Object)}
	if status, has := r.Latest().Object["status"]; has {
		resource.Object["status"] = status
	}
	found, err := variables.Of(resource, r.settings.variables)
	if err != nil {
		return extraVariables{}, err
	}
	for _, note := range found.Notes {
		r.Warn("KeyIgnored", "%s", note)
	}
	fixed := found.Resource
	maps.Copy(fixed, r.settings.content.vars)
	maps.Copy(fixed, r.content.vars)
	// With `hash_behaviour = merge`, Ansible would mix the two.
	for name := range fixed {
		delete(found.Spec, name)
		delete(found.Keys, name)
	}
	return extraVariables{spec: found.Spec, fixed: fixed, undeclared: r.undeclared(found.Keys)}, nil
}
