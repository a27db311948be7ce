package ansible

import (
	"context"
	"slices"

	"github.com/opwright/opwright/internal/kube/redact"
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
	p.Did("", "Check mode cannot know all: it skips commands and modules that do not support it, no task sees what an earlier one would have written, "+
		"and random values differ in a real run. Tasks with `check_mode: false` did run, though their API writes were dry runs too")
	return r.secrets.values(), outcome.err
}
