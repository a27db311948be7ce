package ansible

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/runtime/ansible/proxy"
)

const (
	// A task that reads a resource again after this long, and has not written to it meanwhile, is waiting for it.
	pollingAfter = 2 * time.Second
	// Resources that wait for each other would otherwise stop each other's runs for ever.
	maxGiveWays = 3
)

// gaveWayError ends a run that holds the only slot which the resource that it waits for could get.
type gaveWayError struct{ to kube.ID }

func (e gaveWayError) Error() string {
	return fmt.Sprintf("the run was stopped and will be repeated, since it waits for %s %s, which had no slot to run in: "+
		"raise the operator's memory limit, --max-concurrent-runs or --max-concurrent-reconciles", e.to.Kind, e.to.Name)
}

// polls notices when a task waits for other resources of this operator, as a parent does for its child.
type polls struct {
	mu sync.Mutex
	// firstRead has the resources that the present task has read.
	firstRead map[kube.ID]time.Time
	repeats   repeats
}

// notePoll takes in an answered request.
func (r *run) notePoll(call *proxy.Call) {
	r.polls.mu.Lock()
	defer r.polls.mu.Unlock()
	if r.DryRun && r.polls.repeats.isWait(call) {
		r.cancel(errWaits)
	}
	if !slices.Contains(r.settings.variables.Kinds, call.GVK().GroupKind()) {
		return
	}
	var awaited []kube.ID
	for _, object := range call.Objects {
		id := kube.RefTo(object).ID()
		isChild, _ := r.Owner.Claim(object)
		first, known := r.polls.firstRead[id]
		switch {
		case id == r.Owner.ID() || call.Name == "" && !isChild || r.gaveWay[id] >= maxGiveWays:
		case !known || call.Writes():
			r.polls.firstRead[id] = time.Now()
		case time.Since(first) >= pollingAfter:
			awaited = append(awaited, id)
		}
	}
	if starved, deadlocked := r.queue.Await(r.Owner.Key(), awaited); deadlocked {
		r.gaveWay[starved]++
		r.cancel(gaveWayError{starved})
	}
}

// forgetPolls comes at the start of each task.
func (r *run) forgetPolls() {
	r.polls.mu.Lock()
	defer r.polls.mu.Unlock()
	clear(r.polls.firstRead)
	r.polls.repeats = repeats{}
	r.queue.Await(r.Owner.Key(), nil)
}
