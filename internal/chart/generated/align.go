package generated

import (
	"regexp"
	"strings"

	"github.com/opwright/opwright/internal/chart/manifest"
)

// aligned is the output of another revision, by the objects and spots of the survey.
type aligned struct {
	objects []object
	pairs   map[int]object
	text    map[spot]string
}

// align pairs each object with its earlier self, by its name. Where a name is drawn, the rest of it must fit.
func (v *survey) align(output *manifest.Output) *aligned {
	a := &aligned{pairs: map[int]object{}, text: map[spot]string{}}
	if output == nil {
		return a
	}
	earlier := look(output)
	a.objects = earlier.objects
	nameOf := func(o object) field { return fieldOf(o.Unstructured, "", v.namespace) }
	now, byName := map[int]int{}, map[field][]int{}
	for j, o := range earlier.objects {
		byName[nameOf(o)] = append(byName[nameOf(o)], j)
	}
	for i, o := range v.view.objects {
		if same := byName[nameOf(o)]; len(same) > 0 {
			now[same[0]], byName[nameOf(o)] = i, same[1:]
		}
	}
	v.alignDrawnNames(earlier, now)
	for j, i := range now {
		a.pairs[i] = earlier.objects[j]
	}
	for at, text := range earlier.text {
		if i, paired := now[at.object]; paired {
			a.text[spot{i, at.path}] = text
		}
	}
	return a
}

// alignDrawnNames adds to now, which maps earlier objects to the survey's. Objects whose names fit alike go in order.
func (v *survey) alignDrawnNames(earlier *view, now map[int]int) {
	left := map[field][]int{}
	for j, o := range earlier.objects {
		if _, paired := now[j]; !paired {
			f := fieldOf(o.Unstructured, "", v.namespace)
			f.name = ""
			left[f] = append(left[f], j)
		}
	}
	for i, o := range v.view.objects {
		l := v.layouts[spot{i, namePath}]
		if l == nil {
			continue
		}
		name := strings.ReplaceAll(regexp.QuoteMeta(l.fill(func(int) string { return "\x00" })), "\x00", ".+")
		fits, err := regexp.Compile("^" + name + "$")
		if err != nil {
			continue
		}
		f := fieldOf(o.Unstructured, "", v.namespace)
		f.name = ""
		best := -1
		for n, j := range left[f] {
			candidate := earlier.objects[j]
			if !fits.MatchString(candidate.GetName()) {
				continue
			}
			if candidate.document.Source == o.document.Source && len(candidate.GetName()) == len(o.GetName()) {
				best = n
				break
			}
			if best < 0 && (candidate.document.Source == o.document.Source || l.literal(0) != "") {
				best = n
			}
		}
		if best >= 0 {
			now[left[f][best]] = i
			copy(left[f][1:], left[f][:best])
			left[f] = left[f][1:]
		}
	}
}
