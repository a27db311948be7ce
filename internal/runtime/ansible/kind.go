package ansible

import (
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/opwright/opwright/internal/format/watches"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/runtime/controller"
	"github.com/opwright/opwright/internal/runtime/dependents"
	"github.com/opwright/opwright/internal/runtime/journal"
	"github.com/opwright/opwright/internal/runtime/slots"
	"github.com/opwright/opwright/trigger"
)

// kind is what all resources of one entry share.
type kind struct {
	*shared
	watches.Watch
	settings settings
	feed     *dependents.Feed
	queue    *slots.Queue
	// declared has the keys of the spec that the kind's schema names, or nil until those are read.
	declared atomic.Pointer[sets.Set[string]]
}

func (s *shared) newKind(entry watches.Entry[settings]) controller.Kind {
	k := &kind{shared: s, Watch: entry.Watch, settings: entry.Settings, feed: &dependents.Feed{
		OwnedBy: entry.GroupKind(), Depth: dependents.Edits, Optional: true, Cause: journal.Dependent,
	}}
	limits := kindCapacity(max(s.workers(entry.GroupVersionKind), 0), s.limits)
	k.queue = s.pool.NewQueue(entry.GroupKind(), limits)
	var finalizers []string
	if name := k.settings.finalizer.name; name != "" {
		finalizers = append(finalizers, name)
	}
	return controller.Kind{
		Watch: entry.Watch, Controller: entry.Kind + "-" + entry.Version, Workers: limits.Most, Slots: k.queue,
		Finalizers: finalizers, PeriodAnnotation: periodAnnotation, Counts: k.counts, Signature: "Ansible",
		// Existing roles may create events only where they elect a leader.
		FewEvents: true, NoStatus: !k.settings.manageStatus || isBuiltIn(entry.Group),
		NewBackend: func() controller.Backend {
			return &backend{kind: k, followed: map[kube.ID]kube.Ref{}, managers: sets.New[string](), gaveWay: map[kube.ID]int{}}
		},
	}
}

func isBuiltIn(group string) bool {
	return scheme.Scheme.IsGroupRegistered(group) || group == "apiextensions.k8s.io" || group == "apiregistration.k8s.io"
}

// counts says which edits to a resource start a run.
func (k *kind) counts(resource *unstructured.Unstructured, path string) bool {
	switch {
	case trigger.Within(path, "metadata.annotations"):
		// Pods have had a generation only since Kubernetes 1.34.
		plain := resource.GetGeneration() == 0 || k.Group == "" && k.Kind == "Pod"
		return plain || k.settings.watchAnnotations || strings.Contains(path, `"`+sdkAnnotations) || strings.Contains(path, `"opwright.io/`)
	case trigger.Within(path, "metadata"):
		return trigger.Within(path, "metadata.labels")
	}
	return true
}
