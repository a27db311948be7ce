package generated

import (
	"slices"
	"strconv"
	"strings"
)

// A rule pairs a draw with an entry when both have the same key, and no other draw or entry that is left has it.
// Every key also holds the kind of function and, but for the last rule, the subchart.
type rule struct {
	// key is empty where the rule does not apply. It is called for each field of a draw or entry.
	key func(id *identity, f fieldID) string
	// allows, if set, can still refuse the pair.
	allows func(m *matcher, drawn, remembered occupant) bool
}

func key(parts ...string) string { return strings.Join(parts, "|") }

// keyIf is a key that only counts if one part of it is known.
func keyIf(needed string, parts ...string) string {
	if needed == "" {
		return ""
	}
	return key(append(parts, needed)...)
}

// fieldRules pair values that stay in their field. They are tried in this order.
var fieldRules = []rule{
	// Nothing has changed: the same call for the same items, behind the same words.
	{key: func(id *identity, f fieldID) string {
		if id.items(counted) != "" {
			return key(id.exactItems(), id.site(), f.Context)
		}
		return key(id.exactItems(), id.site(), f.Label)
	}},
	// The call has changed or moved: the same items, between the same words.
	{key: func(id *identity, f fieldID) string { return keyIf(f.Context, id.items(named, unnamed)) }},
	// The same label, or the only value of the field. Items that the field or the label spell out need not be compared.
	{key: func(_ *identity, f fieldID) string { return keyIf(f.Label, f.Unspelled) }, allows: (*matcher).mayBeOneCall},
	// The words have changed: the same call for the same items. A counted item is known by nothing but its label.
	{key: func(id *identity, f fieldID) string {
		if id.items(counted) != "" {
			return key(id.Items, id.site(), f.Label)
		}
		return key(id.Items, id.site())
	}},
	// The same function and length for the same items, behind the same words.
	{key: func(id *identity, f fieldID) string { return keyIf(id.Length, id.Items, f.Label) }, allows: (*matcher).mayBeOneCall},
}

// exactItems is the same only for items with the same content.
func (id *identity) exactItems() string {
	if id.Content != "" {
		return id.Content
	}
	return id.Items
}

// match applies the rules in order. Each is tried on the values in use before the dormant ones.
func (m *matcher) match() {
	for _, r := range fieldRules {
		m.matchInField(r, false)
		m.matchInField(r, true)
	}
	m.matchByRank(false)
	m.matchByRank(true)
	m.followEditedCalls()
	for _, items := range []func(*identity) string{(*identity).exactItems, func(id *identity) string { return id.Items }} {
		m.matchMoved(items, false)
		m.matchMoved(items, true)
	}
	m.matchRestructured()
}

func (m *matcher) matchInField(r rule, dormant bool) {
	m.pairUnique(m.drawn(true), m.remembered(dormant, true),
		func(o occupant) string { return keyIf(r.key(o.id, o.field), o.place(), o.id.Subchart) },
		func(d, e occupant) bool { return r.allows == nil || r.allows(m, d, e) })
}

// mayBeOneCall is false if the entry's call is still in the chart, and the draw comes from another one in other
// surroundings. Those are two settings, of which one was turned off and the other on.
func (m *matcher) mayBeOneCall(d, e occupant) bool {
	sameCall := d.id.File == e.id.File && d.id.Calls == e.id.Calls
	return sameCall || d.field.Context == e.field.Context || !m.sites.hasCalls(e.id)
}

// matchByRank pairs the values that a field has for the same items in their order, if there are as many as before and
// those that are paired already have not changed places.
func (m *matcher) matchByRank(dormant bool) {
	keyOf := func(o occupant) string { return key(o.place(), o.id.Subchart, o.id.Items) }
	byRank := func(a, b occupant) int { return a.field.Rank - b.field.Rank }
	entries, proposed := groupBy(m.remembered(dormant, false), keyOf), proposals{}
	for k, draws := range groupBy(m.drawn(false), keyOf) {
		remembered := entries[k]
		slices.SortStableFunc(draws, byRank)
		slices.SortStableFunc(remembered, byRank)
		inOrder := slices.EqualFunc(draws, remembered, func(d, e occupant) bool {
			isOpen := m.matched[d.draw] == nil && !m.held[heldField{e.entry, e.field.Field}]
			return isOpen || m.matched[d.draw] == e.entry
		})
		for i := 0; inOrder && i < len(draws); i++ {
			d, e := draws[i], remembered[i]
			isAlone := len(draws) == 1 && !dormant && d.id.items(counted) == ""
			if m.matched[d.draw] == nil && (d.field.Label == e.field.Label || isAlone) && m.mayBeOneCall(d, e) {
				proposed.add(d.draw, e.entry)
			}
		}
	}
	m.accept(proposed)
}

