package ansible

import (
	"cmp"
	"math"
	"runtime"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/opwright/opwright/internal/runtime/slots"
)

const (
	// What the operator and the warm worker take, and each run of a large role beside them.
	baseMemory = 160 << 20
	runMemory  = 96 << 20
	// With memory to spare, this many more runs may start for other namespaces while slow ones wait.
	spareRuns = 8
)

// capacity is how many runs may go on at once. Asked is the most that the user allowed any one kind.
func (f *flags) capacity(asked, kinds int) slots.Limits {
	if f.maxRuns > 0 {
		return slots.Limits{Usual: f.maxRuns, Most: f.maxRuns}
	}
	memory, err := memlimit.FromCgroup()
	if err != nil {
		memory = math.MaxInt64
	}
	// GOMAXPROCS follows the container's CPU limit.
	usual := max(runtime.GOMAXPROCS(0), asked)
	most := fit(usual+kinds+spareRuns, int64(min(memory, math.MaxInt64)))
	return slots.Limits{Usual: min(usual, most), Most: most}
}

// kindCapacity holds a kind to what the user asked for it, since a role may rely on running alone.
func kindCapacity(asked int, all slots.Limits) slots.Limits {
	return slots.Limits{Usual: cmp.Or(asked, runtime.NumCPU()), Most: cmp.Or(asked, all.Most)}
}

func fit(runs int, memory int64) int {
	return int(max(1, min(int64(runs), (memory-baseMemory)/runMemory)))
}
