package helm

import (
	"slices"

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
				_, fields := apply.Normal(object)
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
