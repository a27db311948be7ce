package guard

import (
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"

	"github.com/opwright/opwright/internal/format/limits"
)

const (
	// itemBytes is about what an item of a list or map takes when it is copied or encoded.
	itemBytes   = 64
	numberBytes = 16
	maxNesting  = 1000
)

var errTooLarge = fmt.Errorf("the value would be larger than %d MiB, or contains itself: check what it is made from", limits.ValueBytes>>20)

type arguments = []reflect.Value

// estimates has the functions that can take any amount of memory in one call, with how much a call would take.
var estimates = map[string]func(arguments) float64{
	"until":     func(a arguments) float64 { return numberBytes * math.Abs(number(a[0])) },
	"untilStep": func(a arguments) float64 { return series(number(a[0]), number(a[1]), number(a[2])) },
	"seq":       sequence,
	"repeat":    func(a arguments) float64 { return number(a[0]) * length(a[1]) },
	"indent nindent": func(a arguments) float64 {
		return length(a[1]) + number(a[0])*float64(1+strings.Count(a[1].String(), "\n"))
	},
	"replace": func(a arguments) float64 {
		return length(a[2]) + length(a[1])*float64(strings.Count(a[2].String(), a[0].String()))
	},
	"regexReplaceAll mustRegexReplaceAll regexReplaceAllLiteral mustRegexReplaceAllLiteral": replacements,
	"wrapWith": func(a arguments) float64 { return length(a[2]) * (1 + length(a[1])/max(1, number(a[0]))) },
	"split splitList": func(a arguments) float64 {
		return numberBytes * float64(strings.Count(a[1].String(), a[0].String()))
	},
	"join": func(a arguments) float64 { return weight(a) + length(a[0])*length(a[1]) },
	"concat": func(a arguments) (size float64) {
		for _, list := range a[0].Seq2() {
			size += numberBytes * length(list)
		}
		return size
	},
	"merge mustMerge mergeOverwrite mustMergeOverwrite":                         overlaps,
	"print printf println html js urlquery cat quote squote toString toStrings": weight,
	"sortAlpha toPrettyJson mustToPrettyJson toRawJson mustToRawJson":           weight,
	"deepCopy mustDeepCopy b64enc b32enc regexQuoteMeta int int64 float64":      weight,
}

// bounded has those functions, each refusing a call that would take too much.
var bounded = func() template.FuncMap {
	originals, wrapped := sprig.TxtFuncMap(), template.FuncMap{}
	originals["print"], originals["printf"], originals["println"] = fmt.Sprint, fmt.Sprintf, fmt.Sprintln
	originals["html"], originals["js"], originals["urlquery"] = template.HTMLEscaper, template.JSEscaper, template.URLQueryEscaper
	for names, estimate := range estimates {
		for name := range strings.FieldsSeq(names) {
			wrapped[name] = bound(reflect.ValueOf(originals[name]), estimate)
		}
	}
	return wrapped
}()

func bound(original reflect.Value, estimate func(arguments) float64) any {
	call := original.Call
	if original.Type().IsVariadic() {
		call = original.CallSlice
	}
	return reflect.MakeFunc(original.Type(), func(a arguments) []reflect.Value {
		if estimate(a) > limits.ValueBytes {
			// text/template reports a function's panic as its error.
			panic(errTooLarge)
		}
		return call(a)
	}).Interface()
}

// fit takes a reflect.Value because how a value prints depends on whether it has an address.
func (m *meter) fit(value reflect.Value) (reflect.Value, error) {
	if weight(arguments{value}) > limits.ValueBytes {
		return value, errTooLarge
	}
	m.look()
	return value, nil
}

func number(v reflect.Value) float64 { return float64(v.Int()) }

func length(v reflect.Value) float64 {
	if v = concrete(v); v.Kind() == reflect.String || v.Kind() == reflect.Slice {
		return float64(v.Len())
	}
	return 0
}

func concrete(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Interface {
		return v.Elem()
	}
	return v
}

func series(start, stop, step float64) float64 {
	switch {
	case step == 0 || (stop-start)/step < 0:
		return 0
	case math.Abs(stop+step) >= math.MaxInt64:
		return math.Inf(1) // the counter would overflow, and never reach its end
	}
	return numberBytes * (stop - start) / step
}

func sequence(a arguments) float64 {
	n := a[0].Interface().([]int)
	switch len(n) {
	case 1:
		return numberBytes * math.Abs(float64(n[0]))
	case 2:
		return numberBytes * math.Abs(float64(n[1])-float64(n[0]))
	case 3:
		return series(float64(n[0]), float64(n[2]), float64(n[1]))
	}
	return 0
}

// replacements counts the matches only where the worst case would not fit.
func replacements(a arguments) float64 {
	text, each := length(a[1]), length(a[2])
	copies := text * float64(1+strings.Count(a[2].String(), "$"))
	if copies+(text+1)*each <= limits.ValueBytes {
		return 0
	}
	size := copies
	if pattern, err := regexp.Compile(a[0].String()); err == nil {
		pattern.ReplaceAllStringFunc(a[1].String(), func(string) string { size += each; return "" })
	}
	return size
}

// scale adds up sizes, and gives up once they are too large, so that it ends on any value.
type scale struct{ size int }

func (s *scale) visit(size, depth int) (goOn bool) {
	if s.size += size; depth > maxNesting {
		s.size += limits.ValueBytes
	}
	return s.size <= limits.ValueBytes
}

// weight is the size of values when written out, with shared parts counted each time.
func weight(values arguments) float64 {
	var s scale
	for _, value := range values {
		s.add(value, 0)
	}
	return float64(s.size)
}

func (s *scale) add(v reflect.Value, depth int) (goOn bool) {
	switch v = concrete(v); {
	case v.Kind() == reflect.String, v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return s.visit(v.Len(), depth)
	case v.Kind() == reflect.Slice, v.Kind() == reflect.Map:
		for key, item := range v.Seq2() {
			if !s.visit(itemBytes+int(length(key)), depth) || !s.add(item, depth+1) {
				return false
			}
		}
	}
	return true
}

// overlaps measures the maps that a merge would descend into. Charts do merge contexts that contain themselves.
func overlaps(a arguments) float64 {
	var s scale
	earlier := arguments{a[0]}
	for _, source := range a[1].Seq2() {
		for _, target := range earlier {
			s.overlap(target, source, 0)
		}
		earlier = append(earlier, source)
	}
	return float64(s.size)
}

func (s *scale) overlap(a, b reflect.Value, depth int) (goOn bool) {
	if a, b = concrete(a), concrete(b); a.Kind() != reflect.Map || b.Kind() != reflect.Map || a.Type().Key() != b.Type().Key() {
		return true
	}
	for key, item := range a.Seq2() {
		if !s.visit(1, depth) || !s.overlap(item, b.MapIndex(key), depth+1) {
			return false
		}
	}
	return true
}
