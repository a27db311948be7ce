package helm

import "github.com/opwright/opwright/internal/format/watches"

const reachSchema = `{"type": "object", "additionalProperties": false, "properties": {
	"namespaces": {"type": "array", "items": {"type": "string"}}, "kinds": {"type": "array", "items": {"type": "string"}}}}`

// Keys describes what it adds to watches.yaml.
func Keys() ([]watches.Key, error) {
	return watches.Describe(format(), []watches.Key{
		{Name: "chart", Schema: watches.Text, Default: watches.Needed, Meaning: "A folder or a `.tgz`, relative to the working directory. Changes to its files are picked up within about 2 s"},
		{Name: "overrideValues", Schema: watches.Map, Default: watches.Unset, Meaning: "Values that win over every resource's `spec`"},
		{Name: "reach", Schema: reachSchema, Default: "what the chart's author wrote", Meaning: "The `namespaces` and the cluster-scoped or RBAC `kinds` that [resources may ask for](../security.md#reach), as lists. `\"*\"` stands for all"},
		{Name: "dryRunOption", Schema: watches.Text, Default: watches.Unset, Meaning: "Accepted and unused: `lookup` always reaches the cluster"},
	})
}
