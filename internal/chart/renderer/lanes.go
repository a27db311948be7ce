package renderer

import (
	"context"
	"errors"
	"sync"

	"k8s.io/utils/lru"
)

// ErrBusy means that no renderer can be had now, through no fault of the job.
var ErrBusy = errors.New("no renderer is free")

// maxQueued is how many slow jobs of one namespace may be running or waiting. Each holds the memory of its pass.
const maxQueued = 4

// lanes keep slow jobs out of the way of the others. A job starts in the quick lane, and must leave it if it takes long.
type lanes struct {
	// Each of these holds a token for each place that is taken.
	quick, slow chan struct{}
	// knownSlow has the keys of the jobs that did not end in the quick lane. Their next attempt does not start there.
	knownSlow *lru.Cache

	mu     sync.Mutex
	queued map[string]int // by namespace
}

func newLanes(quick, slow int) *lanes {
	const remembered = 4096
	return &lanes{
		quick: make(chan struct{}, quick), slow: make(chan struct{}, slow), knownSlow: lru.New(remembered), queued: map[string]int{},
	}
}

// ticket is one job's place in the lanes.
type ticket struct {
	lanes  *lanes
	caller Caller
	// held is the lane in which it has a place, or nil.
	held     chan struct{}
	isQueued bool
}

func (t *ticket) isSlow() bool { return t.held == t.lanes.slow }

// enter waits for a place.
func (t *ticket) enter(ctx context.Context) error {
	lane := t.lanes.quick
	if _, slow := t.lanes.knownSlow.Get(t.caller.Key); slow {
		if !t.queue() {
			return ErrBusy
		}
		t.caller.Yield()
		lane = t.lanes.slow
	}
	select {
	case lane <- struct{}{}:
		t.held = lane
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// markSlow sends this job's next attempt to the slow lane.
func (t *ticket) markSlow() { t.lanes.knownSlow.Add(t.caller.Key, nil) }

// moveOver takes a running job to the slow lane. It reports false if there is no place there.
func (t *ticket) moveOver() bool {
	t.markSlow()
	if !t.queue() {
		return false
	}
	select {
	case t.lanes.slow <- struct{}{}:
		t.leave()
		t.held = t.lanes.slow
		t.caller.Yield()
		return true
	default:
		return false
	}
}

func (t *ticket) queue() bool {
	t.lanes.mu.Lock()
	defer t.lanes.mu.Unlock()
	if !t.isQueued && t.lanes.queued[t.caller.Namespace] < maxQueued {
		t.lanes.queued[t.caller.Namespace]++
		t.isQueued = true
	}
	return t.isQueued
}

// leave gives up the place.
func (t *ticket) leave() {
	if t.held != nil {
		<-t.held
		t.held = nil
	}
}

// close follows the job's last attempt.
func (t *ticket) close() {
	t.leave()
	if !t.isQueued {
		return
	}
	t.lanes.mu.Lock()
	defer t.lanes.mu.Unlock()
	t.lanes.queued[t.caller.Namespace]--
	if t.lanes.queued[t.caller.Namespace] == 0 {
		delete(t.lanes.queued, t.caller.Namespace)
	}
}
