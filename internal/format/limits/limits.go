// Package limits has the bounds on what the runtimes take from a chart or a resource. docs/limits.md states them.
package limits

import (
	"time"

	"github.com/opwright/opwright/internal/kube"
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
	RecordBytes = 16 << 20
	// RecordWeight leaves room for a spec, and for the defaults and the schema of a chart.
	RecordWeight = 3 * kube.MaxWeight
)

// RunOutputBytes is how much one Ansible run may print.
const RunOutputBytes = 256 << 20
