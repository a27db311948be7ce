package controller

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/opwright/opwright/internal/format/watches"
	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/dependents"
	"github.com/opwright/opwright/internal/runtime/health"
	"github.com/opwright/opwright/internal/runtime/journal"
)

const stage = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: webs.test.opwright.io}
spec:
  group: test.opwright.io
  scope: Namespaced
  names: {kind: Web, plural: webs}
  versions:
    - {name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
{apiVersion: test.opwright.io/v1, kind: Web, metadata: {name: a, labels: {mine: x}}, spec: {theirs: "0"}}
---
{apiVersion: test.opwright.io/v1, kind: Web, metadata: {name: marker}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: marker, labels: {mine: x}}}
`

var (
	theResource  = kube.Ref{APIVersion: "test.opwright.io/v1", Kind: "Web", Namespace: "default", Name: "a"}
	theDependent = kube.Ref{APIVersion: "v1", Kind: "ConfigMap", Namespace: "default", Name: "a"}
	theFeed      = &dependents.Feed{Label: "mine", Value: "x", Cause: journal.Dependent}
)

// view is what others have made of the resource and its dependent. Each of their writes has a new value.
type view struct{ spec, dependent string }

const absent = "absent"

// interleaving is the real loop on a real API server, with a backend that makes random moves, and watches that deliver only when told.
type interleaving struct {
	*testing.T
	random  *rand.Rand
	others  *cluster.Client
	loop    *loop
	gate    sync.RWMutex
	markers *dependents.Set
	story   []string

	// The model. Truth is the cluster, and answered what the last pass knew of it.
	truth, answered view
	values          map[uint64]string // by digest of the dependent's field
	// disturbed is true if someone else has written since the loop was last found at rest.
	disturbed bool
	counter   int
}

func TestEveryForeignChangeIsFollowedByAPassAndOwnWritesByNone(t *testing.T) {
	x := newInterleaving(t)
	for seed := range uint64(12) {
		x.random, x.story = rand.New(rand.NewPCG(seed, 0)), []string{fmt.Sprint("seed ", seed)}
		for range 10 {
			x.pass()
			x.moves(x.editResource, x.editDependent, x.deleteDependent, x.editStatus, x.deliver)
			// Half the time, the next pass begins with events still on their way.
			if x.random.IntN(2) == 0 {
				x.check()
			}
		}
	}
}

func (x *interleaving) check() {
	x.deliver()
	x.loop.mu.Lock()
	causes := x.loop.tracked[theResource.Key()].causes
	x.loop.mu.Unlock()
	switch {
	case x.truth != x.answered && len(causes) == 0:
		x.Fatalf("no pass is due, though the last saw %v and the cluster has %v: %q", x.answered, x.truth, x.story)
	case !x.disturbed && len(causes) > 0:
		x.Fatalf("a pass is due for %v, though nobody else has written: %q", causes, x.story)
	}
	x.disturbed = len(causes) > 0
}

func (x *interleaving) pass() {
	x.tell("pass")
	x.loop.wake(theResource.Key(), journal.Cause{Type: journal.Period})
	_, err := x.loop.Reconcile(x.Context(), reconcile.Request{NamespacedName: theResource.Key()})
	x.must(err)
	x.tell("end of pass")
}

// moves makes a few. Half the time it leaves out the first three, which are others' edits.
func (x *interleaving) moves(choices ...func()) {
	choices = choices[3*x.random.IntN(2):]
	for range x.random.IntN(5) {
		choices[x.random.IntN(len(choices))]()
	}
}

func (x *interleaving) Converge(ctx context.Context, p *Pass) Result {
	x.answered.spec, _, _ = unstructured.NestedString(p.Resource.Object, "spec", "theirs")
	read := func() {
		x.tell("read")
		seen, err := p.Dependents.Get(ctx, theFeed, theDependent)
		x.must(err)
		x.saw(seen)
	}
	read()
	x.moves(x.editResource, x.editDependent, x.deleteDependent, x.editStatus, x.deliver, read,
		func() { x.must(p.Annotate(ctx, "note", x.tell("own annotation"))) },
		func() { p.Status.Field("ours", x.tell("own status")); x.must(p.Report(ctx)) },
		func() {
			x.saw(p.Dependents.Saw(ctx, theFeed, theDependent, x.put(p.Client, "ours", x.tell("own write"))))
		},
		func() {
			x.tell("own deletion")
			x.remove(p.Client)
			p.Dependents.Deleted(ctx, theFeed, theDependent, theDependent.Key())
			x.saw(nil)
		},
	)
	return Result{}
}

func (x *interleaving) Remove(context.Context, *Pass) Result { return Result{} }

func (x *interleaving) Close() {}

func (x *interleaving) saw(seen *dependents.Object) {
	if x.answered.dependent = absent; seen != nil {
		x.answered.dependent = x.values[seen.Fields.Digest()]
	}
}

func (x *interleaving) editResource() {
	x.truth.spec, x.disturbed = x.tell("foreign edit of the resource"), true
	x.patch(theResource, `{"spec": {"theirs": %q}}`, x.truth.spec)
}

func (x *interleaving) editDependent() {
	x.put(x.others, "theirs", x.tell("foreign write"))
	x.disturbed = true
}

func (x *interleaving) deleteDependent() {
	x.tell("foreign deletion")
	x.remove(x.others)
	x.disturbed = true
}

func (x *interleaving) editStatus() {
	live, err := x.others.Find(x.Context(), theResource)
	x.must(err)
	x.must(unstructured.SetNestedField(live.Object, x.tell("foreign status"), "status", "theirs"))
	_, err = x.others.Update(x.Context(), live, "status")
	x.must(err)
}

// put creates or edits the dependent.
func (x *interleaving) put(client *cluster.Client, key, value string) (stored *unstructured.Unstructured) {
	live, err := client.Find(x.Context(), theDependent)
	x.must(err)
	if live == nil {
		stored, err = client.Create(x.Context(), &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap", "data": map[string]any{key: value},
			"metadata": map[string]any{"name": "a", "namespace": "default", "labels": map[string]any{"mine": "x"}},
		}})
	} else {
		stored, err = client.Patch(x.Context(), theDependent, types.MergePatchType, fmt.Appendf(nil, `{"data": {%q: %q}}`, key, value))
	}
	x.must(err)
	x.truth.dependent, x.values[theFeed.Reduce(stored, "").Fields.Digest()] = value, value
	return stored
}

func (x *interleaving) remove(client *cluster.Client) {
	live, err := client.Find(x.Context(), theDependent)
	if x.truth.dependent = absent; live != nil {
		err = client.Delete(x.Context(), theDependent, live.GetUID())
	}
	x.must(err)
}

// deliver lets the watches catch up. They keep their order, so they have when they show a write to a marker.
func (x *interleaving) deliver() {
	value, web, configMap := x.tell("events arrive"), theResource, theDependent
	web.Name, configMap.Name = "marker", "marker"
	generation := x.patch(web, `{"spec": {"at": %q}}`, value).GetGeneration()
	x.patch(configMap, `{"data": {"at": %q}}`, value)
	x.gate.Unlock()
	defer x.gate.Lock()
	x.must(sandbox.Until(x.Context(), time.Minute, func() (bool, error) {
		seen, err := x.markers.Get(x.Context(), theFeed, configMap)
		mirror := x.loop.mirror(web.Key())
		return err == nil && !x.markers.Blind() && seen.Fields.Has("data.at", value) && mirror.Listed() && mirror.Get(web.Key()).generation == generation, err
	}))
}

func (x *interleaving) patch(ref kube.Ref, format string, args ...any) *unstructured.Unstructured {
	stored, err := x.others.Patch(x.Context(), ref, types.MergePatchType, fmt.Appendf(nil, format, args...))
	x.must(err)
	return stored
}

// tell notes a move, and returns a value that was never used.
func (x *interleaving) tell(move string) string {
	x.story, x.counter = append(x.story, move), x.counter+1
	return fmt.Sprint(x.counter)
}

func (x *interleaving) must(err error) {
	x.Helper()
	if err != nil {
		x.Fatal(err)
	}
}

func newInterleaving(t *testing.T) *interleaving {
	x := &interleaving{T: t, truth: view{"0", absent}, values: map[uint64]string{}}
	plane, err := sandbox.Start(t.Context(), "../../../bin/opwright-sandbox")
	x.must(err)
	t.Cleanup(func() { x.must(plane.Stop()) })
	x.must(plane.CreateAll(t.Context(), "default", stage))
	config := rest.CopyConfig(plane.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return gated{next, &x.gate} })
	client, err := cluster.Connect(config, "operator")
	x.must(err)
	problems := &health.Problems{}
	x.others, x.loop = plane.Client, &loop{
		Kind: Kind{
			Watch:      watches.Watch{GroupVersionKind: theResource.GVK(), Selector: labels.SelectorFromSet(labels.Set{"mine": "x"})},
			Finalizers: []string{"test.opwright.io/hold"}, NewBackend: func() Backend { return x },
		},
		client: client, problems: problems, hub: dependents.NewHub(t.Context(), client, problems, false),
		share: &share{terms: map[int]*term{0: {ctx: t.Context()}}}, schedule: schedule{queue: priorityqueue.New[reconcile.Request]("")},
	}
	t.Cleanup(x.loop.schedule.queue.ShutDown)
	x.markers = x.loop.hub.NewSet(func(journal.Cause) {})
	x.loop.watchNamespaces(t.Context(), []string{"default"})
	x.loop.watch(t.Context())
	x.gate.Lock()
	t.Cleanup(x.gate.Unlock)
	x.deliver()
	return x
}

// gated holds back what watches receive while the gate is locked.
type gated struct {
	next http.RoundTripper
	gate *sync.RWMutex
}

func (g gated) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := g.next.RoundTrip(request)
	if err == nil && request.URL.Query().Has("watch") {
		reply.Body = gatedBody{reply.Body, g.gate}
	}
	return reply, err
}

type gatedBody struct {
	io.ReadCloser
	gate *sync.RWMutex
}

func (b gatedBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	b.gate.RLock()
	defer b.gate.RUnlock()
	return n, err
}
