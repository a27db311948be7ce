package generated

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template"
)

// Pins that nothing uses are kept up to this many, like dormant entries.
const maxUnusedPins = 256

// Pin replaces text that we render with the text that the release had when it was adopted. It is for a value that
// cannot be worked out from the output, such as one that was hashed. The draw then has a value of ours, which is
// remembered. So the pin lapses by itself when the rendered text changes.
type Pin struct {
	// Kind and Path say in which fields a whole line is replaced. Without them, the text is replaced wherever it is.
	Kind string `json:"kind,omitempty"`
	Path string `json:"path,omitempty"`
	// From and To are bytes, since a Secret's data need not be text.
	From []byte `json:"from"`
	To   []byte `json:"to"`
	// Digest says that the result of a digest function is replaced instead, so that all that is made from it agrees.
	Digest bool `json:"digest,omitempty"`
	// Certificate says that the text stands for one. Only format 1 wrote such pins.
	Certificate bool `json:"certificate,omitempty"`
}

func (p Pin) key() string { return key(p.Kind, p.Path, string(p.From)) }

// pinDigests replaces the digest functions with ones that follow the pins, and that record their results in results.
func pinDigests(functions template.FuncMap, pins []Pin, results map[string]string) {
	pinned := map[string]string{}
	for _, p := range pins {
		if p.Digest {
			pinned[string(p.From)] = string(p.To)
		}
	}
	for _, name := range []string{"sha1sum", "sha256sum", "sha512sum"} {
		original := originals[name].(func(string) string)
		functions[name] = func(input string) string {
			sum := original(input)
			shown, isPinned := pinned[sum]
			if !isPinned {
				shown = sum
			}
			results[shown] = sum
			return shown
		}
	}
}

// difference is a span in which a render differs from the prior output.
type difference struct {
	spot         spot
	index        int
	ours, theirs string
	// lasts is false where later revisions need not keep the prior text.
	lasts bool
}

// differences returns those that are due to a value which could not be read.
func (r *resolution) differences(output *view) (all []difference, ours map[spot][]reading) {
	p, ours := r.prior, map[spot][]reading{}
	isOpen := func(d *draw) bool { return p.wants(d) && !p.settled[d] }
	lasts := func(d *draw) bool { return isOpen(d) && d.lifetime == lasting }
	// Nothing shows whether a hash that failed its check was of an older password, or of one that is behind a pin.
	isRemade := func(d *draw) bool { return d.family().slow() && r.fresh[d] }
	for _, at := range r.survey.view.spots() {
		if p.readings[at] == nil || output.text[at] == p.text[at] {
			continue
		}
		l := r.survey.layouts[at]
		ours[at] = l.read(output.text[at])
		for i, theirs := range p.readings[at] {
			found, draws := difference{spot: at, index: i, ours: ours[at][i].text, theirs: theirs.text}, l.spans[i].draws
			isStale := slices.ContainsFunc(draws, func(d *draw) bool { return d.family() == certificate && p.settled[d] })
			if found.ours == "" || found.theirs == "" || found.ours == found.theirs || isStale {
				continue
			}
			isHash := slices.ContainsFunc(draws, func(d *draw) bool { return d.family() == hash && isRemade(d) })
			found.lasts = slices.ContainsFunc(draws, lasts) && !at.forcesRollout() && !isHash
			if found.lasts || p.exact && (isHash || slices.ContainsFunc(draws, isOpen)) {
				all = append(all, found)
			}
		}
	}
	return all, ours
}

// digestPins returns the pins for the differences that show a digest, or its beginning.
func (r *resolution) digestPins(t *trial) (pins []Pin) {
	var sums finder[string]
	for shown := range t.digests {
		sums.add(shown[:searchable], shown)
	}
	differences, _ := r.differences(look(t.output))
	prior := map[string]string{}
	for _, d := range filter(differences, func(d difference) bool { return d.lasts }) {
		ours, theirs := d.ours, d.theirs
		for n := 0; n < maxEncodings && len(ours) == len(theirs); n++ {
			// A digest is in lower case, but the template may show it in upper.
			lowerOurs, lowerTheirs := foldCase(ours), foldCase(theirs)
			for h := range sums.find(lowerOurs) {
				length := commonPrefix(lowerOurs[h.start:], h.tag)
				if length > len(prior[h.tag]) {
					prior[h.tag] = lowerTheirs[h.start : h.start+length]
				}
			}
			ours, _ = fromBase64(ours)
			theirs, _ = fromBase64(theirs)
		}
	}
	for _, shown := range slices.Sorted(maps.Keys(prior)) {
		to := prior[shown] + shown[len(prior[shown]):]
		pins = append(pins, Pin{Digest: true, From: []byte(t.digests[shown]), To: []byte(to)})
	}
	return pins
}

