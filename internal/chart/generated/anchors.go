package generated

import (
	"slices"
	"strings"
)

// readNearAnchor looks for a span on the line that starts like its own. Else it looks next to the name of its item, or
// next to a word that the field has only once.
func (l *layout) readNearAnchor(i int, ours, theirs wordIndex) reading {
	if i > 0 && !strings.Contains(l.literal(i), "\n") && wordsOf(l.literal(i)) == "" {
		return l.readAfterNeighbour(i, ours, theirs)
	}
	prefix := lastLines(l.literal(i), 1)
	var names []string
	for _, it := range l.spans[i].draws[0].origin.items {
		if at := slices.IndexFunc(it.spellings, func(name string) bool { return len(ours.find(name)) > 0 }); at >= 0 {
			names = append(names, it.spellings[at])
		}
	}
	inPrefix := filter(names, func(name string) bool { return hasWords(wordsOf(prefix), name) })
	isOwnLine := len(ours.linesStartingWith(prefix)) == 1 && len(inPrefix) == len(names)
	if there := theirs.linesStartingWith(prefix); isOwnLine && len(there) == 1 {
		start := there[0] + len(prefix)
		text := l.valueAt(i, theirs.text[start:])
		return reading{text: text, start: start, unsure: text == ""}
	}
	if len(names) == 0 {
		return l.readNearWord(i, isOwnLine, ours, theirs)
	}
	r := l.readNearNames(i, names, ours, theirs)
	theirWords := wordsOf(lastLines(theirs.text[max(0, r.start-len(prefix)-maxLabelBytes):r.start], 1))
	if r.text != "" && slices.ContainsFunc(inPrefix, func(name string) bool { return !hasWords(theirWords, name) }) {
		return reading{}
	}
	return r
}

// readNearWord looks above the span's line only if other lines start like that one.
func (l *layout) readNearWord(i int, isOwnLine bool, ours, theirs wordIndex) reading {
	before := strings.FieldsFunc(lastLines(l.literal(i), 1), outsideWord)
	above := strings.FieldsFunc(lastLines(l.literal(i), 3), outsideWord)
	slices.Reverse(before)
	slices.Reverse(above)
	isUnique := func(word string) bool { return len(ours.starts[word]) == 1 }
	anchors := filter(append(before, strings.FieldsFunc(firstLine(l.literal(i+1)), outsideWord)...), isUnique)
	if len(anchors) == 0 && !isOwnLine {
		anchors = filter(above, isUnique)
	}
	if len(anchors) == 0 {
		return reading{unsure: !isOwnLine}
	}
	for _, word := range anchors {
		if len(theirs.starts[word]) != 1 {
			continue
		}
		if r := l.readFrom(i, ours.starts[word][0], theirs.text, theirs.starts[word][0]); r.text != "" {
			return r
		}
	}
	return reading{unsure: len(theirs.starts[anchors[0]]) > 0}
}

// maxNeighbours is how many values can share the label of the first.
const maxNeighbours = 8

// readAfterNeighbour reads a span that has no words of its own, such as the second half of a token.
func (l *layout) readAfterNeighbour(i int, ours, theirs wordIndex) reading {
	follows := func(i int) bool { return i > 0 && !strings.Contains(l.literal(i), "\n") && wordsOf(l.literal(i)) == "" }
	first := i
	for follows(first) && i-first < maxNeighbours {
		first--
	}
	if follows(first) {
		return reading{unsure: true}
	}
	r := l.readNearAnchor(first, ours, theirs)
	for next := first + 1; next <= i && r.text != ""; next++ {
		end := r.start + len(r.text)
		if !strings.HasPrefix(theirs.text[end:], l.literal(next)) {
			return reading{}
		}
		start := end + len(l.literal(next))
		r = reading{text: l.valueAt(next, theirs.text[start:]), start: start}
	}
	return r
}

// readNearNames goes by the names of the enclosing items, from the outermost in.
func (l *layout) readNearNames(i int, names []string, ours, theirs wordIndex) reading {
	ourAnchor, theirAnchor := -1, -1
	for _, name := range names {
		here, there := ours.find(name), theirs.find(name)
		if len(there) == 0 {
			return reading{}
		}
		n := l.nearest(i, here)
		if ourAnchor >= 0 && here[n] > ourAnchor {
			// The name of an inner item counts only from that of its outer item on.
			ourFirst, _ := slices.BinarySearch(here, ourAnchor)
			theirFirst, _ := slices.BinarySearch(there, theirAnchor)
			m := theirFirst + n - ourFirst
			if m >= len(there) || !sameRecord(ours.text, ourAnchor, here[n], theirs.text[theirAnchor:there[m]]) {
				return reading{}
			}
			ourAnchor, theirAnchor = here[n], there[m]
			continue
		}
		if len(here) != len(there) {
			return l.readSameLine(i, here[n], there, theirs.text)
		}
		ourAnchor, theirAnchor = here[n], there[n]
	}
	r := l.readFrom(i, ourAnchor, theirs.text, theirAnchor)
	r.unsure = r.text == ""
	return r
}

