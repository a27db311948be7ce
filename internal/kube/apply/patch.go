// Package apply works out the write that makes a live object follow the wanted one.
package apply

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/opwright/opwright/trigger"
)

// Patch makes live follow want, and removes what only before set. Fields that others added stay.
// Both are in normal form. The patch holds only for this version of live, and is nil if there is nothing to do.
func Patch(before, want, live *unstructured.Unstructured) (types.PatchType, []byte, error) {
	before, want = before.DeepCopy(), want.DeepCopy()
	typed, unknownKind := scheme.Scheme.New(want.GroupVersionKind())
	leaveAutoscaled(before, want, live)
	leaveSatisfied(before.Object, want.Object, live.Object, unknownKind != nil)
	before.SetAPIVersion(want.GetAPIVersion())

	var texts [3][]byte
	for i, object := range []*unstructured.Unstructured{before, want, live} {
		var err error
		if texts[i], err = json.Marshal(object.Object); err != nil {
			return "", nil, err
		}
	}
	if unknownKind == nil {
		// This fails on a field that is newer than our client. A plain merge patch can still carry that.
		if meta, err := strategicpatch.NewPatchMetaFromStruct(typed); err == nil {
			if patch, err := strategicpatch.CreateThreeWayMergePatch(texts[0], texts[1], texts[2], meta, true); err == nil {
				return pin(types.StrategicMergePatchType, patch, live)
			}
		}
	}
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(texts[0], texts[1], texts[2])
	if err != nil {
		return "", nil, err
	}
	return pin(types.MergePatchType, patch, live)
}

func pin(kind types.PatchType, patch []byte, live *unstructured.Unstructured) (types.PatchType, []byte, error) {
	var changes unstructured.Unstructured
	if err := json.Unmarshal(patch, &changes.Object); err != nil || len(changes.Object) == 0 {
		return kind, nil, err
	}
	changes.SetResourceVersion(live.GetResourceVersion())
	patch, err := json.Marshal(changes.Object)
	return kind, patch, err
}

// leaveAutoscaled keeps an autoscaler's replicas, unless the chart itself now asks for another number.
func leaveAutoscaled(before, want, live *unstructured.Unstructured) {
	replicas := func(o *unstructured.Unstructured) any {
		value, _, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "replicas")
		return value
	}
	if trigger.Managers(live.Object).Autoscaled() && (replicas(want) == nil || reflect.DeepEqual(replicas(before), replicas(want))) {
		unstructured.RemoveNestedField(before.Object, "spec", "replicas")
		unstructured.RemoveNestedField(want.Object, "spec", "replicas")
	}
}

// leaveSatisfied takes out each field that the chart did not change and that live still has. A patch
// would replace such a list whole, and with it what the server defaulted or others added inside.
func leaveSatisfied(before, want, live map[string]any, longerLists bool) {
	for key, wanted := range want {
		if key == "apiVersion" || key == "kind" {
			continue
		}
		if reflect.DeepEqual(before[key], wanted) && satisfies(live[key], wanted, longerLists) {
			delete(before, key)
			delete(want, key)
			continue
		}
		b, _ := before[key].(map[string]any)
		w, _ := wanted.(map[string]any)
		// A missing map is written whole, so nothing may be taken out of it.
		if l, ok := live[key].(map[string]any); ok && b != nil && key != "strategy" {
			leaveSatisfied(b, w, l, longerLists)
		}
	}
}

func satisfies(live, want any, longerLists bool) bool {
	switch want := want.(type) {
	case map[string]any:
		live, isMap := live.(map[string]any)
		for key := range want {
			if !satisfies(live[key], want[key], longerLists) {
				return false
			}
		}
		return isMap
	case []any:
		live, _ := live.([]any)
		if len(live) != len(want) && (!longerLists || len(want) == 0) {
			return false
		}
		for _, item := range want {
			i := slices.IndexFunc(live, func(candidate any) bool { return satisfies(candidate, item, longerLists) })
			if i < 0 {
				return false
			}
			live = live[i+1:]
		}
		return true
	case bool:
		return live == want || live == nil && !want && !longerLists
	case int64:
		return live == want || live == float64(want) || live == nil && want == 0 && !longerLists
	}
	return live == want
}
