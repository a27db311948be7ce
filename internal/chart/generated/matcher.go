package generated

// occupant is a draw or an entry in one of its fields.
type occupant struct {
	draw  *draw
	entry *Entry
	id    *identity
	field fieldID
}

// place is the same for occupants of one field whose values can stand for each other.
func (o occupant) place() string {
	if o.draw != nil {
		return key(kindOf(o.draw.site.function), o.field.Field)
	}
	return key(kindOf(o.entry.Function), o.field.Field)
}

// matcher pairs the draws of a survey with the entries of a memory.
type matcher struct {
	sites   *Sites
	draws   []*draw
	entries []*Entry

	matched map[*draw]*Entry
	taken   map[*Entry]bool
	// held has the fields in which a draw has taken an entry. If a chart splits one draw in two, both keep its value.
	held map[heldField]bool
}

type heldField struct {
	entry *Entry
	field string
}

func newMatcher(v *survey, entries []Entry) *matcher {
	m := &matcher{
		sites: v.sites, draws: filter(v.trial.draws, (*draw).isKept),
		matched: map[*draw]*Entry{}, taken: map[*Entry]bool{}, held: map[heldField]bool{},
	}
	for _, e := range entries {
		m.entries = append(m.entries, &e)
	}
	return m
}

func (m *matcher) pair(d *draw, e *Entry) {
	m.matched[d], m.taken[e] = e, true
	for _, f := range d.identity.Fields {
		m.held[heldField{e, f.Field}] = true
	}
}

// drawn returns the draws in each of their fields, or only those that have no entry yet.
func (m *matcher) drawn(onlyOpen bool) (all []occupant) {
	for _, d := range m.draws {
		if onlyOpen && m.matched[d] != nil {
			continue
		}
		for _, f := range d.identity.Fields {
			all = append(all, occupant{draw: d, id: d.identity, field: f})
		}
	}
	return all
}

// remembered returns the entries in each of their fields, or only in those where no draw holds them yet.
func (m *matcher) remembered(dormant, onlyOpen bool) (all []occupant) {
	for _, e := range m.entries {
		if e.Identity == nil || e.Dormant != dormant {
			continue
		}
		for _, f := range e.Identity.Fields {
			if !onlyOpen || !m.held[heldField{e, f.Field}] {
				all = append(all, occupant{entry: e, id: e.Identity, field: f})
			}
		}
	}
	return all
}

// groupBy leaves out what has no key.
func groupBy[T any](all []T, keyOf func(T) string) map[string][]T {
	groups := map[string][]T{}
	for _, one := range all {
		if k := keyOf(one); k != "" {
			groups[k] = append(groups[k], one)
		}
	}
	return groups
}

// pairUnique pairs the draws and entries that are alone with their key. A draw whose fields point to different entries
// is left for a later rule.
func (m *matcher) pairUnique(drawn, remembered []occupant, keyOf func(occupant) string, allows func(d, e occupant) bool) {
	entries, proposed := groupBy(remembered, keyOf), proposals{}
	for k, draws := range groupBy(drawn, keyOf) {
		if len(draws) == 1 && len(entries[k]) == 1 && allows(draws[0], entries[k][0]) {
			proposed.add(draws[0].draw, entries[k][0].entry)
		}
	}
	m.accept(proposed)
}

// proposals has the entry that a rule gives to each draw, or nil where it gives several.
type proposals map[*draw]*Entry

func (p proposals) add(d *draw, e *Entry) {
	if earlier, seen := p[d]; seen && earlier != e {
		e = nil
	}
	p[d] = e
}

func (m *matcher) accept(proposed proposals) {
	for d, e := range proposed {
		if e != nil {
			m.pair(d, e)
		}
	}
}
