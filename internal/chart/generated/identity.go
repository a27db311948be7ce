package generated

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// identity is what is known of a draw that can be compared with a draw of another revision. It is stored.
// All but Subchart, Ordinal and Rank are digests, which keeps entries small, and the names of users out of them.
type identity struct {
	Subchart string `json:"chart,omitempty"`
	// File, Calls and Ordinal are the call site, as origin has it.
	File    string `json:"file,omitempty"`
	Calls   string `json:"calls,omitempty"`
	Ordinal int    `json:"n,omitempty"`
	// Length stands for the function and the length that it was asked for.
	Length string `json:"len,omitempty"`
	// Items has the id of each enclosing loop's item, and Content stands for all that those items hold.
	Items   string `json:"items,omitempty"`
	Content string `json:"content,omitempty"`
	// Namespaces and Keys stand for those of all the fields.
	Namespaces string    `json:"ns,omitempty"`
	Keys       string    `json:"keys,omitempty"`
	Fields     []fieldID `json:"at,omitempty"`
}

// fieldID says where in one field a draw lands.
type fieldID struct {
	// Field stands for the kind, namespace, name and path.
	Field string `json:"f"`
	// Label stands for the words before the value on its line. Context adds those after it, or else the line above.
	Label   string `json:"l,omitempty"`
	Context string `json:"c,omitempty"`
	// Unspelled stands for the items that neither the field's name nor the label spells out.
	Unspelled string `json:"u,omitempty"`
	// Rank counts the draws for the same items that come earlier in the field.
	Rank int `json:"r,omitempty"`
}

// onlyValue is the label of a value that has no words before it and no other value beside it.
const onlyValue = "="

// site leaves out the file, which a new version of the chart may rename.
func (id *identity) site() string { return id.Calls + "#" + strconv.Itoa(id.Ordinal) }

// items returns the ids of the items that are of one of these kinds.
func (id *identity) items(kinds ...itemKind) string {
	isWanted := func(item string) bool { return slices.Contains(kinds, itemKind(item[0])) }
	return strings.Join(filter(strings.Fields(id.Items), isWanted), " ")
}

func (id *identity) depth() int { return len(strings.Fields(id.Items)) }

// forgetDrawnItems compares the items of the survey with those of a trial with other values.
// What differs is drawn itself, and so cannot say which item this is.
func (v *survey) forgetDrawnItems(other *trial) {
	for _, d := range v.trial.draws {
		twin := other.byKey[d.key]
		if twin == nil || len(twin.origin.items) != len(d.origin.items) {
			continue
		}
		for i, it := range d.origin.items {
			if it.name != twin.origin.items[i].name {
				it.kind = counted
			}
			if it.content != twin.origin.items[i].content {
				it.content = ""
			}
		}
	}
}

// identify gives each draw its identity.
func (v *survey) identify() {
	v.names = map[int]string{}
	for at, l := range v.layouts {
		if at.path == namePath {
			v.names[at.object] = l.fill(func(int) string { return "*" })
		}
	}
	byCall := groupBy(v.trial.draws, (*draw).lastCall)
	for _, d := range v.trial.draws {
		// A call of now gives one time for all turns. A chart may also draw in the first turn, and use the value in each.
		if d.family() == clock || len(byCall[d.lastCall()]) == 1 && v.servesSeveralItems(d) {
			d.origin.items = nil
		}
		d.identity = v.originID(d)
	}
	telling := map[*draw]map[spot]bool{}
	for _, d := range filter(v.trial.draws, (*draw).isKept) {
		telling[d] = v.tellingSpots(d)
	}
	for _, at := range v.view.spots() {
		if v.layouts[at] != nil {
			v.identifyIn(at, telling)
		}
	}
	for _, d := range v.trial.draws {
		namespaces, keys := map[string]bool{}, map[string]bool{}
		for _, at := range d.spots {
			f := v.field(at)
			namespaces[f.namespace], keys[f.kind+f.path] = true, true
		}
		d.identity.Namespaces = shortOrNone(strings.Join(slices.Sorted(maps.Keys(namespaces)), " "))
		d.identity.Keys = shortOrNone(strings.Join(slices.Sorted(maps.Keys(keys)), " "))
	}
}

