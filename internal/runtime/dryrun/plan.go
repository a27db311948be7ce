package dryrun

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/format/preview"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/redact"
)

// Plan sums up the writes since the last reset. Those to the resource itself, and Helm's records, are bookkeeping.
func (r *Recorder) Plan(resource *unstructured.Unstructured, notes []string, failure error, secrets redact.Secrets) preview.Plan {
	r.mu.Lock()
	defer r.mu.Unlock()
	secrets = slices.Concat(secrets, r.secrets)
	secrets.AddValues("", resource.Object["spec"])
	m := &masker{secrets.Masker(), map[string]int{}}
	plan := preview.Plan{Resource: kube.RefTo(resource), Changes: []preview.Change{}}
	for _, note := range slices.Concat(notes, r.notes) {
		plan.Notes = append(plan.Notes, m.hide(note))
	}
	if failure != nil {
		plan.Error = m.hide(failure.Error())
	}
	for _, e := range r.effects {
		object := cmp.Or(e.after, e.before)
		if object == nil {
			continue
		}
		change := preview.Change{Object: kube.RefTo(object), Action: "change", Before: m.shown(e.before), After: m.shown(e.after)}
		if e.before == nil {
			change.Action = "create"
		} else if e.after == nil {
			change.Action = "delete"
		}
		bookkeeping := change.Object.ID() == plan.Resource.ID() || kube.IsHelmRecord(object) || object.GetKind() == "Event"
		if !bookkeeping && !reflect.DeepEqual(change.Before, change.After) {
			plan.Changes = append(plan.Changes, change)
		}
	}
	return plan
}

// masker numbers what it hides, so that a diff still shows whether a value changes.
type masker struct {
	hide    func(string) string
	numbers map[string]int
}

func (m *masker) shown(object *unstructured.Unstructured) map[string]any {
	if object == nil {
		return nil
	}
	object = object.DeepCopy()
	delete(object.Object, "status")
	for _, field := range []string{"managedFields", "resourceVersion", "uid", "generation", "creationTimestamp"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
	if len(object.GetAnnotations()) == 0 {
		object.SetAnnotations(nil)
	}
	for _, key := range slices.Sorted(maps.Keys(object.Object)) {
		object.Object[key] = m.mask(object.Object[key], kube.IsSecret(object) && (key == "data" || key == "stringData"))
	}
	return object.Object
}

func (m *masker) mask(value any, whole bool) any {
	switch v := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			v[key] = m.mask(v[key], whole)
		}
	case []any:
		for i := range v {
			v[i] = m.mask(v[i], whole)
		}
	case int64:
		// A PIN, or a password of digits that lost its quotes.
		if text := strconv.FormatInt(v, 10); m.hide(text) != text {
			return m.mask(text, whole)
		}
	case string:
		if masked := m.hide(v); whole || masked != v {
			if m.numbers[v] == 0 {
				m.numbers[v] = len(m.numbers) + 1
			}
			if whole {
				masked = redact.Masked
			}
			return fmt.Sprintf("%s (secret %d)", masked, m.numbers[v])
		}
	}
	return value
}
