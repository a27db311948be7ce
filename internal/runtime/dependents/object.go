// Package dependents follows the objects that resources own or read, and says when one changed in a way that matters.
package dependents

import (
	"unique"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/opwright/opwright/internal/kube/status"
	"github.com/opwright/opwright/trigger"
)

// Object is all that is kept of a watched object: digests, and no values.
type Object struct {
	Key     types.NamespacedName
	UID     types.UID
	Version string
	Fields  trigger.Fields
	// Writer is the foreign field manager that wrote last, if one did.
	Writer string
	// NotReady says why kstatus does not find it ready. It is empty when it does.
	NotReady string
	// Outcome is how a Job or a Pod ended.
	Outcome    Outcome
	Autoscaled bool
}

// Outcome is how a run-to-completion workload ended.
type Outcome uint8

// The outcomes.
const (
	Unfinished Outcome = iota
	Succeeded
	Failed
)

// Reduce digests an object as the feed asks. Self is our own field manager.
func (f Feed) Reduce(object *unstructured.Unstructured, self string) *Object {
	reduced := &Object{
		Key:     types.NamespacedName{Namespace: unique.Make(object.GetNamespace()).Value(), Name: object.GetName()},
		UID:     object.GetUID(),
		Version: object.GetResourceVersion(),
	}
	managers := trigger.Managers(object.Object)
	if writer := managers.LastWriter(self); writer != self {
		reduced.Writer = writer
	}
	if f.Depth == WithStatus {
		reduced.Fields = trigger.ContentAndStatus(object.Object)
		return reduced
	}
	reduced.Fields = trigger.Content(object.Object)
	if f.Depth != MetadataOnly {
		reduced.Autoscaled, reduced.Outcome = managers.Autoscaled(), outcome(object)
	}
	if f.Depth == Content {
		reduced.NotReady = status.NotReady(object)
	}
	return reduced
}

func outcome(object *unstructured.Unstructured) Outcome {
	var ends map[string]Outcome
	var states []string
	switch object.GetAPIVersion() + " " + object.GetKind() {
	case "v1 Pod":
		ends = map[string]Outcome{"Succeeded": Succeeded, "Failed": Failed}
		states = append(states, kstatus.GetStringField(object.Object, ".status.phase", ""))
	case "batch/v1 Job":
		ends = map[string]Outcome{"Complete": Succeeded, "Failed": Failed}
		if job, err := kstatus.GetObjectWithConditions(object.Object); err == nil {
			for _, condition := range job.Status.Conditions {
				if condition.Status == "True" {
					states = append(states, condition.Type)
				}
			}
		}
	}
	for _, state := range states {
		if end, ok := ends[state]; ok {
			return end
		}
	}
	return Unfinished
}
