package apply

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/trigger"
)

// Change takes a live object to what is wanted of it.
//
// Fields that others added stay, and fields that only an earlier version set go. A list that the author sets
// is the author's whole, so items that others added to it go too, unless Keep says otherwise.
type Change struct {
	Want *Wanted
	// Earlier are the versions whose fields the object may still have. With none, nothing is removed.
	Earlier []*Wanted
	// Keep may be nil, which keeps no item.
	Keep func(Item) bool
}

// Outcome is what came of a change.
type Outcome struct {
	// Object is as the server stored it. It is the live object itself where there was nothing to send.
	Object *unstructured.Unstructured
	// Removed are the items of others that the change took out.
	Removed []Item
}

// Sender sends a JSON merge patch, and returns the object as stored.
type Sender func(patch []byte) (*unstructured.Unstructured, error)

// Send makes the change. Its patch holds only for this version of the live object.
//
// What others added may not fit the wanted fields, as a `value` does not beside a `valueFrom`. If the server finds the
// result invalid, the smallest list or struct around the fault is replaced with the wanted one, and so on outwards.
func (c Change) Send(live *unstructured.Unstructured, send Sender) (Outcome, error) {
	want, next, removed := c.merge(live)
	// The reply is taken for the server's doing, so what is sent must be known to be right.
	if unmet := unmetPaths("", want, next); len(unmet) > 0 {
		return Outcome{}, fmt.Errorf("a fault in the operator, please report it: its patch would not set %s", trigger.List(unmet))
	}
	var firstRefusal error
	for {
		patch, err := MergePatch(live, next)
		if err != nil {
			return Outcome{}, err
		} else if patch == nil {
			return Outcome{Object: live}, firstRefusal
		}
		stored, err := send(patch)
		faults := invalidFields(err)
		if len(faults) == 0 {
			return Outcome{stored, removed}, err
		}
		// Later refusals may be about what was replaced, which is of no use to the author.
		firstRefusal = cmp.Or(firstRefusal, err)
		replaced := false
		if next, replaced = replaceAround(faults, want, next); !replaced {
			return Outcome{}, firstRefusal
		}
	}
}

// Merged returns the live object as the change would leave it.
func (c Change) Merged(live *unstructured.Unstructured) *unstructured.Unstructured {
	_, next, _ := c.merge(live)
	return &unstructured.Unstructured{Object: next}
}

func (c Change) merge(live *unstructured.Unstructured) (want, next map[string]any, removed []Item) {
	m := &merger{builtIn: c.Want.builtIn, keep: func(item Item) bool {
		// Admission adds volumes and tolerations to a new pod, and its lists cannot be changed afterwards.
		return c.Keep != nil && c.Keep(item) || c.Want.builtIn && live.GetKind() == "Pod"
	}}
	earlier := c.Earlier
	if len(earlier) == 0 {
		earlier = []*Wanted{c.Want}
	}
	want, next = leaveAutoscaled(earlier[0].content, c.Want.content, live), live.Object
	for _, before := range earlier {
		next = m.object("", before.content, want, next)
	}
	return want, next, m.removed
}

// leaveAutoscaled returns want with an autoscaler's replicas, unless the author now asks for another number.
func leaveAutoscaled(before, want map[string]any, live *unstructured.Unstructured) map[string]any {
	replicas := func(content map[string]any) any {
		value, _, _ := unstructured.NestedFieldNoCopy(content, "spec", "replicas")
		return value
	}
	changed := replicas(want) != nil && !reflect.DeepEqual(replicas(before), replicas(want))
	if changed || replicas(live.Object) == nil || want["spec"] == nil || !trigger.Managers(live.Object).Autoscaled() {
		return want
	}
	return with(want, []any{"spec", "replicas"}, replicas(live.Object)).(map[string]any)
}

// MergePatch is the JSON merge patch that takes this version of an object to next. It is nil where they are the same.
func MergePatch(live *unstructured.Unstructured, next map[string]any) ([]byte, error) {
	patch := unstructured.Unstructured{Object: difference(live.Object, next)}
	if len(patch.Object) == 0 {
		return nil, nil
	}
	patch.SetResourceVersion(live.GetResourceVersion())
	return json.Marshal(patch.Object)
}

func difference(from, to map[string]any) map[string]any {
	changes := map[string]any{}
	for key := range from {
		if _, stays := to[key]; !stays {
			changes[key] = nil
		}
	}
	for key, value := range to {
		old, wasMap := from[key].(map[string]any)
		if inner, isMap := value.(map[string]any); wasMap && isMap {
			if below := difference(old, inner); len(below) > 0 {
				changes[key] = below
			}
		} else if !reflect.DeepEqual(from[key], value) {
			changes[key] = value
		}
	}
	return changes
}

// Additions lists the items that a stored object has in the wanted lists, beyond the wanted ones.
func (w *Wanted) Additions(stored *unstructured.Unstructured) []Item {
	m := &merger{keep: func(Item) bool { return false }}
	m.object("", w.content, w.content, stored.Object)
	slices.SortFunc(m.removed, func(a, b Item) int { return cmp.Compare(a.String(), b.String()) })
	return m.removed
}

// Overridden lists the wanted values that a stored object does not have, as after a webhook changed or dropped them.
func (w *Wanted) Overridden(stored *unstructured.Unstructured) []string {
	paths := unmetPaths("", w.content, stored.Object)
	if trigger.Managers(stored.Object).Autoscaled() {
		paths = slices.DeleteFunc(paths, func(path string) bool { return path == "spec.replicas" })
	}
	return paths
}

// unmetPaths leaves out what is no conflict: lists that were added to, and empty values that were defaulted or dropped.
func unmetPaths(path string, want, live any) (paths []string) {
	switch want := want.(type) {
	case omitted:
	case map[string]any:
		live, _ := live.(map[string]any)
		if path != "" {
			path += "."
		}
		for key := range want {
			paths = append(paths, unmetPaths(path+key, want[key], live[key])...)
		}
		slices.Sort(paths)
	case []any:
		live, _ := live.([]any)
		liveNames := byName(live)
		for i, name := range trigger.ItemNames(want) {
			paths = append(paths, unmetInAll(path+"["+name+"]", want[i], liveNames[nameOf(want[i])], live, i)...)
		}
	default:
		if !equalScalars(want, live) && (!isZero(want) || !isZero(live)) {
			paths = append(paths, path)
		}
	}
	return paths
}

// unmetInAll finds nothing if any live item meets the wanted one. Otherwise it speaks of the likeliest.
func unmetInAll(path string, want any, namesakes, live []any, position int) []string {
	likeliest := at(live, position)
	if len(namesakes) == 1 {
		likeliest = namesakes[0]
	}
	paths := unmetPaths(path, want, likeliest)
	if len(paths) > 0 && slices.ContainsFunc(live, func(item any) bool { return len(unmetPaths(path, want, item)) == 0 }) {
		return nil
	}
	return paths
}
