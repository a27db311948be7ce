package journal

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/record"
)

// Broadcast sends events in the background until ctx ends.
func Broadcast(ctx context.Context, client kubernetes.Interface) record.EventBroadcaster {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		LRUCacheSize: 256,
		// Each reason has its own allowance, so that many repairs cannot hide a failed upgrade.
		SpamKeyFunc: func(e *corev1.Event) string { return string(e.InvolvedObject.UID) + e.Reason },
	}))
	broadcaster.StartRecordingToSink(createOnly{ctx, client})
	return broadcaster
}

// createOnly writes a repeat as a new event, because Operator SDK's scaffolded role cannot patch events.
type createOnly struct {
	ctx    context.Context
	client kubernetes.Interface
}

func (s createOnly) Create(event *corev1.Event) (*corev1.Event, error) {
	return s.client.CoreV1().Events(event.Namespace).Create(s.ctx, event, metav1.CreateOptions{})
}

func (s createOnly) Update(event *corev1.Event) (*corev1.Event, error) {
	event = event.DeepCopy()
	event.ObjectMeta = metav1.ObjectMeta{Namespace: event.Namespace, GenerateName: event.InvolvedObject.Name + "."}
	event.Count, event.FirstTimestamp = 1, event.LastTimestamp
	return s.Create(event)
}

func (s createOnly) Patch(event *corev1.Event, _ []byte) (*corev1.Event, error) {
	return s.Update(event)
}
