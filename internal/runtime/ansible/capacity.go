package ansible

import (
	"math"
	"runtime"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// What the operator and the warm worker take, and each run of a large role beside them.
	baseMemory = 160 << 20
	runMemory  = 96 << 20
)

// capacity is how many runs may go on at once. Asked is the most that the user allowed any one kind.
func capacity(asked int) int {
	memory, err := memlimit.FromCgroup()
	if err != nil {
		memory = math.MaxInt64
	}
	// GOMAXPROCS follows the container's CPU limit.
	return fit(max(runtime.GOMAXPROCS(0), asked), int64(min(memory, math.MaxInt64)))
}

func fit(runs int, memory int64) int {
	return int(max(1, min(int64(runs), (memory-baseMemory)/runMemory)))
}
