package generated

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/chart/manifest"
)

// Prior is output that someone else rendered, whose generated values are to be kept.
type Prior struct {
	// Load is given the objects that hold generated values.
	Load func(holders []*unstructured.Unstructured) (*manifest.Output, error) `json:"-"`
	// Exact also keeps disposable values, so that the same inputs give that very output.
	Exact bool
}

// recovery is what the prior output says of the draws.
type recovery struct {
	text  map[spot]string
	exact bool
	// migrating says that the prior output is the deployed one, and is read only to open a memory of format 1.
	migrating bool

	readings map[spot][]reading
	values   map[*draw]value
	// settled has the draws whose very value is known. The spans of the others are pinned where they differ.
	settled map[*draw]bool
	// unsure has the draws whose prior value may be in a field, but could not be found there.
	unsure map[*draw][]spot
}

func (p *recovery) wants(d *draw) bool { return d.isKept() || p.exact && d.lifetime == disposable }

// loadPrior returns nil if there is no prior output to read.
func (r *resolution) loadPrior() (*recovery, error) {
	prior := r.request.Prior
	if prior == nil {
		return r.format1Prior(), nil
	}
	p, holding := &recovery{exact: prior.Exact}, map[int]bool{}
	for _, d := range filter(r.survey.trial.draws, p.wants) {
		for _, l := range d.landings {
			holding[l.spot.object] = true
		}
	}
	var holders []*unstructured.Unstructured
	for i, o := range r.survey.view.objects {
		if holding[i] {
			holders = append(holders, o.Unstructured)
		}
	}
	if len(holders) == 0 {
		return nil, nil
	}
	output, err := prior.Load(holders)
	if err != nil || len(output.Documents) == 0 {
		return r.format1Prior(), err
	}
	// A value that was found in one field may be in others too, transformed. Those must agree with the prior output as well.
	if err := r.survey.probe(r.survey.trial.draws); err != nil {
		return nil, err
	}
	p.text = r.survey.align(output).text
	return p, nil
}

// format1Prior returns the deployed fields that held the values of a memory of format 1, or nil for another memory.
func (r *resolution) format1Prior() *recovery {
	memory := r.request.Memory
	if memory.Format >= memoryFormat || memory.IsZero() || r.request.Deployed == nil {
		return nil
	}
	p, places := &recovery{migrating: true, text: map[spot]string{}}, format1Places(memory)
	for at, text := range r.deployed().text {
		_, nameIsDrawn := r.survey.names[at.object]
		if (nameIsDrawn || places[r.survey.format1Place(at)]) && !r.changedSubchart(at) {
			p.text[at] = text
		}
	}
	return p
}

// recover reads values from the prior output. A remembered value stays unless it gives another text than is there.
func (r *resolution) recover() error {
	p := r.prior
	p.readings, p.values = map[spot][]reading{}, map[*draw]value{}
	p.settled, p.unsure = map[*draw]bool{}, map[*draw][]spot{}
	for at, l := range r.survey.layouts {
		if p.text[at] != "" {
			p.readings[at] = l.read(p.text[at])
		}
	}
	remembered, err := r.readRemembered()
	if err != nil {
		return err
	}
	r.dropOthersValues(remembered)
	r.dropOthersFields()
	parts, confirmed := inversion{}, map[*draw]bool{}
	for _, at := range r.survey.view.spots() {
		for i, theirs := range p.readings[at] {
			s := r.survey.layouts[at].spans[i]
			agrees := remembered[at] != nil && remembered[at][i].text == theirs.text
			switch {
			case theirs.text == "":
			case agrees:
				maps.Copy(confirmed, setOf(s.draws))
			default:
				parts.add(s.draws, r.survey.layouts[at].spanText(i), theirs.text, 0)
			}
			for _, d := range s.draws {
				if theirs.unsure && !at.isTransient() {
					p.unsure[d] = append(p.unsure[d], at)
				}
			}
		}
	}
	r.settle(parts, confirmed)
	return nil
}

// readRemembered renders with the remembered values, and reads the spans that hold one.
func (r *resolution) readRemembered() (map[spot][]reading, error) {
	readings := map[spot][]reading{}
	if len(r.matcher.matched) == 0 {
		return readings, nil
	}
	t, err := r.survey.sites.try(r.survey.render, choices{pins: r.pins, value: func(d *draw) value {
		if e := r.matcher.matched[r.survey.trial.byKey[d.key]]; e != nil {
			return e.Value
		}
		return d.quick()
	}})
	if err != nil {
		return nil, err
	}
	output := look(t.output)
	for at, theirs := range r.prior.readings {
		readings[at] = slices.Clone(theirs)
		if output.text[at] != r.prior.text[at] {
			readings[at] = r.survey.layouts[at].read(output.text[at])
		}
	}
	return readings, nil
}

