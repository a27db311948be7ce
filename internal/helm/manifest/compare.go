package manifest

import (
	"slices"

	"github.com/opwright/opwright/internal/cluster"
	"github.com/opwright/opwright/trigger"
)

// Difference is an object that two outputs disagree on.
type Difference struct {
	cluster.Ref
	Source string
	Hook   bool
}

// Differences compares by meaning: order, comments and spelling do not count.
func Differences(a, b *Output) []Difference {
	type entry struct {
		Difference
		fields trigger.Fields
	}
	unmatched := map[cluster.Ref][]entry{}
	for side, output := range []*Output{a, b} {
		for _, document := range output.Documents {
			for _, object := range document.Objects() {
				_, fields := Normal(object)
				ref := cluster.RefTo(object)
				i := slices.IndexFunc(unmatched[ref], func(e entry) bool { return len(trigger.Changed(e.fields, fields)) == 0 })
				if side == 1 && i >= 0 {
					unmatched[ref] = slices.Delete(unmatched[ref], i, i+1)
				} else {
					unmatched[ref] = append(unmatched[ref], entry{Difference{ref, document.Source, document.Hook != nil}, fields})
				}
			}
		}
	}
	var differences []Difference
	for _, entries := range unmatched {
		if len(entries) > 0 {
			differences = append(differences, entries[0].Difference)
		}
	}
	return differences
}
