package helm

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/apply"
	"github.com/opwright/opwright/trigger"
)

// difference is an object that two outputs disagree on.
type difference struct {
	kube.Ref
	Source string
	Hook   bool
}

// differences compares by meaning: order, comments and spelling do not count.
func differences(a, b *manifest.Output) []difference {
	type entry struct {
		difference
		fields trigger.Fields
	}
	unmatched := map[kube.Ref][]entry{}
	for side, output := range []*manifest.Output{a, b} {
		for _, document := range output.Documents {
			for _, object := range document.Objects() {
				fields := apply.Want(trimmed(object)).Fields()
				ref := kube.RefTo(object)
				i := slices.IndexFunc(unmatched[ref], func(e entry) bool { return len(trigger.Changed(e.fields, fields)) == 0 })
				if side == 1 && i >= 0 {
					unmatched[ref] = slices.Delete(unmatched[ref], i, i+1)
				} else {
					unmatched[ref] = append(unmatched[ref], entry{difference{ref, document.Source, document.Hook != nil}, fields})
				}
			}
		}
	}
	var found []difference
	for _, entries := range unmatched {
		if len(entries) > 0 {
			found = append(found, entries[0].difference)
		}
	}
	return found
}

// trimmed returns a copy of an object without whitespace at the end of its texts. Helm 3 cut that from the end of a document,
// and Helm 4 does not, which is no reason for an upgrade.
func trimmed(object *unstructured.Unstructured) *unstructured.Unstructured {
	var trim func(value any) any
	trim = func(value any) any {
		switch value := value.(type) {
		case string:
			if strings.HasSuffix(value, "\n") {
				return strings.TrimRight(value, " \t\r\n") + "\n"
			}
		case map[string]any:
			for key := range value {
				value[key] = trim(value[key])
			}
		case []any:
			for i := range value {
				value[i] = trim(value[i])
			}
		}
		return value
	}
	return &unstructured.Unstructured{Object: trim(object.DeepCopy().Object).(map[string]any)}
}
