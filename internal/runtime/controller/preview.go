package controller

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/format/passes"
	"github.com/opwright/opwright/internal/format/preview"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/kube/redact"
	"github.com/opwright/opwright/internal/runtime/dependents"
	"github.com/opwright/opwright/internal/runtime/dryrun"
	"github.com/opwright/opwright/internal/runtime/health"
	"github.com/opwright/opwright/internal/runtime/journal"
)

// Previewer is a backend that can make a pass whose writes are all dry runs. It returns what must not be shown.
type Previewer interface {
	Preview(context.Context, *Pass) (redact.Secrets, error)
}

// Preview makes one pass through a client whose writes the recorder turns into dry runs.
func Preview(ctx context.Context, kind Kind, client *cluster.Client, object *unstructured.Unstructured, recorder *dryrun.Recorder) preview.Plan {
	l := &loop{Kind: kind, client: client, hub: dependents.NewHub(ctx, client, &health.Problems{}, false)}
	// Nothing is scheduled, so the mirror only takes in the replies to the pass's own writes.
	mirror := cluster.NewMirror(cluster.Hooks[resource]{Reduce: l.reduce, Changed: func(types.NamespacedName, *resource, *resource) {}})
	p := &Pass{
		Resource: object, Owner: dependents.OwnerOf(object), Causes: []journal.Cause{{Type: journal.Edited}}, Client: l.client, DryRun: true,
		Dependents: l.hub.NewSet(func(journal.Cause) {}), report: func(context.Context) error { return nil }, yield: func() {},
		reportTask: func(context.Context, passes.Task) {},
		writer:     &writer{loop: l, mirror: mirror, latest: object, seen: l.reduce(object.DeepCopy())},
	}
	defer p.Dependents.Close()
	p.Dependents.Begin()
	if err := l.useAccount(p); err != nil {
		return recorder.Plan(object, nil, err, nil)
	}
	if p.paused() {
		p.Warn("", "It is paused: this happens only once the annotation %s is removed", PausedAnnotation)
	}
	secrets, err := l.NewBackend().(Previewer).Preview(ctx, p)
	var notes []string
	for _, change := range p.changes {
		notes = append(notes, change.Message)
	}
	return recorder.Plan(object, notes, err, secrets)
}