// dropOthersValues forgets each reading that is known to be another owner's value. If the prior output is from a list in
// another order, a key such as "password-0" has the password of whoever was first then.
func (r *resolution) dropOthersValues(remembered map[spot][]reading) {
	owners := map[string]map[*Entry]bool{}
	own := func(text string, e *Entry) {
		if e == nil || e.Identity == nil || len(text) < searchable/2 {
			return
		}
		if owners[foldCase(text)] == nil {
			owners[foldCase(text)] = map[*Entry]bool{}
		}
		owners[foldCase(text)][e] = true
	}
	for _, e := range r.matcher.entries {
		for _, text := range texts(e.Function, e.Value) {
			own(text, e)
		}
	}
	for at, readings := range remembered {
		for i, ours := range readings {
			for _, d := range r.survey.layouts[at].spans[i].draws {
				own(ours.text, r.matcher.matched[d])
			}
		}
	}
	for at, readings := range r.prior.readings {
		for i, theirs := range readings {
			known := owners[foldCase(theirs.text)]
			isOwn := func(d *draw) bool { return known[r.matcher.matched[d]] || r.mayInherit(d, known) }
			if known != nil && !slices.ContainsFunc(r.survey.layouts[at].spans[i].draws, isOwn) {
				readings[i] = reading{}
			}
		}
	}
}

// mayInherit reports whether a text is the value of just one entry, which no draw took and which has the draw's owner.
func (r *resolution) mayInherit(d *draw, owners map[*Entry]bool) bool {
	for e := range owners {
		id := e.Identity
		sameOwner := id.Subchart == d.identity.Subchart && id.Namespaces == d.identity.Namespaces && id.Items == d.identity.Items
		return len(owners) == 1 && sameOwner && !r.matcher.taken[e]
	}
	return false
}

// dropOthersFields forgets the readings of an item in a field that does not name it, if the memory says that the field
// has been other items'. Their values may be hashed, and so not be known by their text.
func (r *resolution) dropOthersFields() {
	holders := groupBy(r.matcher.remembered(false, false), func(e occupant) string { return e.field.Field })
	isOthers := func(d *draw, at spot) bool {
		if len(d.origin.items) == 0 {
			return false
		}
		i := slices.Index(d.spots, at)
		if i < 0 || d.identity.Fields[i].Unspelled == "" || holders[d.identity.Fields[i].Field] == nil {
			return false
		}
		e := r.matcher.matched[d]
		wasThere := func(f fieldID) bool { return f.Field == d.identity.Fields[i].Field }
		return e == nil || e.Identity != nil && (e.Dormant || !slices.ContainsFunc(e.Identity.Fields, wasThere))
	}
	for at, readings := range r.prior.readings {
		for i := range readings {
			if slices.ContainsFunc(r.survey.layouts[at].spans[i].draws, func(d *draw) bool { return isOthers(d, at) }) {
				readings[i] = reading{}
			}
		}
	}
}

// settle decides for each draw between what was read and what is remembered.
func (r *resolution) settle(parts inversion, confirmed map[*draw]bool) {
	p := r.prior
	byText := map[string]*Entry{}
	for _, e := range r.matcher.entries {
		if all := texts(e.Function, e.Value); len(all) > 0 && (!r.matcher.taken[e] || e.Identity == nil) {
			byText[key(kindOf(e.Function), foldCase(all[0]))] = e
		}
	}
	for _, d := range filter(r.survey.trial.draws, p.wants) {
		v, exact := parts.value(d)
		var known *Entry
		if all := texts(d.site.function, v); len(all) > 0 {
			known = byText[key(kindOf(d.site.function), foldCase(all[0]))]
		}
		e := r.matcher.matched[d]
		switch {
		case known != nil:
			// The entry has what the output may not show, such as a CA's key.
			r.matcher.pair(d, known)
			v, exact = nil, true
		case p.migrating && d.family() == certificate:
			// A certificate that is not in the memory was dropped to be renewed, or is behind a pin.
			v, exact = nil, true
		case v == nil && e != nil && confirmed[d] && d.family() == certificate && !p.migrating:
			// Its CA may have been read from the prior output, which gives it other arguments.
			if coversNames(texts(e.Function, e.Value)[0], d) {
				v = e.Value
			}
			exact = true
		case v == nil && e != nil:
			exact = confirmed[d] || p.migrating
		}
		p.settled[d] = exact
		if v != nil {
			p.values[d] = v
		}
	}
}

// resolveDoubts leaves the draws in doubt that the prior output says nothing about, and adds those it could not be read for.
func (r *resolution) resolveDoubts(doubts map[*draw][]spot) {
	for d, spots := range r.prior.unsure {
		if d.lifetime == lasting && d.family() != hash && r.matcher.matched[d] == nil && !r.knowsOwnersIn(spots) {
			doubts[d] = append(doubts[d], spots...)
		}
	}
	for at, readings := range r.prior.readings {
		for i, theirs := range readings {
			for _, d := range r.survey.layouts[at].spans[i].draws {
				if theirs.text != "" && !at.isTransient() {
					delete(doubts, d)
				}
			}
		}
	}
}

// knowsOwnersIn reports whether the memory has identities for a field. Then the rules have said which draws there are new.
func (r *resolution) knowsOwnersIn(spots []spot) bool {
	if r.knownFields == nil {
		r.knownFields = map[string]bool{}
		for _, e := range slices.Concat(r.matcher.remembered(false, false), r.matcher.remembered(true, false)) {
			r.knownFields[e.field.Field] = true
		}
	}
	return slices.ContainsFunc(spots, func(at spot) bool { return r.knownFields[r.survey.field(at).digest()] })
}
