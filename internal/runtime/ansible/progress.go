package ansible

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/opwright/opwright/internal/format/passes"
)

const (
	progressTick    = 250 * time.Millisecond
	progressTimeout = 5 * time.Second
	// The first task that lasts this long is reported. Each further one must last this much longer, so that writes stay few.
	slowTaskStep = time.Second
	maxSlowTask  = 30 * time.Second
	// A run of only short tasks is reported at intervals that double from the first of these to the second.
	minShortTasks, maxShortTasks = 3 * time.Second, time.Minute
	// A module's write to a resource follows its read within this time.
	readToWrite = 3 * time.Second
)

// progress is the task that a run is at.
type progress struct {
	// mu also keeps the report from overlapping with the tracker, since both update the pass's copy of its resource.
	mu   sync.Mutex
	task passes.Task
	// heldUntil is zero until the task touches its own resource.
	heldUntil time.Time
}

func (p *progress) startTask(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.task, p.heldUntil = passes.Task{Name: name, Began: time.Now()}, time.Time{}
}

// holdOff is for a task that reads or writes the run's own resource. A report to the status between the two would make
// its write conflict. A task that only goes on reading is waiting, and is reported after all.
func (p *progress) holdOff(writes bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if writes {
		p.heldUntil = time.Now().Add(math.MaxInt64)
	} else if p.heldUntil.IsZero() {
		p.heldUntil = time.Now().Add(readToWrite)
	}
}

// startReportingProgress tells `opwright why` of the run's tasks until stop is called.
func (r *run) startReportingProgress() (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	var reporting sync.WaitGroup
	reporting.Go(func() {
		pace := &pacer{began: time.Now(), reportedAt: time.Now()}
		for ticks := time.Tick(progressTick); ctx.Err() == nil; {
			select {
			case <-ticks:
				r.reportProgress(pace)
			case <-ctx.Done():
			}
		}
	})
	return func() {
		cancel()
		reporting.Wait()
	}
}

func (r *run) reportProgress(pace *pacer) {
	r.progress.mu.Lock()
	defer r.progress.mu.Unlock()
	if r.progress.task.Began.IsZero() || time.Now().Before(r.progress.heldUntil) {
		return
	}
	if task, due := pace.next(time.Now(), r.progress.task); due {
		ctx, cancel := context.WithTimeout(r.ctx, progressTimeout)
		defer cancel()
		task.Name = r.secrets.text(task.Name)
		r.ReportTask(ctx, task)
	}
}

// pacer decides when a run's task is worth a write.
type pacer struct {
	began, reportedAt time.Time
	// reported is the slow task on record, if there is one, and lastSeen when it was last the present one.
	reported  passes.Task
	lastSeen  time.Time
	slowTasks int
}

// next returns what to report, if anything is due. A short task is returned without its start, since it will soon be over.
func (p *pacer) next(now time.Time, task passes.Task) (report passes.Task, due bool) {
	slow := min(slowTaskStep*time.Duration(p.slowTasks+1), maxSlowTask)
	switch {
	case task == p.reported:
		p.lastSeen, due = now, !now.Before(passes.Progress{Since: p.began, At: p.reportedAt}.Renewal())
	case now.Sub(task.Began) >= slow:
		p.reported, p.lastSeen, due = task, now, true
		p.slowTasks++
	case p.reported != passes.Task{}:
		due = now.Sub(p.lastSeen) >= slow
	default:
		due = now.Sub(p.reportedAt) >= min(max(p.reportedAt.Sub(p.began), minShortTasks), maxShortTasks)
	}
	if !due {
		return passes.Task{}, false
	}
	p.reportedAt = now
	if task != p.reported {
		p.reported, task.Began = passes.Task{}, time.Time{}
	}
	return task, true
}
