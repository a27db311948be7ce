package redact

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
)

const (
	// This many encodings, one on top of the other, are undone. JSON in an API error in Python's repr in JSON makes four.
	maxLayers = 6
	// A search reads at most this many times its message. A task's result takes about four.
	maxReadings = 64
	// It may read this much more, so that a short message is searched in full however it is encoded.
	baseBudget = 8 << 20
)

// span is a range of bytes.
type span struct{ from, to int }

// merged sorts spans, and joins those that overlap or touch.
func merged(spans []span) (joined []span) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	for _, next := range spans {
		if last := len(joined) - 1; last >= 0 && next.from <= joined[last].to {
			joined[last].to = max(joined[last].to, next.to)
		} else {
			joined = append(joined, next)
		}
	}
	return joined
}

// find returns the parts of a message that give a value away, in order.
//
// A message that mixes all encodings in many layers has hundreds of decodings, and anyone can write one into a resource.
// Such a message is searched line by line, and a line that is still too much work counts as secret from end to end.
func (f *Filter) find(message string) []span {
	if len(f.known) == 0 {
		return nil
	}
	s := search{filter: f, seed: maphash.MakeSeed(), seen: map[uint64]int{}, budget: baseBudget + maxReadings*len(message)}
	found := s.through(message, maxLayers)
	if s.budget >= 0 {
		return merged(found)
	}
	if line := strings.TrimSuffix(message, "\n"); !strings.Contains(line, "\n") {
		return []span{{0, len(line)}}
	}
	at := 0
	for line := range strings.Lines(message) {
		for _, inLine := range f.find(line) {
			found = append(found, span{at + inLine.from, at + inLine.to})
		}
		at += len(line)
	}
	return merged(found)
}

// search is the work on one message.
type search struct {
	filter *Filter
	seed   maphash.Seed
	// seen has the layers that were left for each text so far, since most decoders give the same text in either order.
	seen map[uint64]int
	// budget is how many more bytes may be read.
	budget int
}

// through looks at a text, and then at what each decoder makes of it.
// The decoders are tried apart, because a password may itself look like an escape of another kind.
func (s *search) through(text string, layers int) []span {
	found := s.in(text)
	if layers == 0 {
		return found
	}
	for _, d := range escapeDecoders {
		if plain := s.decode(d, text, layers); plain != "" {
			found = append(found, sources(d, text, s.through(plain, layers-1))...)
		}
	}
	for _, d := range radixDecoders {
		if data := s.decode(d, text, layers); data != "" {
			found = append(found, sources(d, text, s.throughData(data, layers-1))...)
		}
	}
	return merged(found)
}

// throughData is for bytes that are mostly noise, as any long word gives. Only the text among them can have a further layer.
func (s *search) throughData(data string, layers int) []span {
	found := s.in(data)
	if text := s.decode(keepText, data, layers+1); text != "" {
		found = append(found, sources(keepText, data, s.through(text, layers))...)
	}
	return found
}

func (s *search) in(text string) []span {
	s.budget -= len(text)
	return append(s.filter.wordsIn(text), s.filter.skeletonsIn(text)...)
}

// decode returns nothing if there is nothing new to look at.
func (s *search) decode(d decoder, text string, layers int) string {
	if s.budget < 0 {
		return ""
	}
	plain := string(decode(d, text, false).text)
	hash := maphash.String(s.seed, plain)
	if s.seen[hash] >= layers {
		return ""
	}
	s.seen[hash] = layers
	return plain
}
