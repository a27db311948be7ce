package generated

import (
	"regexp"
	"slices"
	"strings"
)

// evidence says how a landing is known.
type evidence uint8

const (
	// found is a landing where the value itself was seen: as it is, in another case or in base64.
	found evidence = iota
	// probed is a landing whose text changed with the value.
	probed
	// possible is a landing whose text depends on too many values to tell if this is one of them.
	possible
)

// landing is a stretch of a field that depends on a draw.
type landing struct {
	spot       spot
	start, end int
	evidence   evidence
}

// survey is a trial with new values throughout, in which each draw's landings are known.
type survey struct {
	sites     *Sites
	render    Renderer
	namespace string

	trial *trial
	view  *view
	// forms finds the values of the draws.
	forms finder[*draw]
	// layouts has the fields in which anything lands.
	layouts map[spot]*layout
	// names has the objects whose names are drawn, with a star for each drawn part.
	names map[int]string
}

func (s *Sites) survey(render Renderer, namespace string) (*survey, error) {
	t, err := s.try(render, choices{value: (*draw).quick})
	v := &survey{sites: s, render: render, namespace: namespace, trial: t}
	if err != nil || len(t.draws) == 0 {
		return v, err
	}
	v.view = look(t.output)
	v.search()
	// A value that looks disposable may also have gone, transformed, into something that must last.
	v.classify()
	unsure := filter(t.draws, func(d *draw) bool { return d.lifetime != lasting })
	if err := v.probe(unsure); err != nil {
		return nil, err
	}
	v.classify()
	v.identify()
	return v, nil
}

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !keep(one) })
}

var pemBlock = regexp.MustCompile(`^-----BEGIN [A-Z ]+-----[^-]+-----END [A-Z ]+-----`)

// parts gives the texts of a value that are random. For a key or certificate that is its body, which stays in one
// piece when a template indents or quotes it.
func (d *draw) parts() []string {
	parts := texts(d.site.function, d.value)
	for i, text := range parts {
		switch {
		case d.family() >= privateKey:
			_, body, _ := strings.Cut(text, "\n")
			parts[i] = firstLine(body)
		case d.site.function == "htpasswd":
			parts[i] = text[strings.LastIndexByte(text, ':')+1:]
		}
	}
	return parts
}

// search finds the values that reached the output in one of the commonest forms. That saves probing for them.
func (v *survey) search() {
	for _, d := range v.trial.draws {
		var forms []string
		whole := texts(d.site.function, d.value)
		for i, part := range d.parts() {
			if len(part) >= searchable && !d.isGuessable(part) {
				forms = append(forms, part, strings.ToLower(part), strings.ToUpper(part), toBase64(whole[i]))
			}
		}
		slices.Sort(forms)
		for _, form := range slices.Compact(forms) {
			v.forms.add(form, d)
		}
	}
	for _, at := range v.view.spots() {
		text := v.view.text[at]
		for h := range v.forms.find(text) {
			if h.tag.family() >= privateKey {
				h.start, h.end = enclosingBlock(text, h.start, h.end)
			}
			h.tag.landings = append(h.tag.landings, landing{at, h.start, h.end, found})
		}
	}
	v.layOut()
}

// isGuessable reports whether a text is likely to be another draw's too, or in the output by chance.
func (d *draw) isGuessable(text string) bool {
	const digitsThatCollide = 12
	isNumber := strings.Trim(text, "0123456789") == ""
	return isNumber && len(text) < digitsThatCollide
}

// enclosingBlock widens the body of a key or certificate to its first and last lines.
func enclosingBlock(text string, start, end int) (int, int) {
	const longestHeader = 128
	from := max(0, start-longestHeader)
	if begin := strings.LastIndex(text[from:start], "-----BEGIN "); begin >= 0 {
		if block := pemBlock.FindString(text[from+begin:]); from+begin+len(block) > end {
			return from + begin, from + begin + len(block)
		}
	}
	return start, end
}

func (v *survey) field(at spot) field {
	if at.object < 0 {
		return field{path: at.path}
	}
	f := fieldOf(v.view.objects[at.object].Unstructured, v.mask(at.path), v.namespace)
	if name, drawn := v.names[at.object]; drawn {
		f.name = name
	}
	return f
}

// mask puts a star in place of each value that search would find.
func (v *survey) mask(text string) string {
	return v.forms.replace(text, func(*draw) string { return "*" })
}
