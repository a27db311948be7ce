package redact

import (
	"encoding/json"
	"strings"
)

const (
	// A shorter value would be found by chance, so it is masked only where it is given as a value.
	shortestBare = 4
	// A shorter run of letters and digits would be found inside other words.
	shortestInside = 6
	// This much of a random text gives it away, wherever it was cut.
	fragment = 8
	// A longer line is a document and not a password, so only its long tokens are random.
	longestPassword = 128
	shortestToken   = 20
	// A larger value is known only by its blocks, which bounds the index to about the size of the values.
	longestInDetail = 16 << 10
	// Fragments take the most room, so a filter that has this many patterns takes no more of them.
	mostWithFragments = 100_000
)

// Add makes the filter find these values too, and those parts of them that are secret by themselves.
func (f *Filter) Add(values ...string) {
	for _, value := range values {
		if f.known[strings.TrimSpace(value)] {
			continue
		}
		f.addOne(value)
		for _, setting := range settingsIn(value) {
			f.addOne(setting)
		}
	}
}

func (f *Filter) addOne(value string) {
	value = strings.TrimSpace(value)
	if value == "" || f.known[value] {
		return
	}
	f.known[value] = true
	f.addWhole(value)
	if isPassword(value) {
		f.addFragments(value, 1)
		f.starts, f.startsSorted = append(f.starts, skeletonOf(value)), false
	} else if len(value) <= longestInDetail {
		f.addLines(value)
	}
}

// isPassword reports whether a value is in one piece, as opposed to a URL or a document with ordinary parts.
func isPassword(value string) bool {
	return len(value) <= longestPassword && !strings.Contains(value, "\n") && !strings.Contains(value, "://") &&
		(value[0] != '{' || !json.Valid([]byte(value)))
}

func (f *Filter) addWhole(value string) {
	skeleton := skeletonOf(value)
	if isWord(value) || len(skeleton) < shortestBare || len(value) < shortestInside && all(value, isAlphanumeric) {
		f.words.add(value[:min(len(value), longestPattern)], false)
		return
	}
	hasNoisyEdge := isQuoting(value[0]) || isQuoting(value[len(value)-1])
	for at := 0; at < len(skeleton); at += longestPattern {
		// The last block overlaps the one before it, so that it is not short.
		end := min(at+longestPattern, len(skeleton))
		f.anywhere.add(skeleton[max(0, end-longestPattern):end], hasNoisyEdge)
	}
}

func (f *Filter) addLines(value string) {
	for line := range strings.Lines(value) {
		line = strings.TrimSpace(line)
		if len(line) >= shortestInside && !isOrdinary(line) {
			f.addWhole(line)
		}
		for token := range strings.FieldsFuncSeq(line, func(r rune) bool { return r > 0x7f || base64Digits[r] < 0 }) {
			if len(token) >= shortestToken && !isName(token) && !isOrdinary(token) {
				f.addFragments(token, fragment)
			}
		}
	}
}

// addFragments leaves out those that read as ordinary text, or the value password123 would mask the word password.
func (f *Filter) addFragments(text string, stride int) {
	if len(f.anywhere.texts) >= mostWithFragments {
		return
	}
	kept := decode(skeletonize, text, true)
	skeleton := string(kept.text)
	for at := 0; at+fragment <= len(skeleton); at += stride {
		if source := kept.source(span{at, at + fragment}); looksRandom(text[source.from:source.to]) {
			f.anywhere.add(skeleton[at:at+fragment], false)
		}
	}
}
