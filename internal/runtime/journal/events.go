package journal

import (
	"cmp"
	"context"
	"math"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/record"

	"github.com/opwright/opwright/internal/kube/cluster"
)

// Broadcast sends events in the background until ctx ends.
func Broadcast(ctx context.Context, client cluster.Typed) record.EventBroadcaster {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		// Each event tells of its own pass, so none are merged.
		LRUCacheSize: 256, MaxEvents: math.MaxInt, BurstSize: 50, QPS: 0.1,
		// Each reason has its own allowance, so that many repairs cannot hide a failed upgrade.
		SpamKeyFunc: func(e *corev1.Event) string { return string(e.InvolvedObject.UID) + e.Reason },
	}))
	broadcaster.StartRecordingToSink(createOnly{ctx, client})
	return broadcaster
}

// createOnly writes a repeat as a new event, because Operator SDK's scaffolded role cannot patch events.
type createOnly struct {
	ctx    context.Context
	client cluster.Typed
}

func (s createOnly) Create(event *corev1.Event) (*corev1.Event, error) {
	return s.client.Core.Events(event.Namespace).Create(s.ctx, event, metav1.CreateOptions{})
}

func (s createOnly) Update(event *corev1.Event) (*corev1.Event, error) {
	event = event.DeepCopy()
	event.ObjectMeta = metav1.ObjectMeta{Namespace: event.Namespace, GenerateName: event.InvolvedObject.Name + ".", Annotations: event.Annotations}
	event.Count, event.FirstTimestamp = 1, event.LastTimestamp
	return s.Create(event)
}

func (s createOnly) Patch(event *corev1.Event, _ []byte) (*corev1.Event, error) {
	return s.Update(event)
}

// Permitted asks the API server whether events may be created in a namespace, and remembers the answer for a while.
func Permitted(client cluster.Typed) func(context.Context, string) bool {
	answers := cache.NewExpiring()
	return func(ctx context.Context, namespace string) bool {
		if allowed, known := answers.Get(namespace); known {
			return allowed.(bool)
		}
		allowed, err := client.May(ctx, authorizationv1.ResourceAttributes{Verb: "create", Resource: "events", Namespace: cmp.Or(namespace, metav1.NamespaceDefault)})
		if err == nil {
			answers.Set(namespace, allowed, 10*time.Minute)
		}
		return allowed
	}
}
