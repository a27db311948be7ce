package generated

import (
	"slices"
	"strings"
)

// An entry of format 1 knows neither its namespace nor its subchart nor its items. It is paired with a draw only where
// that cannot matter or the deployed output settles it. Resolve then checks all pairs against the deployed output, and
// reads the values of the other draws from there.

// format1Place names a field as format 1 did.
func (v *survey) format1Place(at spot) string {
	if at.object < 0 {
		return at.path
	}
	o := v.view.objects[at.object]
	name := o.GetName()
	if _, drawn := v.names[at.object]; drawn {
		name = "from " + o.document.Source
	}
	return o.GetKind() + "/" + name + " " + at.path
}

// format1Occupant is a draw or an entry of format 1 in one of its fields.
type format1Occupant struct {
	draw  *draw
	entry *Entry
	spot  spot
	// place holds the kind of function too. before is the text since the value before.
	place, before string
}

func (r *resolution) matchFormat1() {
	var inUse, dormant []format1Occupant
	for _, e := range r.matcher.entries {
		for place, before := range e.Places {
			// Format 1 put a NUL in place of each value that it could find.
			before = before[strings.LastIndexByte(before, 0)+1:]
			o := format1Occupant{entry: e, place: key(kindOf(e.Function), place), before: before}
			if e.Dormant {
				dormant = append(dormant, o)
			} else {
				inUse = append(inUse, o)
			}
		}
	}
	if len(inUse)+len(dormant) == 0 {
		return
	}
	drawn := r.format1Draws()
	// An entry in use is in the deployed output, so a draw into another namespace or subchart is not its heir.
	deployed := filter(drawn, func(d format1Occupant) bool { return r.mayBeDeployed(d.spot) && !r.changedSubchart(d.spot) })
	r.matchFormat1Labels(deployed, inUse)
	r.matchFormat1Order(deployed, inUse)
	r.matchFormat1Labels(drawn, dormant)
	r.matchFormat1Order(drawn, dormant)
	r.matchFormat1Sites()
}

// format1Draws returns the draws in the order in which they were made, as format 1 stored its entries.
func (r *resolution) format1Draws() (all []format1Occupant) {
	type inField struct {
		draw *draw
		spot spot
	}
	before := map[inField]string{}
	for at, l := range r.survey.layouts {
		for i, s := range slices.Backward(l.spans) {
			for _, d := range s.draws {
				before[inField{d, at}] = l.literal(i)
			}
		}
	}
	for _, d := range r.matcher.draws {
		for _, at := range d.spots {
			place := key(kindOf(d.site.function), r.survey.format1Place(at))
			all = append(all, format1Occupant{draw: d, spot: at, place: place, before: before[inField{d, at}]})
		}
	}
	return all
}

// isSpelled reports whether the field, or the lines before the value, say which items a draw is for.
func (r *resolution) isSpelled(d format1Occupant, lines int) bool {
	// The namespace does not count, because format 1 did not store it.
	f := r.survey.field(d.spot)
	return d.draw.unspelledItems(wordsOf(f.name+" "+f.key()+" "+lastLines(d.before, lines))) == ""
}

func (r *resolution) isOpen(o format1Occupant) bool {
	return r.matcher.matched[o.draw] == nil && !r.matcher.taken[o.entry]
}

// matchFormat1Labels pairs by the field and the words on the last lines before the value.
func (r *resolution) matchFormat1Labels(drawn, remembered []format1Occupant) {
	for _, lines := range []int{3, 2, 1} {
		keyOf := func(o format1Occupant) string { return keyIf(wordsOf(lastLines(o.before, lines)), o.place) }
		entries, proposed := groupBy(remembered, keyOf), proposals{}
		for k, draws := range groupBy(drawn, keyOf) {
			isUnique := len(draws) == 1 && len(entries[k]) == 1
			if isUnique && r.isOpen(draws[0]) && r.isOpen(entries[k][0]) && r.isSpelled(draws[0], lines) {
				proposed.add(draws[0].draw, entries[k][0].entry)
			}
		}
		r.matcher.accept(proposed)
	}
	r.matchFormat1Halves(drawn, remembered)
}

