package generated

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/chart/manifest"
)

// Result is a render that is fit to be released.
type Result struct {
	*manifest.Output
	Memory Memory
	Draws  Draws

	// renewed has the text of each field with a newly made value, and whether that is a certificate.
	renewed map[string]renewedField
}

type renewedField struct {
	text        string
	certificate bool
}

// Draws is all that it takes to render one revision again, its disposable values included.
type Draws struct {
	Values map[string]value `json:"values,omitempty"`
	Pins   []Pin            `json:"pins,omitempty"`
}

// Resolve renders with each lasting value taken from prior or else from memory, and drawn anew where neither has it.
func (s *Sites) Resolve(render Renderer, memory Memory, prior *Prior) (*Result, error) {
	v, err := s.survey(render)
	if err != nil {
		return nil, err
	}
	r := &resolution{survey: v, memory: memory}
	if len(v.draws) == 0 {
		return r.result(v.trial)
	}
	r.matched = v.match(memory.Entries)
	if err := r.recover(prior); err != nil {
		return nil, err
	}
	final, err := r.finalTrial()
	if err != nil {
		return nil, err
	}
	// A pinned certificate hides a stand-in, which must never sign for it. Once one certificate is new, all are.
	if r.prior == nil && slices.ContainsFunc(memory.Pins, Pin.isCertificate) && slices.ContainsFunc(final.draws, r.isNewCertificate) {
		r.memory.Pins = slices.DeleteFunc(slices.Clone(memory.Pins), Pin.isCertificate)
		for _, e := range r.matched {
			if generators[e.Function] == certificate {
				r.spent = append(r.spent, e)
			}
		}
		maps.DeleteFunc(r.matched, func(_ string, e *Entry) bool { return slices.Contains(r.spent, e) })
		if final, err = r.finalTrial(); err != nil {
			return nil, err
		}
	}
	return r.result(final)
}

// resolution is the state of one call of Resolve. Its maps go by draw key.
type resolution struct {
	*survey
	memory  Memory
	matched map[string]*Entry
	spent   []*Entry
	fresh   map[string]bool

	prior     *recovery
	recovered map[string]value
}

func (r *resolution) finalTrial() (*trial, error) {
	r.fresh = map[string]bool{}
	if len(r.matched) == 0 && r.prior == nil && !slices.ContainsFunc(r.draws, func(d *draw) bool { return d.family().slow() && len(d.landings) > 0 }) {
		for _, d := range r.draws {
			r.fresh[d.key] = true
		}
		return r.trial, nil
	}
	// An unused certificate stays a placeholder, since keys take long to make, unless a used one may be built from it.
	spare := !slices.ContainsFunc(r.draws, func(d *draw) bool { return d.family() >= privateKey && len(d.landings) > 0 })
	return r.sites.try(r.render, !spare, func(d *draw) value {
		if v := r.recovered[d.key]; v != nil {
			return v
		}
		if e := r.matched[d.key]; e != nil && e.Args == d.argsDigest() {
			return e.Value
		}
		surveyed := r.byKey[d.key]
		if surveyed != nil && len(surveyed.landings) == 0 && (spare || d.family() == hash) {
			return d.quick()
		}
		r.fresh[d.key] = true
		return d.real()
	})
}

func (r *resolution) isNewCertificate(d *draw) bool {
	return d.family() == certificate && r.fresh[d.key] && r.byKey[d.key] != nil && len(r.byKey[d.key].landings) > 0
}

func (r *resolution) result(final *trial) (*Result, error) {
	result := &Result{Output: final.output, Draws: Draws{Values: map[string]value{}}, renewed: map[string]renewedField{}}
	if len(final.draws) == 0 && len(r.memory.Entries) == 0 {
		return result, nil
	}
	rendered := look(final.output)
	for _, d := range final.draws {
		if surveyed := r.byKey[d.key]; surveyed != nil && len(surveyed.landings) > 0 {
			result.Draws.Values[d.key] = d.value
			r.remember(result, d, surveyed, rendered)
		}
	}
	result.Memory.Entries = append(result.Memory.Entries, r.unclaimed(rendered)...)
	if len(final.draws) == 0 {
		return result, nil
	}
	result.Memory.Pins, result.Draws.Pins = r.pins(rendered)
	return result, pin(rendered, result.Draws.Pins)
}

func (r *resolution) remember(result *Result, d, surveyed *draw, rendered *view) {
	if surveyed.volatile {
		return
	}
	e := Entry{Function: d.function, Args: d.argsDigest(), Value: d.value, Places: map[string]string{}, Site: d.identity}
	if d.family() == certificate {
		e.RenewAt = renewal(r.shownCertificate(d))
	}
	for _, l := range surveyed.landings {
		place := r.place(l.spot)
		e.Places[place] = l.before
		if r.fresh[d.key] {
			result.renewed[place] = renewedField{rendered.text[l.spot], d.family() == certificate || result.renewed[place].certificate}
		}
	}
	if earlier := r.matched[d.key]; earlier != nil && !r.fresh[d.key] && r.recovered[d.key] == nil {
		e.RenewAt = earlier.RenewAt
	}
	result.Memory.Entries = append(result.Memory.Entries, e)
}

// unclaimed returns the entries that no draw took. One is still in use if the chart copied it from the cluster.
func (r *resolution) unclaimed(rendered *view) (kept []Entry) {
	gone, dormant := append(slices.Collect(maps.Values(r.matched)), r.spent...), 0
	for i, e := range r.memory.Entries {
		if slices.Contains(gone, &r.memory.Entries[i]) {
			continue
		}
		if e.Dormant = !rendered.shows(texts(e.Function, e.Value)); e.Dormant {
			dormant++
		}
		if !e.Dormant || dormant <= maxDormant {
			kept = append(kept, e)
		}
	}
	return kept
}

func (v *view) shows(values []string) bool {
	for _, text := range v.text {
		if slices.ContainsFunc(values, func(value string) bool { return strings.Contains(text, value) }) {
			return true
		}
	}
	return false
}

// Replay renders with the values of an earlier revision of the same chart and values.
func (s *Sites) Replay(render Renderer, draws Draws) (*manifest.Output, error) {
	t, err := s.try(render, false, func(d *draw) value {
		if v := draws.Values[d.key]; v != nil {
			return v
		}
		return d.quick()
	})
	if err != nil || len(draws.Pins) == 0 {
		return t.output, err
	}
	return t.output, pin(look(t.output), draws.Pins)
}

// Overlay writes the newly made values, or only the certificates among them, into a live object of the release.
// A chart that copies its credentials from such an object then takes the new ones.
func (r *Result) Overlay(live *unstructured.Unstructured, onlyCertificates bool) {
	edit(live, func(path, text string) string {
		if field, ok := r.renewed[placeIn(live, live.GetName(), path)]; ok && (field.certificate || !onlyCertificates) {
			return field.text
		}
		return text
	})
}
