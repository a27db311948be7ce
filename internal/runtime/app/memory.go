package app

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// limitMemory has the collector work harder for a large fleet, and near the container's limit.
// Left alone, it lets the heap reach twice what is in use.
func limitMemory() {
	limit, err := memlimit.FromCgroup()
	if err == nil && limit < math.MaxInt64 && os.Getenv("GOMEMLIMIT") == "" {
		// The rest is for the program's own pages.
		debug.SetMemoryLimit(int64(limit / 5 * 4))
	}
	if os.Getenv("GOGC") == "" {
		pace(100)
	}
}

// pace allows garbage of 20 MiB, or half of what is in use if that is more. It runs again after each collection.
func pace(percent int) {
	const allowance = 20 << 20
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	next := max(50, int(100*allowance/max(live[0].Value.Uint64(), allowance)))
	if next != percent {
		debug.SetGCPercent(next)
	}
	runtime.AddCleanup(new(*byte), pace, next)
}
