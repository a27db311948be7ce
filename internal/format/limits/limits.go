// Package limits has the bounds on what the runtimes take from a chart or a resource. docs/limits.md states them.
package limits

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// The bounds on a chart.
const (
	ChartBytes     = 64 << 20
	ArchiveNesting = 16
)

// The bounds on one render. Its memory is bounded by the flag --render-memory.
const (
	RenderCPU  = 30 * time.Second
	RenderTime = 3 * time.Minute
	// RenderStack holds about 1,000 levels of include, which is where Helm stops one template that includes itself.
	RenderStack = 16 << 20
	Lookups     = 256
	Draws       = 10_000
	DrawLength  = 1 << 20
)

// The bounds on a release record, unpacked. A tenant can write one, and 1 MiB of gzip can hold a gigabyte.
const (
	RecordBytes  = 16 << 20
	RecordValues = 4 * SpecValues
)

// RunOutputBytes is how much one Ansible run may print.
const RunOutputBytes = 256 << 20

// SpecDepth is how many maps and lists may lie within each other in a spec.
const SpecDepth = 100

// SpecValues is how many maps, lists and scalars a spec may have. Each takes far more memory than its text does.
const SpecValues = 20_000

// CheckSpec refuses a spec that has too many values, or is nested too deeply.
func CheckSpec(spec map[string]any) error {
	if n := count(spec); n > SpecValues {
		return fmt.Errorf("spec has %d values, and may have %d: give its large parts as strings, or in ConfigMaps", n, SpecValues)
	}
	for _, key := range slices.Sorted(maps.Keys(spec)) {
		if deeper(spec[key], SpecDepth-1) {
			return fmt.Errorf("spec.%s is nested more than %d levels deep: flatten it, or give that part as a string", key, SpecDepth)
		}
	}
	return nil
}

func deeper(value any, levels int) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, item := range value {
			if levels == 0 || deeper(item, levels-1) {
				return true
			}
		}
	case []any:
		for _, item := range value {
			if levels == 0 || deeper(item, levels-1) {
				return true
			}
		}
	}
	return false
}

func count(value any) int {
	n := 1
	switch value := value.(type) {
	case map[string]any:
		for _, item := range value {
			n += count(item)
		}
	case []any:
		for _, item := range value {
			n += count(item)
		}
	}
	return n
}