// servesSeveralItems reports whether a draw lands under the name of its own item, and elsewhere under another's alone.
func (v *survey) servesSeveralItems(d *draw) bool {
	if len(d.origin.items) == 0 {
		return false
	}
	own, forOwn, forOther := d.origin.items[len(d.origin.items)-1], false, false
	for _, l := range d.landings {
		before := v.view.text[l.spot][max(0, l.start-maxLabelBytes):l.start]
		words := v.field(l.spot).words() + " " + wordsOf(lastLines(before, 1))
		if own.isSpelledIn(words) {
			forOwn = true
		} else if !forOther {
			forOther = slices.ContainsFunc(own.loop.items, func(it *item) bool { return it.isSpelledIn(words) })
		}
	}
	return forOwn && forOther
}

func (v *survey) originID(d *draw) *identity {
	var ids, contents []string
	hasContent := false
	for _, it := range d.origin.items {
		if v.mask(it.name) != it.name {
			it.kind = counted
		}
		ids = append(ids, it.id())
		if it.kind == counted || it.content == "" {
			contents = append(contents, it.id())
			continue
		}
		contents, hasContent = append(contents, v.mask(it.content)), true
	}
	id := &identity{
		Subchart: d.origin.subchart, File: d.origin.file, Calls: strings.Join(d.origin.calls, " "), Ordinal: d.origin.ordinal,
		Items: strings.Join(ids, " "),
	}
	if hasContent {
		id.Content = short(contents...)
	}
	if len(d.args) == 1 && d.args[0].CanInt() {
		id.Length = short(fmt.Sprint(d.site.function, d.args[0].Int()))
	}
	return id
}

// tellingSpots returns the fields that say whose value a draw is. The notes and a checksum do so only for want of others.
func (v *survey) tellingSpots(d *draw) map[spot]bool {
	landings := d.landings
	for _, isBetter := range []func(landing) bool{
		func(l landing) bool { return !l.spot.isTransient() },
		func(l landing) bool { return l.evidence != possible },
	} {
		if better := filter(landings, isBetter); len(better) > 0 {
			landings = better
		}
	}
	spots := map[spot]bool{}
	for _, l := range landings {
		spots[l.spot] = true
	}
	return spots
}

// identifyIn adds a field to the identity of each draw that it tells of. Only a draw's first landing there counts.
func (v *survey) identifyIn(at spot, telling map[*draw]map[spot]bool) {
	f, l := v.field(at), v.layouts[at]
	fieldWords, digest := f.words(), f.digest()
	ranks := map[string]int{}
	for i, around := range l.surroundings() {
		for _, d := range l.spans[i].draws {
			if !telling[d][at] {
				continue
			}
			delete(telling[d], at)
			// Outside a loop one word is enough, and lasts through more edits. In a loop the item's name may come earlier.
			// A counted item with a field to itself needs no label at all.
			label := around.label
			if items := d.origin.items; len(items) == 0 || lastWord(label) == strconv.Itoa(items[len(items)-1].position) {
				label = lastWord(label)
			}
			if len(l.spans) == 1 && d.identity.items(counted) != "" {
				label = ""
			}
			id := fieldID{Field: digest, Label: shortOrNone(label), Context: shortOrNone(around.context)}
			if label == "" && len(l.spans) == 1 && len(l.spans[0].draws) == 1 {
				id.Label = onlyValue
			}
			id.Unspelled, id.Rank = shortOrNone(d.unspelledItems(fieldWords+" "+label)), ranks[d.identity.Items]
			ranks[d.identity.Items]++
			d.identity.Fields, d.spots = append(d.identity.Fields, id), append(d.spots, at)
		}
	}
}

func (d *draw) unspelledItems(words string) string {
	var ids []string
	for _, it := range d.origin.items {
		if it.kind != counted && !it.isSpelledIn(words) {
			ids = append(ids, it.id())
		}
	}
	return strings.Join(ids, " ")
}

// surrounding is the words around a span.
type surrounding struct{ label, context string }

func (l *layout) surroundings() []surrounding {
	all := make([]surrounding, len(l.spans))
	inherited, distance := "", 0
	for i := range l.spans {
		before := l.literal(i)
		label := wordsOf(lastLines(before, 1))
		distance++
		if label != "" || strings.Contains(before, "\n") {
			inherited, distance = label, 0
		} else if inherited != "" {
			// The second half of "admin=abc.def" belongs to admin too.
			label = inherited + "+" + strconv.Itoa(distance)
		}
		// A line above that holds a value is another owner's, and changes when a list is reordered.
		above, after := "", wordsOf(firstLine(l.literal(i+1)))
		if breaks := strings.Count(before, "\n"); after == "" && (breaks > 1 || breaks == 1 && i == 0) {
			above = wordsOf(firstLine(lastLines(before, 2)))
		}
		all[i].label = label
		if above+label+after != "" {
			all[i].context = above + "\n" + label + "\n" + after
		}
	}
	return all
}
