package check

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/opwright/opwright/internal/format/passes"
	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/trigger"
)

// An operator in a hot loop must not fill the memory.
const maxHistory = 20_000

// Kinds that change by themselves, or that only the control plane writes.
var background = []string{"leases", "endpoints", "endpointslices", "ipaddresses", "flowschemas", "prioritylevelconfigurations", "apiservices", "servicecidrs"}

// observer sees every version of every object.
type observer struct {
	discovery discovery.DiscoveryInterface
	informers dynamicinformer.DynamicSharedInformerFactory
	covered   map[schema.GroupResource]bool

	mu      sync.Mutex
	objects map[kube.ID]object
	born    map[types.UID]time.Time
	history []change
}

// change has nil for an object that does not exist.
type change struct {
	at            time.Time
	before, after object
}

func (c change) ref() kube.Ref { return kube.RefTo(cmp.Or(c.after, c.before)) }

// paths are those that differ, outside status unless asked.
func (c change) paths(withStatus bool) []string {
	fields := trigger.Content
	if withStatus {
		fields = trigger.ContentAndStatus
	}
	if c.before == nil || c.after == nil {
		return nil
	}
	return trigger.Changed(fields(c.before.Object), fields(c.after.Object))
}

// describe is empty for a change that is none.
func (c change) describe(withStatus bool) string {
	switch paths := c.paths(withStatus); {
	case c.before == nil:
		return c.ref().String() + " was created"
	case c.after == nil:
		return c.ref().String() + " was deleted"
	case len(paths) > 0:
		return c.ref().String() + ": " + trigger.Describe(paths, "")
	}
	return ""
}

func observe(ctx context.Context, c *sandbox.Cluster) (*observer, error) {
	client, err := dynamic.NewForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	o := &observer{
		discovery: c.Discovery, informers: dynamicinformer.NewDynamicSharedInformerFactory(client, 0),
		covered: map[schema.GroupResource]bool{}, objects: map[kube.ID]object{}, born: map[types.UID]time.Time{},
	}
	o.cover(ctx)
	return o, nil
}

// cover starts on the kinds that the cluster has gained.
func (o *observer) cover(ctx context.Context) {
	lists, _ := discovery.ServerPreferredResources(o.discovery)
	resources, _ := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "watch"}}, lists))
	var synced []cache.InformerSynced
	for resource := range resources {
		if o.covered[resource.GroupResource()] || slices.Contains(background, resource.Resource) || resource.Group == "events.k8s.io" {
			continue
		}
		o.covered[resource.GroupResource()] = true
		registration, _ := o.informers.ForResource(resource).Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: func(after any) { o.add(nil, after) }, UpdateFunc: o.add, DeleteFunc: func(before any) { o.add(before, nil) },
		})
		synced = append(synced, registration.HasSynced)
	}
	o.informers.Start(ctx.Done())
	_ = sandbox.Until(ctx, time.Minute, func() (bool, error) {
		return !slices.ContainsFunc(synced, func(has cache.InformerSynced) bool { return !has() }), nil
	})
}

func (o *observer) add(before, after any) {
	if lost, is := before.(cache.DeletedFinalStateUnknown); is {
		before = lost.Obj
	}
	c := change{at: time.Now()}
	c.before, _ = before.(object)
	c.after, _ = after.(object)
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.objects[c.ref().ID()] = c.after; c.after == nil {
		delete(o.objects, c.ref().ID())
	} else if c.before == nil {
		o.born[c.after.GetUID()] = c.at
	}
	if len(o.history) >= maxHistory {
		o.history = slices.Delete(o.history, maxHistory/4, maxHistory/2)
	}
	o.history = append(o.history, c)
}

func (o *observer) get(ref kube.Ref) object {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.objects[ref.ID()]
}

func (o *observer) since(when time.Time) []change {
	o.mu.Lock()
	defer o.mu.Unlock()
	first, _ := slices.BinarySearchFunc(o.history, when, func(c change, when time.Time) int { return c.at.Compare(when) })
	return slices.Clone(o.history[first:])
}

// bornSince lists the objects that exist and were made after some time, by name.
func (o *observer) bornSince(when time.Time) (all []object) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, each := range o.objects {
		if o.born[each.GetUID()].After(when) {
			all = append(all, each)
		}
	}
	slices.SortFunc(all, func(a, b object) int { return strings.Compare(kube.RefTo(a).String(), kube.RefTo(b).String()) })
	return all
}

// isOperators reports whether an object can be the operator's work.
func (t *trial) isOperators(each object) bool {
	ref := kube.RefTo(each)
	_, isLock := each.GetAnnotations()["control-plane.alpha.kubernetes.io/leader"]
	isControlPlanes := ref.Kind == "ServiceAccount" && ref.Name == "default" || ref.Name == "kube-root-ca.crt" || ref.Kind == "ClusterRole" && each.Object["aggregationRule"] != nil
	_, isStandIn := each.GetAnnotations()[sandbox.StandIn]
	return !t.given[ref.ID()] && ref.Kind != "Event" && !isLock && !isControlPlanes && !isStandIn
}

// dependents are what the operator has made for the samples.
func (t *trial) dependents() []object {
	return slices.DeleteFunc(t.observer.bornSince(t.applied), func(each object) bool { return !t.isOperators(each) })
}

// effects are the changes to the operator's objects. Their status is the control plane's work.
func (t *trial) effects(since time.Time) []change {
	return slices.DeleteFunc(t.observer.since(since), func(c change) bool { return !t.isOperators(cmp.Or(c.after, c.before)) || c.describe(false) == "" })
}

// reports are the changes to the resources themselves.
func (t *trial) reports(since time.Time) []change {
	return slices.DeleteFunc(t.observer.since(since), func(c change) bool {
		return !t.given[c.ref().ID()] || c.describe(true) == "" || c.isOnlyProgress()
	})
}

// isOnlyProgress reports whether a change only tells `opwright why` how a long run or a wait stands.
func (c change) isOnlyProgress() bool {
	isOther := func(path string) bool { return !trigger.Within(path, "status."+passes.ProgressField) }
	paths := c.paths(true)
	return len(paths) > 0 && !slices.ContainsFunc(paths, isOther)
}

// summarize words some changes, each once. Those that name a field come first.
func summarize(changes []change, withStatus bool) string {
	var edits, others []string
	for _, c := range changes {
		list := &others
		if c.before != nil && c.after != nil && !kube.IsHelmRecord(c.after) {
			list = &edits
		}
		text := c.describe(withStatus)
		if kube.IsHelmRecord(cmp.Or(c.after, c.before)) {
			text = "the Helm release got new revisions"
		}
		if text != "" && !slices.Contains(*list, text) {
			*list = append(*list, text)
		}
	}
	all := slices.Concat(edits, others)
	const shown = 4
	if len(all) > shown {
		all = append(all[:shown], "and more")
	}
	return strings.Join(all, "\n")
}
