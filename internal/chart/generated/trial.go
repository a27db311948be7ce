package generated

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"text/template"

	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/format/limits"
)

// Renderer renders one chart with one set of values, using these functions in place of Helm's.
type Renderer func(template.FuncMap) (*manifest.Output, error)

// draw is one call of a generating function.
type draw struct {
	// key tells it from the other calls, in renders of the same chart and values.
	key    string
	site   site
	origin origin
	args   []reflect.Value
	value  value

	// Only the draws of a survey have the rest.
	landings []landing
	probed   bool
	lifetime lifetime
	identity *identity
	// spots has the spot of each field of the identity.
	spots []spot
}

func (d *draw) family() family { return generators[d.site.function] }

func (d *draw) lands(where func(spot) bool) bool {
	return slices.ContainsFunc(d.landings, func(l landing) bool { return where(l.spot) })
}

// argsDigest is stored, so the golden files of format 1 pin it.
func (d *draw) argsDigest() string {
	if d.family() == token {
		return ""
	}
	args := make([]any, len(d.args))
	for i, arg := range d.args {
		args[i] = arg.Interface()
	}
	return digest(d.site.function + string(encode(args)))
}

func (d *draw) real() value { return generate(d.site.function, d.args) }

// quick is a new value that is real only where that costs little.
func (d *draw) quick() value {
	if d.family().slow() {
		return placeholder(d.site.function, d.args)
	}
	return d.real()
}

// trial is one render and the draws that it made.
type trial struct {
	output *manifest.Output
	draws  []*draw
	byKey  map[string]*draw
	// digests maps what each call of a digest function gave to what it would have given without a pin.
	digests map[string]string
}

// choices says what the functions of a trial return.
type choices struct {
	value func(*draw) value
	pins  []Pin
	// allReal says that no value is a placeholder, so that buildCustomCert can check what it is given.
	allReal bool
}

func (s *Sites) try(render Renderer, choose choices) (t *trial, err error) {
	t = &trial{byKey: map[string]*draw{}, digests: map[string]string{}}
	functions, calls, stack := template.FuncMap{}, map[string]int{}, &callStack{}
	stack.addFunctions(functions)
	pinDigests(functions, choose.pins, t.digests)
	wrap := func(name string, at site) {
		signature := reflect.TypeOf(originals[at.function])
		functions[name] = reflect.MakeFunc(signature, func(args []reflect.Value) []reflect.Value {
			key := name + "#" + strconv.Itoa(calls[name])
			// A helper may ask for the time hundreds of times. One answer does for all.
			if generators[at.function] != clock {
				calls[name]++
			}
			if t.byKey[key] == nil {
				d := &draw{key: key, site: at, origin: stack.draw(), args: args}
				t.admit(d)
				d.value = choose.value(d)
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
	if !choose.allReal {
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
