package generated

import (
	"slices"
	"strings"
)

// reading is what another text of a field has in the place of a span.
type reading struct {
	// text is empty if the span has no counterpart there.
	text  string
	start int
	// unsure says that it may have one, which could not be found.
	unsure bool
}

// These bound how far a value and its label are looked for, so that reading a field stays linear.
const (
	maxValueBytes = 8 << 10
	maxLabelBytes = 256
)

// read finds the counterpart of each span in another text of the field. That text may be from other values, with list
// items added, removed or reordered. Then each span is looked for next to a word that both texts have.
func (l *layout) read(text string) []reading {
	readings, whole := l.readInOrder(text)
	if whole {
		return readings
	}
	if wordsOf(l.fill(func(int) string { return " " })) == "" {
		// Only the order tells values without words apart, and that says nothing of named items.
		for i := range readings {
			if slices.ContainsFunc(l.spans[i].draws, func(d *draw) bool { return d.unspelledItems("") != "" }) {
				readings[i] = reading{unsure: true}
			}
		}
		return readings
	}
	ours, theirs := indexWords(l.text, l.spans), indexWords(text, nil)
	claims := map[int]int{}
	for i := range readings {
		readings[i] = l.readNearAnchor(i, ours, theirs)
		if readings[i].text != "" {
			claims[readings[i].start]++
		}
	}
	for i, r := range readings {
		if r.text != "" && claims[r.start] > 1 {
			readings[i] = reading{unsure: true}
		}
	}
	return readings
}

// readInOrder reads from the start for as long as the literal text is the same, and reports whether all of it is.
func (l *layout) readInOrder(text string) (readings []reading, whole bool) {
	readings = make([]reading, len(l.spans))
	isWholeField := len(l.spans) == 1 && l.spanText(0) == l.text
	if isWholeField && !slices.ContainsFunc(l.spans[0].draws, func(d *draw) bool { return len(d.origin.items) > 0 }) {
		return []reading{{text: text}}, true
	}
	at := 0
	for i := range l.spans {
		if !strings.HasPrefix(text[at:], l.literal(i)) {
			return readings, false
		}
		at += len(l.literal(i))
		readings[i] = reading{text: l.valueAt(i, text[at:]), start: at}
		if readings[i].text == "" {
			return readings, false
		}
		at += len(readings[i].text)
	}
	return readings, strings.TrimRight(text[at:], "\n") == strings.TrimRight(l.literal(len(l.spans)), "\n")
}

// valueAt returns the counterpart of a span from the start of a text, or nothing.
func (l *layout) valueAt(i int, text string) string {
	ours, next := l.spanText(i), l.literal(i+1)
	if strings.HasPrefix(ours, "-----BEGIN ") {
		return pemBlock.FindString(text)
	}
	separators := " \t\n\"',;"
	if next != "" && !inWord(next[0]) {
		separators += next[:1]
	}
	endsAt := func(n int) bool {
		switch {
		case n == len(text):
			return true
		case next == "":
			return i+1 < len(l.spans) || strings.Contains(separators, text[n:n+1])
		}
		return text[n] == next[0] || text[n] == '\n'
	}
	isOnePiece := func(text string) bool { return !strings.ContainsAny(text, separators) }
	hasPunctuation := !isOnePiece(ours) || l.spans[i].draws[0].site.function == "randAscii"
	if n := len(ours); n <= len(text) && endsAt(n) {
		if isOnePiece(text[:n]) || hasPunctuation && !strings.Contains(text[:n], "\n") {
			return text[:n]
		}
	}
	// The value has another length.
	text = text[:min(len(text), len(ours)+maxValueBytes)]
	if hasPunctuation {
		text = firstLine(text)
		if end := strings.Index(text, firstLine(next)); firstLine(next) != "" && end >= 0 {
			return text[:end]
		}
		return text
	}
	if next != "" && inWord(next[0]) {
		return text[:max(0, strings.Index(firstLine(text), firstLine(next)))]
	}
	if end := strings.IndexAny(text, separators); end >= 0 {
		return text[:end]
	}
	return text
}
