package renderer

import (
	"math"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"k8s.io/utils/lru"
)

const (
	// MinMemory is the least that a renderer can work with.
	MinMemory = 32 << 20

	// keepWarm is how long a renderer waits for its next job.
	keepWarm = 5 * time.Second

	// These are the memory of all renderers where the container has no limit, and the most that they get by default.
	uncontainedMemory = 256 << 20
	maxDefaultMemory  = 1 << 30
	// typicalMemory is about what a renderer takes for a large chart.
	typicalMemory = 40 << 20
	// sharedMemory is set aside for the program's own pages.
	sharedMemory = 32 << 20
)

// Pool starts renderers when there is work, and keeps them within one budget of memory.
type Pool struct {
	// memory is the budget, and container the limit that the operator and its renderers share.
	memory, container int64
	lanes             *lanes
	// fastest has, for each chart, the least CPU time that a render of it has taken.
	fastest *lru.Cache

	mu        sync.Mutex
	processes []*process
}

// NewPool starts no process yet. With a memory of zero, the renderers get half of the container's.
func NewPool(memory int64) *Pool {
	const charts = 64
	p := &Pool{memory: memory, container: math.MaxInt64, fastest: lru.New(charts)}
	if limit, err := memlimit.FromCgroup(); err == nil && limit < math.MaxInt64 {
		p.container = int64(limit)
	}
	if memory == 0 && p.container == math.MaxInt64 {
		p.memory = uncontainedMemory
	} else if memory == 0 {
		p.memory = min(max(p.container/2, MinMemory), maxDefaultMemory)
	}
	places := int(p.memory / typicalMemory)
	quick := max(1, min(runtime.GOMAXPROCS(0), places-places/3))
	p.lanes = newLanes(quick, max(1, min(quick, places-quick)))
	return p
}

// MaxResult is how much memory a release's objects may take in the operator, which holds several copies during a pass.
func (p *Pool) MaxResult() int { return int(p.memory / 8) }

// take returns a waiting renderer, or a new one.
func (p *Pool) take() (_ *process, isWarm bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, waiting := range p.processes {
		if !waiting.busy {
			waiting.busy = true
			waiting.expiry.Stop()
			return waiting, true, nil
		}
	}
	started, err := start(p.memory)
	if err != nil {
		return nil, false, err
	}
	started.busy, p.processes = true, append(p.processes, started)
	return started, false, nil
}

// put keeps a renderer for the next job.
func (p *Pool) put(done *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	done.busy = false
	done.expiry = time.AfterFunc(keepWarm, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.drop(func(other *process) bool { return other == done && !done.busy })
	})
}

// discard ends a renderer.
func (p *Pool) discard(spent *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop(func(other *process) bool { return other == spent })
}

// Close ends all renderers.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop(func(*process) bool { return true })
}

func (p *Pool) drop(goes func(*process) bool) {
	p.processes = slices.DeleteFunc(p.processes, func(one *process) bool {
		if !goes(one) {
			return false
		}
		one.kill()
		return true
	})
}

// verdict says whether a renderer may keep its memory.
type verdict uint8

const (
	fits      verdict = iota
	crowded           // it is the largest of several that do not fit together
	oversized         // it would not fit by itself
)

// account notes the memory of a busy renderer. If all together have too much, the waiting ones go first, and then the largest.
func (p *Pool) account(busy *process, memory int64) verdict {
	// An operator with a large fleet may leave less than the budget.
	room := min(p.memory, max(p.memory/4, p.container-usageOf(os.Getpid()).memory-sharedMemory))
	p.mu.Lock()
	defer p.mu.Unlock()
	busy.memory = memory
	if p.total() > room {
		p.drop(func(other *process) bool { return !other.busy })
	}
	isLarger := func(other *process) bool { return other.memory > memory }
	switch {
	case p.total() <= room || slices.ContainsFunc(p.processes, isLarger):
		return fits
	case memory > room:
		return oversized
	}
	return crowded
}

func (p *Pool) total() (memory int64) {
	for _, one := range p.processes {
		memory += one.memory
	}
	return memory
}
