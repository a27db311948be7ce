package ansible

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/opwright/opwright/internal/format/passes"
)

func TestProgressCostsFewWritesAndEndsUpRight(t *testing.T) {
	tasks := func(count int, each time.Duration) []time.Duration {
		return slices.Repeat([]time.Duration{each}, count)
	}
	for name, c := range map[string]struct {
		tasks      []time.Duration
		maxWrites  int
		endsAtSlow bool
	}{
		"a quick run":                     {tasks(8, 250*time.Millisecond), 0, false},
		"three minutes of short tasks":    {tasks(360, 500*time.Millisecond), 7, false},
		"ten minutes of middling tasks":   {tasks(120, 5*time.Second), 18, false},
		"an hour at one task":             {tasks(1, time.Hour), 8, true},
		"a slow task after many middling": {append(tasks(20, 2*time.Second), 10*time.Second), 7, true},
		"short tasks after a slow one":    {append(tasks(1, 30*time.Second), tasks(6, 500*time.Millisecond)...), 2, false},
	} {
		now := time.Now()
		pace, writes := &pacer{began: now, reportedAt: now}, 0
		var task, onRecord passes.Task
		for i, length := range c.tasks {
			task = passes.Task{Name: fmt.Sprint(i), Began: now}
			for ; now.Sub(task.Began) < length; now = now.Add(progressTick) {
				if report, due := pace.next(now, task); due {
					onRecord, writes = report, writes+1
				}
			}
		}
		if writes > c.maxWrites || c.endsAtSlow && onRecord != task || !c.endsAtSlow && !onRecord.Began.IsZero() {
			t.Errorf("%s: %d writes, of at most %d; the record has %v, and the run is at %v", name, writes, c.maxWrites, onRecord, task)
		}
	}
}
