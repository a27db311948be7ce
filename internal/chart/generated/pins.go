package generated

import (
	"slices"
	"strings"
)

// Pin replaces text that we render with the text that the release had when it was adopted.
// It lapses by itself when the rendered text changes.
type Pin struct {
	// Kind and Path say in which fields.
	Kind string `json:"kind"`
	Path string `json:"path"`
	// From and To are bytes, since a Secret's data need not be text.
	From []byte `json:"from"`
	To   []byte `json:"to"`
	// Certificate says that the text stands for one.
	Certificate bool `json:"certificate,omitempty"`
}

func (p Pin) isCertificate() bool { return p.Certificate }

// pins gives those that later revisions need too, and those of this one.
func (r *resolution) pins(rendered *view) (lasting, current []Pin) {
	for _, p := range r.memory.Pins {
		if rendered.shows([]string{string(p.From)}) {
			lasting = append(lasting, p)
		}
	}
	if r.prior == nil {
		return lasting, lasting
	}
	lasting = nil
	for _, d := range r.draws {
		if stale, seen := r.prior.certificates[d.key]; r.recovered[d.key] != nil || seen && stale == "" {
			continue
		}
		for _, l := range d.landings {
			lasts := !d.volatile && d.family() != hash && !l.forcesRollout()
			if _, existed := r.prior.text[l.spot]; !existed || !lasts && !r.prior.exact {
				continue
			}
			found := r.pinsAt(l.spot, rendered, d.family() == certificate)
			if current = append(current, found...); lasts {
				lasting = append(lasting, found...)
			}
		}
	}
	return lasting, current
}

// pinsAt pins only the lines that vary from render to render, so that the rest of a file can still be changed.
func (r *resolution) pinsAt(at spot, rendered *view, certificate bool) (pins []Pin) {
	now, other, then := strings.Split(rendered.text[at], "\n"), strings.Split(r.text[at], "\n"), strings.Split(r.prior.text[at], "\n")
	if len(now) != len(other) || len(now) != len(then) {
		now, other, then = []string{rendered.text[at]}, []string{r.text[at]}, []string{r.prior.text[at]}
	}
	for i := range now {
		if now[i] != then[i] && (now[i] != other[i] || len(now) == 1) && now[i] != "" {
			pins = append(pins, Pin{r.objects[at.object].GetKind(), at.path, []byte(now[i]), []byte(then[i]), certificate})
		}
	}
	return pins
}

func pin(rendered *view, pins []Pin) error {
	for _, o := range rendered.objects {
		if !slices.ContainsFunc(pins, func(p Pin) bool { return p.Kind == o.GetKind() }) {
			continue
		}
		changed := edit(o.Unstructured, func(path, text string) string {
			for _, p := range pins {
				if p.Path == path && p.Kind == o.GetKind() {
					// Only whole lines, or a short value could match inside another.
					text = strings.Replace("\n"+text+"\n", "\n"+string(p.From)+"\n", "\n"+string(p.To)+"\n", 1)
					text = text[1 : len(text)-1]
				}
			}
			return text
		})
		if changed {
			if err := o.document.Rewrite(); err != nil {
				return err
			}
		}
	}
	return nil
}
