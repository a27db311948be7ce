package generated

import (
	"cmp"
	"slices"
	"strings"
)

// layout is the text of a field, divided into literal text and spans.
type layout struct {
	text  string
	spans []span
}

// span is a stretch of a field that depends on draws. Landings that overlap share one.
type span struct {
	start, end int
	draws      []*draw
}

func (l *layout) spanText(i int) string { return l.text[l.spans[i].start:l.spans[i].end] }

// literal is the text before a span. One past the last span, it is the rest of the field.
func (l *layout) literal(i int) string {
	start, end := 0, len(l.text)
	if i > 0 {
		start = l.spans[i-1].end
	}
	if i < len(l.spans) {
		end = l.spans[i].start
	}
	return l.text[start:end]
}

// fill returns the text with other texts in its spans.
func (l *layout) fill(with func(i int) string) string {
	var text strings.Builder
	for i := range l.spans {
		text.WriteString(l.literal(i) + with(i))
	}
	return text.String() + l.literal(len(l.spans))
}

func (v *survey) layOut() {
	all := map[spot][]span{}
	for _, d := range v.trial.draws {
		for _, l := range d.landings {
			all[l.spot] = append(all[l.spot], span{l.start, l.end, []*draw{d}})
		}
	}
	v.layouts = map[spot]*layout{}
	for at, spans := range all {
		slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
		merged := spans[:1]
		for _, next := range spans[1:] {
			last := &merged[len(merged)-1]
			if next.start >= last.end && next.start > last.start {
				merged = append(merged, next)
				continue
			}
			last.end = max(last.end, next.end)
			if last.draws[len(last.draws)-1] != next.draws[0] {
				last.draws = append(last.draws, next.draws[0])
			}
		}
		v.layouts[at] = &layout{v.view.text[at], merged}
	}
}
