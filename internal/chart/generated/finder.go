package generated

import (
	"iter"
	"strings"
)

// A text shorter than searchable could be in the output by chance.
const searchable = 8

// finder looks for many texts in one pass. It knows each by one window of searchable bytes.
type finder[T any] struct{ windows map[string][]sought[T] }

type sought[T any] struct {
	text   string
	offset int
	tag    T
}

type hit[T any] struct {
	start, end int
	tag        T
}

// add ignores a text that is too short.
func (f *finder[T]) add(text string, tag T) {
	if len(text) < searchable {
		return
	}
	if f.windows == nil {
		f.windows = map[string][]sought[T]{}
	}
	// Keys and hashes all start alike, so a window that no other text has is looked for from the middle on.
	offset := (len(text) - searchable) / 2
	for offset+searchable < len(text) && f.windows[text[offset:offset+searchable]] != nil {
		offset++
	}
	window := text[offset : offset+searchable]
	f.windows[window] = append(f.windows[window], sought[T]{text, offset, tag})
}

func (f *finder[T]) find(text string) iter.Seq[hit[T]] {
	return func(yield func(hit[T]) bool) {
		for i := 0; len(f.windows) > 0 && i+searchable <= len(text); i++ {
			for _, s := range f.windows[text[i:i+searchable]] {
				start := i - s.offset
				if start >= 0 && strings.HasPrefix(text[start:], s.text) && !yield(hit[T]{start, start + len(s.text), s.tag}) {
					return
				}
			}
		}
	}
}

// replace leaves out a hit that overlaps the one before.
func (f *finder[T]) replace(text string, with func(T) string) string {
	var replaced strings.Builder
	done := 0
	for h := range f.find(text) {
		if h.start >= done {
			replaced.WriteString(text[done:h.start] + with(h.tag))
			done = h.end
		}
	}
	if done == 0 {
		return text
	}
	return replaced.String() + text[done:]
}
