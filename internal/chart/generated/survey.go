package generated

import (
	"slices"
	"strings"
	"unicode"
)

const (
	// A shorter value could be in the output by chance.
	searchable = 8
	maxContext = 80
)

// landing is a field that depends on a draw.
type landing struct {
	spot
	// before is the text that precedes the value there.
	before string
	// verbatim is false where the template transformed the value.
	verbatim bool
}

// survey is a trial with new values throughout, in which each draw's landings are known.
type survey struct {
	*trial
	*view
	sites  *Sites
	render Renderer
	// mask replaces each searchable value with a NUL.
	mask *strings.Replacer
	// unnamed has the objects whose names are drawn.
	unnamed map[int]bool
}

func (s *Sites) survey(render Renderer) (*survey, error) {
	t, err := s.try(render, false, (*draw).quick)
	if err != nil || len(t.draws) == 0 {
		return &survey{trial: t}, err
	}
	v := &survey{trial: t, view: look(t.output), sites: s, render: render, unnamed: map[int]bool{}}
	v.search()
	// A value that looks disposable may also have gone, transformed, into something that must last.
	unsure := slices.DeleteFunc(slices.Clone(v.draws), func(d *draw) bool { return len(d.landings) > 0 && !v.disposable(d) })
	if err := v.perturb(unsure); err != nil {
		return nil, err
	}
	v.classify()
	return v, nil
}

func (d *draw) forms() []string {
	var forms []string
	for _, text := range texts(d.function, d.value) {
		if len(text) >= searchable {
			forms = append(forms, text, toBase64(text))
		}
	}
	return forms
}

// search finds the values that reached the output as they are, or in base64.
func (v *survey) search() {
	var pairs []string
	for _, d := range v.draws {
		for _, form := range d.forms() {
			pairs = append(pairs, form, "\x00")
		}
	}
	v.mask = strings.NewReplacer(pairs...)
	for _, at := range v.spots() {
		text := v.text[at]
		if len(pairs) == 0 || v.mask.Replace(text) == text {
			continue
		}
		for _, d := range v.draws {
			for _, form := range d.forms() {
				if i := strings.Index(text, form); i >= 0 {
					v.land(d, at, text[:i], true)
				}
			}
		}
	}
}

func (v *survey) land(d *draw, at spot, before string, verbatim bool) {
	if !slices.ContainsFunc(d.landings, func(l landing) bool { return l.spot == at }) {
		before = v.mask.Replace(before)
		d.landings = append(d.landings, landing{at, strings.ToValidUTF8(before[max(0, len(before)-maxContext):], ""), verbatim})
	}
}

// perturb finds where draws land by giving them other values, halving the group until one is left.
func (v *survey) perturb(group []*draw) error {
	if len(group) == 0 {
		return nil
	}
	other, err := v.sites.try(v.render, false, func(d *draw) value {
		earlier, same := v.repeat(d)
		switch {
		case !same:
			return d.quick()
		case slices.Contains(group, v.byKey[d.key]):
			return d.unlike(earlier)
		}
		return earlier
	})
	if err != nil {
		return err
	}
	changed := look(other.output)
	moved := slices.DeleteFunc(v.spots(), func(at spot) bool { return changed.text[at] == v.text[at] })
	if len(group) > 1 && len(moved) > 0 {
		if err := v.perturb(group[:len(group)/2]); err != nil {
			return err
		}
		return v.perturb(group[len(group)/2:])
	}
	for _, at := range moved {
		a, b, same := v.text[at], changed.text[at], 0
		for same < len(a) && same < len(b) && a[same] == b[same] {
			same++
		}
		v.land(group[0], at, strings.TrimRightFunc(a[:same], inWord), false)
	}
	return nil
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func (d *draw) lands(where func(spot) bool) bool {
	return slices.ContainsFunc(d.landings, func(l landing) bool { return where(l.spot) })
}

// disposable reports whether a draw only forces a rollout, names a Job or tells the time.
func (v *survey) disposable(d *draw) bool {
	if d.lands(v.inSecretData) {
		return false
	}
	return d.family() == clock || d.lands(v.namesJob) ||
		!d.lands(func(at spot) bool { return !at.forcesRollout() && at.path != notesPath })
}

func (v *survey) classify() {
	lasting := map[string]bool{}
	for _, d := range v.draws {
		d.volatile = v.disposable(d)
		lasting[d.site] = lasting[d.site] || !d.volatile
		for _, l := range d.landings {
			v.unnamed[l.object] = v.unnamed[l.object] || l.path == namePath
		}
	}
	// A checksum annotation renders the Secret's template again, and so draws again. It stands for the credential, and lasts like it.
	for _, d := range v.draws {
		isChecksum := d.lands(spot.forcesRollout) && !slices.ContainsFunc(d.landings, func(l landing) bool { return l.verbatim })
		if isChecksum && lasting[d.site] && d.family() != clock && !d.lands(v.namesJob) {
			d.volatile = false
		}
	}
}

// place names a spot in a way that lasts from render to render.
func (v *survey) place(at spot) string {
	if at.object < 0 {
		return at.path
	}
	o := v.objects[at.object]
	if v.unnamed[at.object] {
		return placeIn(o.Unstructured, "from "+o.document.Source, at.path)
	}
	return placeIn(o.Unstructured, o.GetName(), at.path)
}