// followEditedCalls lets the entries of a loop's call go by the call that has replaced it in a new version of the chart.
// That is the one call which fills the same fields behind the same labels, although perhaps for other items.
func (m *matcher) followEditedCalls() {
	callOf := func(id *identity) string { return key(id.Subchart, id.File, id.site()) }
	keyOf := func(o occupant) string {
		if o.id.Items == "" {
			return ""
		}
		return key(o.place(), o.id.Subchart, o.field.Label, strconv.Itoa(o.field.Rank), strconv.Itoa(o.id.depth()))
	}
	// A nil identity says that there is more than one.
	note := func(all map[string]*identity, k string, id *identity) {
		if earlier, seen := all[k]; seen && (earlier == nil || id == nil || callOf(earlier) != callOf(id)) {
			id = nil
		}
		all[k] = id
	}
	fillers, successors := map[string]*identity{}, map[string]*identity{}
	for _, d := range m.drawn(false) {
		note(fillers, keyOf(d), d.id)
	}
	for _, e := range m.remembered(false, false) {
		if filler, isFilled := fillers[keyOf(e)]; isFilled && keyOf(e) != "" && !m.sites.hasCalls(e.id) {
			note(successors, callOf(e.id), filler)
		}
	}
	for _, e := range m.entries {
		if e.Identity == nil || successors[callOf(e.Identity)] == nil {
			continue
		}
		id, successor := *e.Identity, successors[callOf(e.Identity)]
		id.File, id.Calls, id.Ordinal = successor.File, successor.Calls, successor.Ordinal
		e.Identity = &id
	}
}

// matchMoved follows a value to a renamed object or key: the same call in the same file, for the same items, into the
// same namespaces. A dormant value may be from any earlier version of the chart, so outside a loop it must keep its key.
func (m *matcher) matchMoved(items func(*identity) string, dormant bool) {
	keyOf := func(o occupant) string {
		k := key(o.place(), o.id.Subchart, o.id.File, o.id.site(), items(o.id), o.id.Namespaces)
		if dormant && o.id.items(named) == "" {
			return key(k, o.id.Keys)
		}
		return k
	}
	var drawn, remembered []occupant
	for _, d := range m.draws {
		// The nth turn of a loop may be about another user now, and only the field would tell.
		if m.matched[d] == nil && (d.identity.items(counted) == "" || d.lifetime == echo) {
			drawn = append(drawn, occupant{draw: d, id: d.identity})
		}
	}
	for _, e := range m.entries {
		if e.Identity != nil && e.Dormant == dormant && !m.taken[e] {
			remembered = append(remembered, occupant{entry: e, id: e.Identity})
		}
	}
	m.pairUnique(drawn, remembered, keyOf, func(_, _ occupant) bool { return true })
}

// matchRestructured keeps a value in use behind its label when a new version of the chart has put a loop around its
// call or taken one away, has moved it into or out of a subchart, or has renamed that subchart.
func (m *matcher) matchRestructured() {
	keyOf := func(o occupant) string { return keyIf(o.field.Label, o.place()) }
	m.pairUnique(m.drawn(true), m.remembered(false, true), keyOf, func(d, e occupant) bool {
		if m.taken[e.entry] {
			return false
		}
		if d.id.Subchart == e.id.Subchart {
			return d.id.depth() != e.id.depth() && (d.id.depth() == 0 || e.id.depth() == 0)
		}
		return d.id.Items == e.id.Items && (d.id.Subchart == "" || !m.sites.hasSubchart(e.id.Subchart))
	})
}

// matchUnused gives a draw that seems to land nowhere the value that its call had. A probe can miss a value that only
// decides a branch, and the output would then change by chance.
func (m *matcher) matchUnused(draws []*draw) {
	keyOf := func(function string, id *identity) string {
		return key(function, id.Subchart, id.File, id.site(), id.Items)
	}
	entries := groupBy(m.entries, func(e *Entry) string {
		if e.Identity == nil || m.taken[e] {
			return ""
		}
		return keyOf(e.Function, e.Identity)
	})
	for _, d := range draws {
		if same := entries[keyOf(d.site.function, d.identity)]; d.lifetime == unused && !d.family().slow() && len(same) == 1 {
			m.matched[d] = same[0]
		}
	}
}
