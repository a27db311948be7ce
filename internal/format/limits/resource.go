package limits

import (
	"fmt"
	"maps"
	"slices"
)

// ResourceValues is how many values a resource of an Ansible operator may hold. Each takes far more memory in a run than in JSON.
const ResourceValues = 50_000

// CheckResource refuses a resource that has too many values, or that is nested too deeply anywhere.
func CheckResource(object map[string]any) error {
	spec, _ := object["spec"].(map[string]any)
	if err := CheckSpec(spec); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if deeper(object[key], SpecDepth) {
			return fmt.Errorf("%s is nested more than %d levels deep: flatten it, or give that part as a string", key, SpecDepth)
		}
	}
	if count := values(object); count > ResourceValues {
		return fmt.Errorf("the resource has %d values, and may have %d: give the bulk of them as one string", count, ResourceValues)
	}
	return nil
}

func values(value any) int {
	count := 1
	switch value := value.(type) {
	case map[string]any:
		for _, item := range value {
			count += values(item)
		}
	case []any:
		for _, item := range value {
			count += values(item)
		}
	}
	return count
}
