// Package variables turns a resource into the extra variables of a run.
package variables

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/opwright/opwright/internal/format/limits"
)

var (
	// An extra variable of such a name would choose the interpreter, the connection or the user of every task.
	ansiblePrefix = regexp.MustCompile(`^_?ansible_`)
	// These are Ansible's own too. Which of them an extra variable replaces differs between its versions.
	magicNames = []string{
		"group_names", "groups", "hostvars", "inventory_dir", "inventory_file", "inventory_hostname", "inventory_hostname_short",
		"item", "lookup", "omit", "play_hosts", "playbook_dir", "role_names", "role_path", "role_uuid", "vars",
	}
	plainName = regexp.MustCompile(`^[\w.:-]*$`)
)

// Options are the keys of watches.yaml that bear on variables.
type Options struct {
	SnakeCase, MarkUnsafe bool
	// Kinds are all that the operator watches. A role that serves several must be able to tell which one it has.
	Kinds []schema.GroupKind
}

// Variables are those that one resource gives.
type Variables struct {
	// Spec has a variable for each key of the spec, and Keys has the key behind each of those.
	Spec map[string]any
	Keys map[string]string
	// Resource has the variables that describe the resource as a whole.
	Resource map[string]any
	// Notes tell of keys that give no variable.
	Notes []string
}

// Of returns a resource's variables, ready to be written as JSON.
func Of(resource *unstructured.Unstructured, options Options) (Variables, error) {
	if err := limits.CheckResource(resource.Object); err != nil {
		return Variables{}, err
	}
	spec, isMap := resource.Object["spec"].(map[string]any)
	if !isMap {
		spec = map[string]any{}
	}
	kind := resource.GroupVersionKind().GroupKind()
	kinds := append([]schema.GroupKind{kind}, options.Kinds...)

	var v Variables
	c := &converter{Options: options, path: []string{"spec"}}
	v.Spec, v.Keys = c.convertMap(spec)
	for _, name := range slices.Sorted(maps.Keys(v.Spec)) {
		if name == "" {
			c.refuse(name, "gives a variable with no name")
		} else if isReserved(name, kinds) {
			c.note("spec cannot set the variable %.100s, which is Ansible's or the operator's own", name)
			delete(v.Spec, name)
			delete(v.Keys, name)
		}
	}

	whole := maps.Clone(resource.Object)
	whole["spec"] = spec
	c.SnakeCase, c.path = false, nil
	whole, _ = c.convertMap(whole)
	// Few kinds allow a name that could be a template. Any other name is left plain, as Operator SDK leaves it.
	c.MarkUnsafe = c.MarkUnsafe && !plainName.MatchString(resource.GetName())
	meta := c.convert(map[string]any{"name": resource.GetName(), "namespace": resource.GetNamespace()})
	v.Resource = map[string]any{wholeName(kind): whole, wholeName(kind) + "_spec": whole["spec"], "ansible_operator_meta": meta}
	v.Notes = c.notes
	return v, c.err
}

var underscores = strings.NewReplacer(".", "_", "-", "_")

// wholeName is the variable that holds a whole resource of a kind.
func wholeName(kind schema.GroupKind) string {
	return underscores.Replace("_" + kind.Group + "_" + strings.ToLower(kind.Kind))
}

func isReserved(name string, kinds []schema.GroupKind) bool {
	holdsResource := func(kind schema.GroupKind) bool { return strings.TrimSuffix(name, "_spec") == wholeName(kind) }
	return ansiblePrefix.MatchString(name) || slices.Contains(magicNames, name) || slices.ContainsFunc(kinds, holdsResource)
}
