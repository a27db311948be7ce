package generated

import (
	"bytes"
	"fmt"
	"reflect"
	"text/template"
	"time"

	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/format/limits"
)

// Renderer renders one chart with one set of values, using these functions in place of Helm's.
type Renderer func(template.FuncMap) (*manifest.Output, error)

// draw is one call of a generating function.
type draw struct {
	// key tells it from the other calls, in renders of the same chart and values.
	key      string
	site     string
	identity string
	function string
	args     []reflect.Value
	value    value

	landings []landing
	volatile bool
}

func (d *draw) family() family { return generators[d.function] }

func (d *draw) argsDigest() string {
	if d.family() == token {
		return ""
	}
	args := make([]any, len(d.args))
	for i, arg := range d.args {
		args[i] = arg.Interface()
	}
	return digest(d.function + string(encode(args)))
}

func (d *draw) real() value { return generate(d.function, d.args) }

// quick is a new value that is real only where that costs little.
func (d *draw) quick() value {
	if d.family().slow() {
		return placeholder(d.function, d.args)
	}
	return d.real()
}

// unlike is a value that differs from v, as far as can be, also in the part that a template may cut from it.
func (d *draw) unlike(v value) value {
	if d.family() == clock {
		return encode(time.Now().AddDate(1, 1, 1).Add(time.Hour + time.Minute + time.Second))
	}
	other := d.quick()
	for range 64 {
		if d.family().slow() || !bytes.EqualFold(other[:min(2, len(other))], v[:min(2, len(v))]) {
			break
		}
		if next := d.quick(); !bytes.Equal(next, v) {
			other = next
		}
	}
	return other
}

// trial is one render and the draws that it made.
type trial struct {
	output *manifest.Output
	draws  []*draw
	byKey  map[string]*draw
}

// try renders with choose giving each draw its value.
func (s *Sites) try(render Renderer, final bool, choose func(*draw) value) (t *trial, err error) {
	t = &trial{byKey: map[string]*draw{}}
	functions, calls := template.FuncMap{}, map[string]int{}
	wrap := func(name string, at site) {
		signature := reflect.TypeOf(originals[at.function])
		functions[name] = reflect.MakeFunc(signature, func(args []reflect.Value) []reflect.Value {
			key := fmt.Sprint(name, "#", calls[name])
			// A helper may ask for the time hundreds of times. One answer does for all.
			if generators[at.function] != clock {
				calls[name]++
			}
			if t.byKey[key] == nil {
				d := &draw{key: key, site: name, identity: at.identity, function: at.function, args: args}
				t.admit(d)
				d.value = choose(d)
				t.byKey[key], t.draws = d, append(t.draws, d)
			}
			return results(signature, t.byKey[key].value)
		}).Interface()
	}
	// Text that goes through tpl calls the functions by their plain names.
	for function := range generators {
		wrap(function, site{function: function})
	}
	for i, at := range s.list {
		wrap(fmt.Sprint(at.function, siteMark, i), at)
	}
	if !final {
		functions["buildCustomCert"] = lenientCustomCert
	}
	t.output, err = render(functions)
	return t, err
}

// admit panics, which text/template reports as the function's error, at a draw beyond the limits.
func (t *trial) admit(d *draw) {
	if len(t.draws) >= limits.Draws {
		panic(fmt.Errorf("the chart generates more than %d values: look for a loop without end", limits.Draws))
	}
	if len(d.args) == 1 && d.args[0].CanInt() && d.args[0].Int() > limits.DrawLength {
		panic(fmt.Errorf("a generated value may be at most %d long: ask for a shorter one", limits.DrawLength))
	}
}

// repeat gives a draw the value that it had in this trial, if it was made with the same arguments.
func (t *trial) repeat(d *draw) (value, bool) {
	if earlier := t.byKey[d.key]; earlier != nil && earlier.argsDigest() == d.argsDigest() {
		return earlier.value, true
	}
	return nil, false
}