// matchFormat1Halves pairs a value that has no words of its own, such as the second half of a token, if the one before
// it is paired.
func (r *resolution) matchFormat1Halves(drawn, remembered []format1Occupant) {
	keyOf := func(o format1Occupant) string { return o.place }
	entries := groupBy(remembered, keyOf)
	for place, draws := range groupBy(drawn, keyOf) {
		next := map[*Entry]format1Occupant{}
		for i := 1; i < len(entries[place]); i++ {
			next[entries[place][i-1].entry] = entries[place][i]
		}
		for i := 1; i < len(draws); i++ {
			d, first := draws[i], draws[i-1].draw
			e, follows := next[r.matcher.matched[first]]
			onOneLine := !strings.Contains(d.before+e.before, "\n")
			isHalf := onOneLine && wordsOf(d.before) == "" && strings.HasSuffix(e.before, d.before)
			if follows && isHalf && d.draw.identity.Items == first.identity.Items && r.isOpen(d) && r.isOpen(e) {
				r.matcher.pair(d.draw, e.entry)
			}
		}
	}
}

// matchFormat1Order pairs the values of a field in their order, if there are as many as before and all have one owner.
func (r *resolution) matchFormat1Order(drawn, remembered []format1Occupant) {
	keyOf := func(o format1Occupant) string { return o.place }
	entries, proposed := groupBy(remembered, keyOf), proposals{}
	for k, draws := range groupBy(drawn, keyOf) {
		inOrder := slices.EqualFunc(draws, entries[k], func(d, e format1Occupant) bool {
			oneOwner := d.spot == draws[0].spot && r.isSpelled(d, 0) || d.draw.lifetime == echo
			return oneOwner && (r.isOpen(d) && r.isOpen(e) || r.matcher.matched[d.draw] == e.entry)
		})
		for i := 0; inOrder && i < len(draws); i++ {
			// Nothing deployed can correct a dormant value, so its label must agree as well.
			e := entries[k][i]
			if !e.entry.Dormant || i > 0 || wordsOf(lastLines(e.before, 1)) == wordsOf(lastLines(draws[i].before, 1)) {
				proposed.add(draws[i].draw, e.entry)
			} else {
				break
			}
		}
	}
	r.matcher.accept(proposed)
}

// matchFormat1Sites follows a value to a renamed object or key. All aliases of a subchart share its sites, so the
// deployed object that had the value must be from the draw's subchart and in the draw's namespace.
func (r *resolution) matchFormat1Sites() {
	homes := map[string]map[string]bool{}
	for _, o := range r.deployed().objects {
		name := o.GetKind() + "/" + o.GetName()
		if homes[name] == nil {
			homes[name] = map[string]bool{}
		}
		homes[name][key(subchartOf(o.document.Source), fieldOf(o.Unstructured, "", r.request.Namespace).namespace)] = true
	}
	entries := groupBy(r.matcher.entries, func(e *Entry) string { return e.Site })
	for _, d := range r.matcher.draws {
		if r.matcher.matched[d] != nil || len(d.spots) == 0 {
			continue
		}
		home := key(d.origin.subchart, r.survey.field(d.spots[0]).namespace)
		heirs := filter(entries[d.site.format1], func(e *Entry) bool {
			for place := range e.Places {
				name, _, _ := strings.Cut(place, " ")
				if homes[name][home] && len(homes[name]) == 1 || homes[name] == nil && home == key("", "") {
					return !r.matcher.taken[e] && kindOf(e.Function) == kindOf(d.site.function)
				}
			}
			return false
		})
		if len(heirs) == 1 {
			r.matcher.pair(d, heirs[0])
		}
	}
}

// changedSubchart reports whether the deployed object of a spot came from another subchart that the chart still has.
func (r *resolution) changedSubchart(at spot) bool {
	was, paired := r.deployed().pairs[at.object]
	if !paired {
		return false
	}
	then, now := subchartOf(was.document.Source), subchartOf(r.survey.view.objects[at.object].document.Source)
	return then != now && now != "" && r.survey.sites.hasSubchart(then)
}

// format1Places returns the fields that held the values of a memory of format 1.
func format1Places(m Memory) map[string]bool {
	places := map[string]bool{}
	for _, e := range m.Entries {
		for place := range e.Places {
			places[place] = places[place] || !e.Dormant
		}
	}
	return places
}
