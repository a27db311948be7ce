package generated

import (
	"slices"
	"strings"
	"time"
)

// Values that the chart no longer asks for are kept, in case a setting is turned on again, up to this many.
const maxDormant = 64

// Memory is the lasting values of one release.
type Memory struct {
	Entries []Entry `json:"entries,omitempty"`
	// Pins keep adopted values that could not be told from the text around them.
	Pins []Pin `json:"pins,omitempty"`
}

// Entry is one remembered value.
type Entry struct {
	Function string `json:"function"`
	// Args is a digest. It is empty where the value does not depend on them.
	Args  string `json:"args,omitempty"`
	Value value  `json:"value"`
	// Places maps each field that the value went into to the text before it there.
	Places  map[string]string `json:"places"`
	Site    string            `json:"site,omitempty"`
	RenewAt time.Time         `json:"renewAt,omitzero"`
	Dormant bool              `json:"dormant,omitempty"`
}

// RenewAt is when the first certificate in use is due, or zero.
func (m Memory) RenewAt() (first time.Time) {
	for _, e := range m.Entries {
		if !e.Dormant && !e.RenewAt.IsZero() && (first.IsZero() || e.RenewAt.Before(first)) {
			first = e.RenewAt
		}
	}
	return first
}

// WithoutDue forgets the certificates that are due for renewal.
func (m Memory) WithoutDue(now time.Time) Memory {
	m.Entries = slices.DeleteFunc(slices.Clone(m.Entries), func(e Entry) bool { return !e.RenewAt.IsZero() && !now.Before(e.RenewAt) })
	return m
}

// Texts returns the remembered strings, so that they can be kept out of messages.
func (m Memory) Texts() []string {
	var all []string
	for _, e := range m.Entries {
		all = append(all, texts(e.Function, e.Value)...)
	}
	return all
}

func (e *Entry) suits(d *draw) bool {
	return e.Function == d.function || generators[e.Function] == token && d.family() == token
}

// match gives each lasting draw the entry that it most resembles. No entry goes to two draws.
func (v *survey) match(entries []Entry) map[string]*Entry {
	type pair struct {
		draw  *draw
		entry *Entry
		score int
	}
	crowd, holders := map[string]int{}, map[string][]*Entry{}
	for i := range entries {
		for place := range entries[i].Places {
			holders[place] = append(holders[place], &entries[i])
		}
		if entries[i].Site != "" {
			holders[entries[i].Site] = append(holders[entries[i].Site], &entries[i])
		}
	}
	for _, d := range v.draws {
		for _, l := range d.landings {
			crowd[v.place(l.spot)]++
		}
	}
	var pairs []pair
	for _, d := range v.lasting() {
		candidates := slices.Clone(holders[d.identity])
		for _, l := range d.landings {
			candidates = append(candidates, holders[v.place(l.spot)]...)
		}
		for _, e := range candidates {
			score := v.resemblance(d, e, func(place string) bool { return crowd[place] == 1 && len(holders[place]) == 1 })
			if score > 0 && e.suits(d) {
				pairs = append(pairs, pair{d, e, score})
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return b.score - a.score })
	matched, taken := map[string]*Entry{}, map[*Entry]bool{}
	for _, p := range pairs {
		if matched[p.draw.key] == nil && !taken[p.entry] {
			matched[p.draw.key], taken[p.entry] = p.entry, true
		}
	}
	return matched
}

func (v *survey) lasting() []*draw {
	return slices.DeleteFunc(slices.Clone(v.draws), func(d *draw) bool { return d.volatile })
}

// resemblance counts a shared field above all. Where a field holds several values, the text before each tells them apart.
// The call site alone counts least: it follows a value whose object or key was renamed.
func (v *survey) resemblance(d *draw, e *Entry, alone func(place string) bool) (score int) {
	for _, l := range d.landings {
		place := v.place(l.spot)
		before, shared := e.Places[place]
		if !shared || !alone(place) && lastWord(before) != lastWord(l.before) {
			continue
		}
		weight := 1000
		if l.forcesRollout() && d.lands(v.inSecretData) {
			weight = 0
		}
		score += weight + 2*commonSuffix(before, l.before)
	}
	if d.identity != "" && d.identity == e.Site {
		score++
	}
	return score
}

func lastWord(text string) string {
	text = strings.TrimRightFunc(text, func(r rune) bool { return !inWord(r) })
	return text[len(strings.TrimRightFunc(text, inWord)):]
}

func commonSuffix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
