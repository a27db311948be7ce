// Package status edits a resource's status, keeping whatever others wrote there.
package status

import (
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// MaxMessage bounds a condition's message, in bytes.
const MaxMessage = 2000

// Condition is what we say in one condition.
type Condition struct {
	Type    string
	Status  metav1.ConditionStatus
	Reason  string
	Message string
}

// True makes a condition that holds.
func True(kind, reason, message string) Condition {
	return Condition{kind, metav1.ConditionTrue, reason, message}
}

// False makes a condition that does not hold.
func False(kind, reason, message string) Condition {
	return Condition{kind, metav1.ConditionFalse, reason, message}
}

// Update gathers a pass's status changes, to be applied once at its end. The last word on a condition counts.
type Update struct {
	set    []entry
	remove []string
	fields map[string]any
}

type entry struct {
	Condition
	// whole has the further fields of a condition that is rewritten.
	whole map[string]any
	// signature starts the reason of a condition that is only offered.
	signature string
}

func (u *Update) add(e entry) {
	u.Remove(e.Type)
	u.set = append(u.set, e)
}

// Set adds or changes a condition, which keeps its position.
func (u *Update) Set(condition Condition) { u.add(entry{Condition: condition}) }

// Offer is Set with a signature before the reason, unless someone else has a condition of that type.
func (u *Update) Offer(signature string, condition Condition) {
	condition.Reason = signature + condition.Reason
	u.add(entry{Condition: condition, signature: signature})
}

// Rewrite replaces a condition as Ansible operators do: at the end of the list, with a reason and a message even if empty.
func (u *Update) Rewrite(condition Condition, more map[string]any) {
	whole := map[string]any{"type": condition.Type, "reason": condition.Reason, "message": Shorten(condition.Message)}
	maps.Copy(whole, more)
	u.add(entry{Condition: condition, whole: whole})
}

// Clone returns an update that can be changed by itself.
func (u *Update) Clone() Update {
	return Update{slices.Clone(u.set), slices.Clone(u.remove), maps.Clone(u.fields)}
}

// Remove drops conditions by type.
func (u *Update) Remove(types ...string) {
	u.set = slices.DeleteFunc(u.set, func(c entry) bool { return slices.Contains(types, c.Type) })
	u.remove = append(u.remove, types...)
}

// Field sets a top-level status field. Nil removes it.
func (u *Update) Field(name string, value any) {
	if u.fields == nil {
		u.fields = map[string]any{}
	}
	u.fields[name] = value
}

// Apply writes the update into object. A condition keeps its time until its status changes.
func (u *Update) Apply(object *unstructured.Unstructured, now time.Time) {
	status, ok := object.Object["status"].(map[string]any)
	if !ok {
		status = map[string]any{}
		object.Object["status"] = status
	}
	conditions, _ := status["conditions"].([]any)
	conditions = slices.DeleteFunc(conditions, func(c any) bool {
		kind := typeOf(c)
		return slices.Contains(u.remove, kind) && !slices.ContainsFunc(u.set, func(s entry) bool { return s.Type == kind })
	})
	for _, condition := range u.set {
		i := slices.IndexFunc(conditions, func(c any) bool { return typeOf(c) == condition.Type })
		if i < 0 {
			i, conditions = len(conditions), append(conditions, map[string]any{"type": condition.Type})
		}
		stored := conditions[i].(map[string]any)
		if reason, _ := stored["reason"].(string); stored["status"] != nil && !strings.HasPrefix(reason, condition.signature) {
			continue
		}
		if condition.writeTo(stored, now); condition.whole != nil {
			whole := map[string]any{"status": stored["status"], "lastTransitionTime": stored["lastTransitionTime"]}
			maps.Copy(whole, condition.whole)
			conditions = append(slices.Delete(conditions, i, i+1), whole)
		}
	}
	status["conditions"] = conditions
	for name, value := range u.fields {
		put(status, name, value, value != nil)
	}
}

func (c Condition) writeTo(stored map[string]any, now time.Time) {
	if stored["status"] != string(c.Status) {
		stored["status"], stored["lastTransitionTime"] = string(c.Status), now.UTC().Format(time.RFC3339)
	}
	put(stored, "reason", c.Reason, c.Reason != "")
	put(stored, "message", Shorten(c.Message), c.Message != "")
}

func put(in map[string]any, key string, value any, present bool) {
	if present {
		in[key] = value
	} else {
		delete(in, key)
	}
}

// Shorten cuts the middle out of a long message, since the cause tends to come last.
func Shorten(message string) string {
	if len(message) > MaxMessage {
		const gap = " [...] "
		half := (MaxMessage - len(gap)) / 2
		message = message[:half] + gap + message[len(message)-half:]
	}
	return strings.ToValidUTF8(message, "")
}

func typeOf(condition any) string {
	fields, _ := condition.(map[string]any)
	kind, _ := fields["type"].(string)
	return kind
}

// Find returns an object's condition of one type, or the zero value.
func Find(object *unstructured.Unstructured, kind string) Condition {
	found, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "conditions")
	conditions, _ := found.([]any)
	for _, condition := range conditions {
		if typeOf(condition) == kind {
			text := func(key string) string { s, _ := condition.(map[string]any)[key].(string); return s }
			return Condition{kind, metav1.ConditionStatus(text("status")), text("reason"), text("message")}
		}
	}
	return Condition{}
}