// readSameLine goes by the occurrence of a name that is followed by just the text that leads to the span.
func (l *layout) readSameLine(i, ourAnchor int, there []int, text string) reading {
	first := i
	for first > 0 && l.spans[first-1].start > ourAnchor && i-first < maxNeighbours {
		first--
	}
	if ourAnchor > l.spans[first].start {
		return reading{unsure: true}
	}
	lead := l.text[ourAnchor:l.spans[first].start]
	same := filter(there, func(at int) bool { return strings.HasPrefix(text[at:], lead) })
	if len(same) != 1 {
		return reading{unsure: len(same) > 1}
	}
	return l.readFrom(i, ourAnchor, text, same[0])
}

// nearest picks among the places of a name: the last before the span, unless only a later one is on the span's line.
func (l *layout) nearest(i int, starts []int) int {
	s := l.spans[i]
	next, _ := slices.BinarySearch(starts, s.start)
	if next == 0 {
		return 0
	}
	isOnLine := func(from, to int) bool { return !strings.Contains(l.text[from:to], "\n") }
	if next < len(starts) && !isOnLine(starts[next-1], s.start) && isOnLine(s.start, starts[next]) {
		return next
	}
	return next - 1
}

// leadOf returns the last word before a place on its line, with the punctuation that follows it.
func leadOf(text string) string {
	line := lastLines(text[max(0, len(text)-maxLabelBytes):], 1)
	word := strings.TrimRightFunc(line, outsideWord)
	return line[len(strings.TrimRightFunc(word, func(r rune) bool { return !outsideWord(r) })):]
}

// sameRecord reports whether theirs passes as few starts of a record as ours does between an anchor and another place.
// A record starts with what leads to the anchor, such as "name: ".
func sameRecord(ours string, anchor, other int, theirs string) bool {
	lead := leadOf(ours[:anchor])
	between := ours[min(anchor, other):max(anchor, other)]
	return wordsOf(lead) == "" || strings.Count(theirs, lead) <= strings.Count(between, lead)
}

// readFrom goes from an anchor to the span in both texts, counting how often what leads to the span comes on the way.
func (l *layout) readFrom(i, ourAnchor int, text string, theirAnchor int) reading {
	s := l.spans[i]
	if max(ourAnchor-s.start, s.start-ourAnchor) > maxValueBytes {
		return reading{}
	}
	if ourAnchor < s.start {
		if r := l.readOn(i, ourAnchor, text, theirAnchor); r.text != "" {
			return r
		}
	}
	lead := leadOf(l.literal(i))
	punctuation := lead[len(strings.TrimRightFunc(lead, outsideWord)):]
	for _, lead := range []string{lead, punctuation} {
		start := counterpart(lead, l.text, ourAnchor, s.start, text, theirAnchor)
		if start < 0 || !sameRecord(l.text, ourAnchor, s.start, text[min(start, theirAnchor):max(start, theirAnchor)]) {
			continue
		}
		// Punctuation alone is weak evidence, so the length must agree as well.
		if found := l.valueAt(i, text[start:]); lead != punctuation || len(found) == s.end-s.start {
			return reading{text: found, start: start}
		}
	}
	return reading{}
}

// readOn reads from an anchor on, for as long as the literal text is the same.
func (l *layout) readOn(i, ourAnchor int, text string, at int) (r reading) {
	first, _ := slices.BinarySearchFunc(l.spans, ourAnchor, func(s span, anchor int) int { return s.start - anchor })
	for next := first; next <= i; next++ {
		literal := l.text[ourAnchor:l.spans[next].start]
		if !strings.HasPrefix(text[at:], literal) {
			return reading{}
		}
		r = reading{start: at + len(literal)}
		r.text = l.valueAt(next, text[r.start:])
		ourAnchor, at = l.spans[next].end, r.start+len(r.text)
	}
	return r
}

// counterpart returns the place in theirs that is as many leads away from the anchor as start is in ours, or -1.
func counterpart(lead, ours string, ourAnchor, start int, theirs string, theirAnchor int) int {
	const slack = 256
	if lead == "" {
		return -1
	}
	if ourAnchor < start {
		window := theirs[theirAnchor:min(len(theirs), theirAnchor+start-ourAnchor+slack)]
		n := strings.Count(ours[ourAnchor:start], lead)
		pieces := strings.SplitAfterN(window, lead, n+1)
		if n == 0 || len(pieces) <= n {
			return -1
		}
		return theirAnchor + len(window) - len(pieces[n])
	}
	from, at := max(0, theirAnchor-(ourAnchor-start)-slack), theirAnchor
	for range strings.Count(ours[start-len(lead):ourAnchor], lead) {
		last := strings.LastIndex(theirs[from:at], lead)
		if last < 0 {
			return -1
		}
		at = from + last
	}
	return at + len(lead)
}
