package generated

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// DoubtError says that deployed fields hold generated values whose owners can no longer be told apart.
type DoubtError struct {
	// Fields names them, like "Secret db, key password".
	Fields []string
	// Redraw has the items of the annotation opwright.io/redraw that would draw their values anew.
	Redraw []string
}

func (e *DoubtError) Error() string {
	const shown = 5
	fields := strings.Join(e.Fields[:min(shown, len(e.Fields))], "; ")
	if len(e.Fields) > shown {
		fields += fmt.Sprintf(" and %d more", len(e.Fields)-shown)
	}
	return fmt.Sprintf("cannot tell which generated value belongs where in %s, so nothing was changed: undo the edit, "+
		"or set the annotation opwright.io/redraw: %s to draw the values in doubt anew",
		fields, strings.Join(e.Redraw[:min(shown, len(e.Redraw))], ","))
}

// doubts returns the draws that have no entry, in a field whose remembered value no draw took and may be theirs.
func (m *matcher) doubts() map[*draw][]spot {
	left := filter(m.remembered(false, true), func(e occupant) bool { return !m.taken[e.entry] })
	place := func(o occupant) string { return key(o.place(), o.id.Subchart) }
	owner := func(o occupant) string { return key(place(o), o.id.items(named)) }
	byPlace, byOwner := groupBy(left, place), groupBy(left, owner)
	byLabel := groupBy(left, func(o occupant) string { return key(owner(o), o.field.Label) })
	doubts := map[*draw][]spot{}
	for _, d := range m.draws {
		if m.matched[d] != nil || d.lifetime != lasting {
			continue
		}
		for i, f := range d.identity.Fields {
			o := occupant{draw: d, id: d.identity, field: f}
			// Two labels that differ tell two values apart, unless they may only show that an item without a name was edited.
			rivals := byOwner[owner(o)]
			if isLabelled(f) && o.id.items(unnamed, counted) == "" {
				behind := func(label string) []occupant { return byLabel[key(owner(o), label)] }
				rivals = slices.Concat(behind(f.Label), behind(""), behind(onlyValue))
			}
			mayOwn := func(e occupant) bool { return m.mayBeOneCall(o, e) }
			if slices.ContainsFunc(rivals, mayOwn) || mayHaveChangedTurn(o, byPlace[place(o)]) {
				doubts[d] = append(doubts[d], d.spots[i])
			}
		}
	}
	return doubts
}

func isLabelled(f fieldID) bool { return f.Label != "" && f.Label != onlyValue }

// mayHaveChangedTurn reports whether an entry of other items may still be the draw's. That is so if the loops themselves
// have changed. It is also so if the entry's item is still there, for a chart may draw one value for all in the first turn.
func mayHaveChangedTurn(d occupant, left []occupant) bool {
	if len(left) == 0 {
		return false
	}
	e := left[0]
	if e.id.depth() != d.id.depth() {
		return e.field.Label == d.field.Label || e.id.Calls == d.id.Calls
	}
	if len(left) > 1 || e.field.Label != d.field.Label || e.field.Context != d.field.Context {
		return false
	}
	for i, id := range strings.Fields(e.id.Items) {
		it := d.draw.origin.items[i]
		if id != it.id() {
			return it.loop.has(id) || itemKind(id[0]) != it.kind
		}
	}
	return false
}

// doubtError is nil if each draw in doubt is in no deployed field, or in one that the user has asked to redraw.
func (r *resolution) doubtError(doubts map[*draw][]spot) error {
	if len(doubts) == 0 {
		return nil
	}
	redraw := count(r.request.Redraw)
	annotation := func(at spot) string { return r.survey.field(at).name + "/" + r.survey.field(at).key() }
	fields, annotations := map[string]bool{}, map[string]bool{}
	for d, spots := range doubts {
		spots = filter(spots, r.mayBeDeployed)
		if len(spots) == 0 || d.lands(func(at spot) bool { return redraw[annotation(at)] > 0 }) {
			continue
		}
		for _, at := range spots {
			fields[r.survey.field(at).String()], annotations[annotation(at)] = true, true
		}
	}
	if len(fields) == 0 {
		return nil
	}
	return &DoubtError{Fields: slices.Sorted(maps.Keys(fields)), Redraw: slices.Sorted(maps.Keys(annotations))}
}

// mayBeDeployed is true without deployed output too, since an install that failed may have made the object.
func (r *resolution) mayBeDeployed(at spot) bool {
	if r.request.Deployed == nil || r.prior != nil && r.prior.text[at] != "" {
		return true
	}
	return r.deployed().text[at] != ""
}
