package helm

import "github.com/opwright/opwright/internal/format/watches"

// Keys describes what it adds to watches.yaml.
func Keys() ([]watches.Key, error) {
	return watches.Describe(format(), []watches.Key{
		{Name: "chart", Schema: watches.Text, Default: watches.Needed, Meaning: "A folder or a `.tgz`, relative to the working directory. Changes to its files are picked up within about 2 s"},
		{Name: "overrideValues", Schema: watches.Map, Default: watches.Unset, Meaning: "Values that win over every resource's `spec`"},
		{Name: "dryRunOption", Schema: watches.Text, Default: watches.Unset, Meaning: "Accepted and unused: `lookup` always reaches the cluster"},
	})
}