// textPins returns the pins for the differences that are left: those that last, and those for this revision alone.
func (r *resolution) textPins(output *view) (lasting, current []Pin) {
	differences, ours := r.differences(output)
	inLines := map[spot]map[int]difference{}
	for _, d := range differences {
		draws := r.survey.layouts[d.spot].spans[d.index].draws
		isTime := slices.ContainsFunc(draws, func(d *draw) bool { return d.family() == clock })
		// A short text or a time may be elsewhere by chance, so it is pinned with its line.
		if d.lasts && len(d.ours) >= searchable && !isTime || strings.Contains(d.ours, "\n") {
			pin := Pin{From: []byte(d.ours), To: []byte(d.theirs)}
			if d.lasts {
				lasting = append(lasting, pin)
			} else {
				current = append(current, pin)
			}
			continue
		}
		if inLines[d.spot] == nil {
			inLines[d.spot] = map[int]difference{}
		}
		inLines[d.spot][ours[d.spot][d.index].start] = d
	}
	for _, at := range filter(output.spots(), func(at spot) bool { return inLines[at] != nil }) {
		offset := 0
		for _, line := range output.lines(at) {
			pin, lasts := linePin(strings.TrimSuffix(line, "\n"), offset, inLines[at])
			pin.Kind, pin.Path, offset = output.objects[at.object].GetKind(), at.path, offset+len(line)
			switch {
			case string(pin.From) == string(pin.To):
			case lasts:
				lasting = append(lasting, pin)
			default:
				current = append(current, pin)
			}
		}
	}
	return lasting, current
}

// linePin pins the differences, given by their offsets in the field, that are in one line.
func linePin(line string, offset int, differences map[int]difference) (pin Pin, lasts bool) {
	pin.From = []byte(line)
	for i := 0; i < len(line); {
		d, differs := differences[offset+i]
		if !differs {
			pin.To, i = append(pin.To, line[i]), i+1
			continue
		}
		pin.To, i, lasts = append(pin.To, d.theirs...), i+len(d.ours), lasts || d.lasts
	}
	return pin, lasts
}

// withPins returns newer followed by the pins of older that they do not replace.
func withPins(newer, older []Pin) (pins []Pin) {
	seen := map[string]bool{}
	for _, p := range slices.Concat(newer, older) {
		if !seen[p.key()] {
			pins = append(pins, p)
		}
		seen[p.key()] = true
	}
	return pins
}

// applyPins changes the output of a trial, and returns the pins that it or the trial used.
func applyPins(t *trial, pins []Pin) (used []Pin, err error) {
	if len(pins) == 0 {
		return nil, nil
	}
	var anywhere finder[Pin]
	lines, isUsed := map[string]Pin{}, map[string]bool{}
	for _, p := range pins {
		switch {
		case p.Digest:
			isUsed[p.key()] = t.digests[string(p.To)] == string(p.From)
		case p.Kind == "":
			anywhere.add(string(p.From), p)
		case strings.Contains(string(p.From), "\n"):
			// Format 1 pinned a whole field where its lines did not match up.
			anywhere.add(string(p.From), p)
		default:
			lines[p.key()] = p
		}
	}
	use := func(p Pin) string {
		isUsed[p.key()] = true
		return string(p.To)
	}
	for _, o := range look(t.output).objects {
		changed := edit(o.Unstructured, func(path, text string) string {
			all := strings.Split(text, "\n")
			for i, line := range all {
				if p, isPinned := lines[key(o.GetKind(), path, line)]; isPinned {
					all[i] = use(p)
				}
			}
			text = anywhere.replace(strings.Join(all, "\n"), use)
			if anywhere.windows == nil {
				return text
			}
			return inBase64(text, func(decoded string) string { return anywhere.replace(decoded, use) })
		})
		if !changed {
			continue
		}
		if err := o.document.Rewrite(); err != nil {
			return nil, err
		}
	}
	return filter(pins, func(p Pin) bool { return isUsed[p.key()] }), nil
}

var base64Word = regexp.MustCompile(`[A-Za-z0-9+/]{11,}={0,2}`)

// inBase64 passes the content of each word in base64 through change.
func inBase64(text string, change func(string) string) string {
	return base64Word.ReplaceAllStringFunc(text, func(word string) string {
		decoded, isEncoded := fromBase64(word)
		if changed := change(decoded); isEncoded && changed != decoded {
			return toBase64(changed)
		}
		return word
	})
}
