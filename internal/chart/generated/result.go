package generated

import (
	"bytes"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/chart/manifest"
)

// Result is a render that is fit to be released.
type Result struct {
	*manifest.Output `json:"Output"`
	Memory           Memory
	Draws            Draws
	// Drawn names each field of a Secret that shows a lasting value which is new, like "Secret db, key password".
	Drawn []string

	// Namespace is the release's, and Renewed has the fields with a new value. Overlay needs them.
	Namespace string
	Renewed   map[string]RenewedField
}

// RenewedField is the text of a field that has a new value.
type RenewedField struct {
	Text        string
	Certificate bool
}

func (f field) id() string { return key(f.kind, f.namespace, f.name, f.path) }

func (r *resolution) result(final *trial) (*Result, error) {
	result := &Result{Output: final.output, Namespace: r.request.Namespace, Renewed: map[string]RenewedField{}}
	if len(final.draws) == 0 && r.request.Memory.IsZero() {
		return result, nil
	}
	unpinned := look(final.output)
	used, err := applyPins(final, withPins(r.currentPins, r.pins))
	if err != nil {
		return nil, err
	}
	result.Draws = Draws{Values: map[string]value{}, Pins: used}
	kept := map[*Entry]bool{}
	for _, d := range final.draws {
		surveyed := r.survey.trial.byKey[d.key]
		if surveyed == nil {
			continue
		}
		// A number may decide a branch without a probe showing it, so it is remembered even if it seems unused.
		mayDecide := surveyed.lifetime == unused && d.site.function == "randInt"
		if surveyed.lifetime != unused || mayDecide || !r.fresh[surveyed] {
			result.Draws.Values[d.key] = d.value
		}
		if surveyed.isKept() || mayDecide && r.matcher.matched[surveyed] == nil {
			result.Memory.Entries = append(result.Memory.Entries, r.entry(d, surveyed))
			kept[r.matcher.matched[surveyed]] = true
		}
	}
	unclaimed := filter(r.matcher.entries, func(e *Entry) bool { return !kept[e] })
	result.Memory.Entries = append(result.Memory.Entries, keepUnclaimed(unclaimed, unpinned)...)
	result.Memory.Pins = keepPins(r.pins, used)
	if !result.Memory.IsZero() {
		result.Memory.Format = memoryFormat
	}
	if len(used) > 0 {
		r.noteNewValues(result, look(final.output))
	} else {
		r.noteNewValues(result, unpinned)
	}
	return result, nil
}

func (r *resolution) entry(d, surveyed *draw) Entry {
	e := Entry{Function: d.site.function, Args: d.argsDigest(), Value: d.value, Identity: surveyed.identity}
	if earlier := r.matcher.matched[surveyed]; earlier != nil && bytes.Equal(earlier.Value, d.value) {
		e.RenewAt = earlier.RenewAt
	} else if d.family() == certificate {
		e.RenewAt = renewal(texts(d.site.function, d.value)[0])
	}
	return e
}

// keepPins returns the lasting pins that were used, and then as many of the others as are kept.
func keepPins(lasting, used []Pin) []Pin {
	isUsed := map[string]bool{}
	for _, p := range used {
		isUsed[p.key()] = true
	}
	unused := filter(lasting, func(p Pin) bool { return !isUsed[p.key()] && !p.Certificate })
	return append(filter(lasting, func(p Pin) bool { return isUsed[p.key()] }), unused[:min(len(unused), maxUnusedPins)]...)
}

// noteNewValues fills Drawn, and what Overlay needs.
func (r *resolution) noteNewValues(result *Result, output *view) {
	drawn := map[string]bool{}
	for at, l := range r.survey.layouts {
		if at.object < 0 || at.object >= len(output.objects) || r.prior != nil && r.prior.text[at] == output.text[at] {
			continue
		}
		for i, s := range l.spans {
			isNew := func(d *draw) bool { return r.fresh[d] && d.lifetime == lasting && !r.isPinned(d, at, i) }
			fresh := filter(s.draws, isNew)
			if len(fresh) == 0 {
				continue
			}
			f := fieldOf(output.objects[at.object].Unstructured, at.path, r.request.Namespace)
			isCertificate := slices.ContainsFunc(fresh, func(d *draw) bool { return d.family() == certificate })
			result.Renewed[f.id()] = RenewedField{output.text[at], isCertificate || result.Renewed[f.id()].Certificate}
			if output.inSecretData(at) {
				drawn[f.String()] = true
			}
		}
	}
	result.Drawn = slices.Sorted(maps.Keys(drawn))
}

// isPinned reports whether a span shows the prior text, although its draw has a new value.
func (r *resolution) isPinned(d *draw, at spot, span int) bool {
	return r.prior != nil && r.prior.readings[at] != nil && r.prior.readings[at][span].text != "" && !d.family().slow()
}

// Overlay writes the newly made values, or only the certificates among them, into a live object of the release.
// A chart that copies its credentials from such an object then takes the new ones.
func (r *Result) Overlay(live *unstructured.Unstructured, onlyCertificates bool) {
	edit(live, func(path, text string) string {
		if f, ok := r.Renewed[fieldOf(live, path, r.Namespace).id()]; ok && (f.Certificate || !onlyCertificates) {
			return f.Text
		}
		return text
	})
}
