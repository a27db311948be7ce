package ansible

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/opwright/opwright/internal/kube/redact"
	"github.com/opwright/opwright/internal/runtime/ansible/proxy"
	"github.com/opwright/opwright/internal/runtime/controller"
)

// Preview runs the content in Ansible's check mode.
func (b *backend) Preview(ctx context.Context, p *controller.Pass) (redact.Secrets, error) {
	if b.owner = p.Owner; !slices.Contains(b.args, "--check") {
		b.args = append(b.args, "--check")
	}
	r := b.newRun(ctx, p, &b.settings.content)
	outcome := r.execute()
	if counts := outcome.counts; counts != nil {
		p.Did("", "%d of %d tasks would change something, and %d were skipped", counts.Changed, counts.OK, counts.Skipped)
	}
	if errors.Is(context.Cause(r.ctx), errWaits) {
		p.Did("", "The plan ends at the task %q, which waits for what only a real run brings about", r.progress.task.Name)
		outcome.err = nil
	}
	p.Did("", "Check mode cannot know all: it skips commands and modules that do not support it, "+
		"lists lack what the run would have written, and random values differ in a real run. "+
		"Tasks with `check_mode: false` did run, though their API writes were dry runs too")
	return r.secrets.values(), outcome.err
}

var errWaits = errors.New("a task of the preview waits")

// A task that makes one request this often in a row, with this pause between, is waiting.
const (
	waitingReads = 3
	waitingPause = 900 * time.Millisecond
)

// repeats follows the reads of a preview's present task. No pod starts in a preview, so a wait would last until it times out.
type repeats struct {
	request string
	last    time.Time
	count   int
}

// isWait takes in an answered request.
func (r *repeats) isWait(call *proxy.Call) bool {
	request := fmt.Sprint(call.Verb, call.Ref, call.Selector)
	if request != r.request || call.Writes() {
		*r = repeats{request: request}
	}
	if time.Since(r.last) >= waitingPause {
		r.count++
	}
	r.last = time.Now()
	return r.count >= waitingReads
}
