package watches

import (
	"fmt"
	"maps"
	"slices"
)

// Key describes one key of an entry, for the manual and for editors.
type Key struct {
	Name string
	// Schema is JSON Schema for its value.
	Schema           string
	Default, Meaning string
}

// Schemas of values.
const (
	Text    = `{"type": "string"}`
	Switch  = `{"type": "boolean"}`
	Map     = `{"type": "object"}`
	Time    = `{"type": ["string", "integer"], "pattern": "^(0|(\\d+(\\.\\d+)?(ns|us|ms|s|m|h))+|.*\\$.*)$"}`
	Unset   = "none"
	Needed  = "required"
	aSelect = `{"type": "object", "additionalProperties": false, "properties": {"matchLabels": {"type": "object"}, "matchExpressions": {"type": "array"}}}`
)

// Shared are the keys of all runtimes.
var Shared = []Key{
	{"group", Text, "the core group", "The API group of the kind to watch"},
	{"version", Text, Needed, "Its version"},
	{"kind", Text, Needed, "The kind"},
	{"selector", aSelect, "everything", "`matchLabels` and `matchExpressions` on the resource"},
	{"reconcilePeriod", Time, "the flag", "Like `30s`. A resource's annotation outranks it"},
	{"serviceAccount", Text, "the operator's own", "The [account](../security.md#a-service-account-for-each-tenant) of the resource's namespace that the work is done as"},
	{"watchDependentResources", Switch, "`true`", "With `false`, only periodic passes notice drift"},
}

// Describe returns a format's own keys, once it has seen that they and the shared ones are those that Load reads.
func Describe[T any](format Format[T], own []Key) ([]Key, error) {
	read := (&Watch{}).keys()
	maps.Copy(read, format.Keys(new(T)))
	var described []string
	for _, key := range slices.Concat(Shared, own) {
		described = append(described, key.Name)
	}
	if slices.Sort(described); !slices.Equal(described, slices.Sorted(maps.Keys(read))) {
		return nil, fmt.Errorf("the keys %v are read, but %v are described", slices.Sorted(maps.Keys(read)), described)
	}
	return own, nil
}
