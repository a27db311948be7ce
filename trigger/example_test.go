package trigger_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/opwright/opwright/trigger"
)

// In a controller: For(&v1.Web{}, builder.WithPredicates(trigger.Changes())).
func ExampleChanges() {
	before := &corev1.Service{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "1"}}
	edited, reported := before.DeepCopy(), before.DeepCopy()
	edited.ResourceVersion, edited.Spec.Type = "2", corev1.ServiceTypeNodePort
	reported.ResourceVersion, reported.Status.Conditions = "2", []metav1.Condition{{Type: "Ready"}}

	filter := trigger.Changes()
	fmt.Println("an edit, with no generation:", filter.Update(event.UpdateEvent{ObjectOld: before, ObjectNew: edited}))
	fmt.Println("a status update:", filter.Update(event.UpdateEvent{ObjectOld: before, ObjectNew: reported}))
	fmt.Println("a resync:", filter.Update(event.UpdateEvent{ObjectOld: before, ObjectNew: before}))
	// Output:
	// an edit, with no generation: true
	// a status update: false
	// a resync: true
}

// In a controller: Owns(&corev1.ConfigMap{}, builder.WithPredicates(trigger.Dependents())).
func ExampleDependents() {
	before := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "1"}}
	edited, annotated := before.DeepCopy(), before.DeepCopy()
	edited.ResourceVersion, edited.Data = "2", map[string]string{"greeting": "tampered"}
	annotated.ResourceVersion, annotated.Annotations = "2", map[string]string{"example.com/scanned": "true"}

	filter := trigger.Dependents()
	fmt.Println("an edit:", filter.Update(event.UpdateEvent{ObjectOld: before, ObjectNew: edited}))
	fmt.Println("someone's bookkeeping:", filter.Update(event.UpdateEvent{ObjectOld: before, ObjectNew: annotated}))
	fmt.Println("its deletion:", filter.Delete(event.DeleteEvent{Object: before}))
	// Output:
	// an edit: true
	// someone's bookkeeping: false
	// its deletion: true
}
