package generated

import (
	"maps"
	"reflect"
	"slices"
)

// isPartial reports whether a value is a certificate that lacks its key, or a key that lacks its certificate.
func isPartial(d *draw, v value) bool {
	return d.family() == certificate && slices.ContainsFunc(texts(d.site.function, v), isPlaceholderBlock)
}

func hasPartialArgument(d *draw) bool {
	return d.family() == certificate && slices.ContainsFunc(d.args, func(arg reflect.Value) bool {
		return arg.Kind() == reflect.Struct && isPartial(d, encode(arg.Interface()))
	})
}

// renewCertificates reports whether the trial needed a part that a certificate lacks, and marks what must be made again.
func (r *resolution) renewCertificates(t *trial) bool {
	isUsed := func(d *draw) bool {
		return r.survey.trial.byKey[d.key] != nil && r.survey.trial.byKey[d.key].lifetime != unused
	}
	isNew := func(d *draw) bool { return isUsed(d) && r.fresh[r.survey.trial.byKey[d.key]] }
	certificates := filter(t.draws, func(d *draw) bool { return d.family() == certificate })
	// Format 1 pinned such a CA over one of its own, and did not note what that one had signed.
	isPinned := slices.ContainsFunc(r.pins, func(p Pin) bool { return p.Certificate })
	renewAll := isPinned && slices.ContainsFunc(certificates, isNew)
	cannotSign := slices.ContainsFunc(certificates, func(d *draw) bool { return isNew(d) && hasPartialArgument(d) })
	if !renewAll && !cannotSign && !showsMissingPart(t, filter(certificates, isUsed)) {
		return false
	}
	r.pins = filter(r.pins, func(p Pin) bool { return !p.Certificate })
	for _, d := range certificates {
		if renewAll || isPartial(d, d.value) || hasPartialArgument(d) {
			r.renewed[r.survey.trial.byKey[d.key]] = true
		}
	}
	return true
}

func showsMissingPart(t *trial, certificates []*draw) bool {
	var missing finder[bool]
	for _, d := range certificates {
		for i, text := range texts(d.site.function, d.value) {
			if isPlaceholderBlock(text) {
				missing.add(d.parts()[i], true)
				missing.add(toBase64(text), true)
			}
		}
	}
	if missing.windows == nil {
		return false
	}
	for text := range maps.Values(look(t.output).text) {
		for range missing.find(text) {
			return true
		}
	}
	return false
}
