package operator

import (
	"math"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// limitMemory has the collector work harder near the container's limit. Left alone, it lets the heap reach twice what is in use.
func limitMemory() {
	limit, err := memlimit.FromCgroup()
	if err == nil && limit < math.MaxInt64 && os.Getenv("GOMEMLIMIT") == "" {
		// The rest is for the program's own pages.
		debug.SetMemoryLimit(int64(limit / 5 * 4))
	}
}
