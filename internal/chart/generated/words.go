package generated

import (
	"slices"
	"strings"
)

// wordIndex has where each word of a text starts.
type wordIndex struct {
	text   string
	starts map[string][]int
}

func indexWords(text string, skipped []span) wordIndex {
	index := wordIndex{text, map[string][]int{}}
	for start := 0; start < len(text); {
		limit := len(text)
		if len(skipped) > 0 {
			limit = skipped[0].start
		}
		if start >= limit {
			start, skipped = max(start, skipped[0].end), skipped[1:]
			continue
		}
		end := start
		for end < limit && inWord(text[end]) {
			end++
		}
		if end == start {
			start++
			continue
		}
		index.starts[text[start:end]] = append(index.starts[text[start:end]], start)
		start = end
	}
	return index
}

// find returns where a name starts as a whole, and not as a part of a longer one such as "name-2".
func (x wordIndex) find(name string) (starts []int) {
	words := strings.FieldsFunc(name, outsideWord)
	if len(words) == 0 {
		return nil
	}
	rarest := slices.MinFunc(words, func(a, b string) int { return len(x.starts[a]) - len(x.starts[b]) })
	var parts []int
	for _, at := range x.starts[rarest] {
		start := at - strings.Index(name, rarest)
		if start < 0 || !strings.HasPrefix(x.text[start:], name) {
			continue
		}
		neighbours := x.text[max(0, start-1):start] + x.text[start+len(name):min(len(x.text), start+len(name)+1)]
		switch {
		case wordsOf(neighbours) != "":
		case strings.ContainsAny(neighbours, "-_."):
			parts = append(parts, start)
		default:
			starts = append(starts, start)
		}
	}
	if len(starts) == 0 {
		return parts
	}
	return starts
}

// linesStartingWith returns nothing if all the words of the prefix are common, so that reading stays linear.
func (x wordIndex) linesStartingWith(prefix string) (starts []int) {
	const common = 256
	words := strings.FieldsFunc(prefix, outsideWord)
	if len(words) == 0 {
		return nil
	}
	rarest := slices.MinFunc(words, func(a, b string) int { return len(x.starts[a]) - len(x.starts[b]) })
	if len(x.starts[rarest]) > common {
		return nil
	}
	for _, at := range x.starts[rarest] {
		start := strings.LastIndexByte(x.text[max(0, at-len(prefix)-1):at], '\n') + 1 + max(0, at-len(prefix)-1)
		if (start == 0 || x.text[start-1] == '\n') && strings.HasPrefix(x.text[start:], prefix) {
			starts = append(starts, start)
		}
	}
	return slices.Compact(starts)
}
