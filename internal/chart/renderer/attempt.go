package renderer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/opwright/opwright/internal/format/limits"
)

const (
	lookEvery = 5 * time.Millisecond
	// A job may stay in the quick lane for this much CPU time, and for twice what its chart takes at best.
	basePatience = 150 * time.Millisecond
	// firstPatience is for a chart that has not been rendered yet.
	firstPatience = 500 * time.Millisecond
	// A job that keeps being ended for the memory of all renderers together fails at this attempt.
	maxAttempts = 4
)

// LimitError says that a job was ended for what it took.
type LimitError struct{ what string }

func (e *LimitError) Error() string { return e.what }

func pastLimit(format string, args ...any) error {
	const advice = ": look for a loop or a recursion without end, in the resource's values and in the templates that use them"
	return &LimitError{"the render " + fmt.Sprintf(format, args...) + advice}
}

func (p *Pool) outOfMemory() error {
	return &LimitError{pastLimit("needs more than the %d MiB of memory that renders share", p.memory>>20).Error() +
		". If it does need that much, raise the operator's memory limit or --render-memory"}
}

// errAgain ends an attempt that is to be made again.
var errAgain = errors.New("the job is tried again")

// run gets a job done. Reply answers the renderer's questions, on the caller's goroutine.
func (p *Pool) run(ctx context.Context, caller Caller, j *job, reply func(*message) answer) (*message, error) {
	t := &ticket{lanes: p.lanes, caller: caller}
	defer t.close()
	j.MaxResult = p.MaxResult()
	for range maxAttempts {
		if err := t.enter(ctx); err != nil {
			return nil, err
		}
		end, err := p.attempt(ctx, t, j, reply)
		t.leave()
		if _, exceeded := errors.AsType[*LimitError](err); exceeded {
			t.markSlow()
		}
		if !errors.Is(err, errAgain) {
			return end, err
		}
	}
	return nil, p.outOfMemory()
}

func (p *Pool) attempt(ctx context.Context, t *ticket, j *job, reply func(*message) answer) (*message, error) {
	child, isWarm, err := p.take()
	if err != nil {
		return nil, fmt.Errorf("%w, since none can be started: %w", ErrBusy, err)
	}
	before, done, stopped := child.usage(), make(chan struct{}), make(chan error, 1)
	go func() {
		err := p.watch(ctx, t, child, before.cpu+p.patience(j), before.cpu+limits.RenderCPU, done)
		if err != nil {
			child.kill()
		}
		stopped <- err
	}()
	end, lost := child.converse(j, reply)
	close(done)
	if cause := <-stopped; cause != nil || lost != nil {
		p.discard(child)
		if cause == nil {
			cause = p.explain(<-child.lastWords, lost, isWarm)
		}
		return nil, cause
	}
	after := child.usage()
	p.account(child, after.memory)
	p.put(child)
	if after.cpu-before.cpu < p.patience(j) {
		p.lanes.knownSlow.Remove(t.caller.Key)
	}
	if j.Resolve != nil && end.Result != nil {
		p.noteSpeed(j.Variant, after.cpu-before.cpu)
	}
	return end, nil
}

// watch returns nil when the job is done, and otherwise why it must be ended. The two durations are of the process's CPU time.
func (p *Pool) watch(ctx context.Context, t *ticket, child *process, slowAt, endAt time.Duration, done <-chan struct{}) error {
	ticks, deadline := time.Tick(lookEvery), time.After(limits.RenderTime)
	for {
		select {
		case <-done:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-deadline:
			return pastLimit("took more than %s", limits.RenderTime)
		case <-ticks:
		}
		used := child.usage()
		switch verdict := p.account(child, used.memory); {
		case verdict == oversized:
			return p.outOfMemory()
		case verdict == crowded:
			t.markSlow()
			return errAgain
		case used.cpu > endAt:
			return pastLimit("took more than %s of CPU time", limits.RenderCPU)
		case used.cpu > slowAt && !t.isSlow() && !t.moveOver():
			return errAgain
		}
	}
}

// explain says why a renderer ended by itself.
func (p *Pool) explain(lastWords string, lost error, isWarm bool) error {
	switch {
	case strings.Contains(lastWords, "stack overflow"):
		return pastLimit("overflowed its stack, as it does on a value that contains itself")
	case isWarm:
		// What earlier jobs left of its memory may be the cause, or it was ended while it waited.
		return errAgain
	case strings.Contains(lastWords, "out of memory") || strings.Contains(lastWords, "cannot allocate memory"):
		return p.outOfMemory()
	case lastWords != "":
		return fmt.Errorf("the renderer ended with %q", lastWords)
	}
	return fmt.Errorf("%w, since the last one was ended from outside: %w", ErrBusy, lost)
}

func (p *Pool) patience(j *job) time.Duration {
	if best, known := p.fastest.Get(j.Variant); known {
		return basePatience + 2*best.(time.Duration)
	}
	return firstPatience
}

// noteSpeed keeps the best time, which no resource can make worse.
func (p *Pool) noteSpeed(variant string, took time.Duration) {
	if best, known := p.fastest.Get(variant); !known || took < best.(time.Duration) {
		p.fastest.Add(variant, took)
	}
}
