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

// The bounds on one render.
const (
	RenderedBytes = 16 << 20
	RenderedLines = 250_000
	RenderSteps   = 2_000_000
	RenderMemory  = 32 << 20
	RenderTime    = time.Minute
	// RenderFrames counts Go's stack frames, of which one include takes about 15.
	RenderFrames = 5000
	ValueBytes   = 16 << 20
	Draws        = 10_000
	DrawLength   = 1 << 20
)

// RunOutputBytes is how much one Ansible run may print.
const RunOutputBytes = 256 << 20

// SpecDepth is how many maps and lists may lie within each other in a spec.
const SpecDepth = 100

// CheckSpec refuses a spec that is nested too deeply.
func CheckSpec(spec map[string]any) error {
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
