package dependents

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kube"
)

// Relist makes the shared watches catch up with a change in what Serves answers.
func (h *Hub) Relist() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for key, w := range h.watches {
		if key.feed.shared() {
			w.Relist()
		}
	}
}

// keeps reports whether a watch of the feed holds an object.
func (h *Hub) keeps(feed Feed, object *unstructured.Unstructured) bool {
	return feed.selects(object) && (h.Serves == nil || !feed.shared() || !h.elsewhere(object))
}

// elsewhere reports whether an object belongs to resources of other replicas only. One with no owner may be anyone's.
func (h *Hub) elsewhere(object *unstructured.Unstructured) (elsewhere bool) {
	for _, owner := range owners(object) {
		watched, here := h.Serves(owner)
		if here {
			return false
		}
		elsewhere = elsewhere || watched
	}
	return elsewhere
}

func owners(object *unstructured.Unstructured) (ids []kube.ID) {
	for _, reference := range object.GetOwnerReferences() {
		ids = append(ids, kube.ID{GroupKind: kindOf(reference), NamespacedName: types.NamespacedName{Namespace: object.GetNamespace(), Name: reference.Name}})
	}
	annotations := object.GetAnnotations()
	if namespace, name, marked := strings.Cut(annotations[PrimaryResource], "/"); marked {
		ids = append(ids, kube.ID{
			GroupKind: schema.ParseGroupKind(annotations[PrimaryResourceType]), NamespacedName: types.NamespacedName{Namespace: namespace, Name: name},
		})
	}
	return ids
}
