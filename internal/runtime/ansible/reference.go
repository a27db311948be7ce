package ansible

import (
	"fmt"

	"github.com/opwright/opwright/internal/format/watches"
)

// Keys describes what it adds to watches.yaml.
func Keys() ([]watches.Key, error) {
	const finalizer = `{"type": "object", "required": ["name"], "additionalProperties": false, "properties": {"name": ` + watches.Text +
		`, "playbook": ` + watches.Text + `, "role": ` + watches.Text + `, "vars": ` + watches.Map + `}}`
	var keys []watches.Key
	for _, key := range [][4]string{
		{"playbook", watches.Text, "this or `role`", "A playbook's path"},
		{"role", watches.Text, "this or `playbook`", "An absolute path, `namespace.collection.role`, or a name in the roles path or `roles/`"},
		{"vars", watches.Map, watches.Unset, "Extra variables, which win over the resource's"},
		{"finalizer", finalizer, watches.Unset, "`name`, and a `playbook`, a `role` or `vars`. With only `vars`, the main content runs again"},
		{"manageStatus", watches.Switch, "`true`", "Write conditions. Those of a built-in kind are never written"},
		{"snakeCaseParameters", watches.Switch, "`true`", "Turn the spec's keys into snake case"},
		{"markUnsafe", watches.Switch, "`true`", "`false` lets text in a resource be evaluated as Jinja, and so lets its author run code in the operator"},
		{"specOverrides", watches.Switch, "`false`", "`true` lets any key of the spec replace a variable that the role sets itself"},
		{"watchAnnotationsChanges", watches.Switch, "`false`", "Edits to annotations start a run"},
		{"watchClusterScopedResources", watches.Switch, "`false`", "Also watch cluster-scoped dependents of a namespaced resource"},
		{"watchInputs", watches.Switch, "`false`", "Run again when a Secret or ConfigMap, or a list of them, that the last run read changes"},
		{"blacklist", `{"type": "array", "items": ` + watches.Map + `}`, watches.Unset, "`group`, `version` and `kind` of dependents not to watch"},
		{"runTimeout", watches.Time, "the flag", "How long one run may take"},
		{"maxRunnerArtifacts", `{"type": "integer"}`, fmt.Sprint(defaultArtifacts), "Outputs kept for each resource"},
	} {
		keys = append(keys, watches.Key{Name: key[0], Schema: key[1], Default: key[2], Meaning: key[3]})
	}
	return watches.Describe(format(searchPaths{}), keys)
}
