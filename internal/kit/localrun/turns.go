package localrun

import (
	"context"
	"slices"
	"time"

	"github.com/opwright/opwright/internal/format/watches"
	"github.com/opwright/opwright/internal/kit/project"
	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/status"
)

// A sample may also be waiting for one of a later kind, so its turn ends after this time.
const turnPatience = 30 * time.Second

// Turns has an Ansible operator's samples applied kind by kind, in the order of its watches file, as a user would do it.
// A backup and a restore are often among them, and the roles of all three kinds would otherwise wait for each other.
type Turns struct {
	entries []watches.Entry[project.Content]
	// last is the latest sample that will report on its run.
	last object
}

// NewTurns sorts the samples. Those of kinds that are not watched come first.
func (o *Operator) NewTurns(samples []object) *Turns {
	isChart := func(entry watches.Entry[project.Content]) bool { return entry.Settings.Chart != "" }
	t := &Turns{entries: slices.DeleteFunc(o.Entries(), isChart)}
	slices.SortStableFunc(samples, func(a, b object) int { return t.rank(a) - t.rank(b) })
	return t
}

func (t *Turns) rank(sample object) int {
	return slices.IndexFunc(t.entries, func(entry watches.Entry[project.Content]) bool {
		// A built-in kind is mostly an input too.
		return entry.GroupKind() == sample.GroupVersionKind().GroupKind() && !isBuiltIn(sample)
	})
}

// Await returns when it is a sample's turn, and calls meanwhile until then.
func (t *Turns) Await(ctx context.Context, c *sandbox.Cluster, sample object, meanwhile func()) {
	if t.last != nil && t.rank(t.last) != t.rank(sample) {
		_ = sandbox.Until(ctx, turnPatience, func() (bool, error) {
			meanwhile()
			live, err := c.Find(ctx, kube.RefTo(t.last))
			return live == nil || hasRun(live), err
		})
	}
	t.last = nil
	if rank := t.rank(sample); rank >= 0 && t.entries[rank].Settings.ManagesStatus {
		t.last = sample
	}
}

func hasRun(live object) bool {
	return status.Find(live, "Successful").Status == "True" || status.Find(live, "Failure").Status == "True"
}
