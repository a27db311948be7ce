package cluster

import (
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

func TestMirrorFollowsAClusterRestoredFromBackup(t *testing.T) {
	at := func(name, version string) any {
		return &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": name, "resourceVersion": version}}}
	}
	changes := 0
	m := NewMirror(Hooks[string]{
		Reduce:  func(object *unstructured.Unstructured) *string { return new(object.GetResourceVersion()) },
		Changed: func(types.NamespacedName, *string, *string) { changes++ }, Health: func() {},
	})
	s := m.newStore(t.Context(), logr.Discard())
	_ = s.Replace([]any{at("edited", "90"), at("new", "95")}, "100")
	_ = s.Replace([]any{at("edited", "40")}, "50")
	edited, added := m.Get(types.NamespacedName{Name: "edited"}), m.Get(types.NamespacedName{Name: "new"})
	if *edited != "40" || added != nil || changes != 4 {
		t.Errorf("after %d changes the mirror has version %s and the later object %v, want 4, 40 and none", changes, *edited, added)
	}
}
