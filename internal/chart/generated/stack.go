package generated

import (
	"fmt"
	"reflect"
	"strings"
	"text/template"
)

// origin is where in the execution of a chart a draw was made.
type origin struct {
	// subchart is the path of aliases, such as "db/metrics". It is empty in the top chart.
	subchart string
	// file is the digest of the file that was being rendered.
	file string
	// calls has the digest of each action that was running, from the file down to the draw.
	calls []string
	// ordinal counts the earlier draws of the last action.
	ordinal int
	// items has the current item of each enclosing loop, from the outermost in.
	items []*item
}

// callStack follows one render through the calls that trace added.
type callStack struct {
	subchart, file string
	templates      []runningAction
	loops          []*loop
	// measured is the list whose length the next loop is made from, if any.
	measured reflect.Value
}

type runningAction struct {
	name  string
	draws int
}

func (s *callStack) addFunctions(functions template.FuncMap) {
	functions[fileCall], functions[enterCall], functions[leaveCall] = s.enterFile, s.enter, s.leave
	functions[atCall], functions[loopCall], functions[turnCall], functions[doneCall] = s.at, s.startLoop, s.turn, s.endLoop
	functions[lenCall] = s.measure
}

func (s *callStack) enterFile(file string, dot reflect.Value) string {
	if len(s.templates) == 0 {
		base, _ := scalar(member(member(dot, "Template"), "BasePath"))
		s.subchart, s.file = subchartOf(base), file
	}
	return s.enter()
}

func (s *callStack) enter() string {
	s.templates = append(s.templates, runningAction{})
	return ""
}

func (s *callStack) leave() string {
	s.templates = s.templates[:len(s.templates)-1]
	return ""
}

func (s *callStack) at(name string) string {
	s.templates[len(s.templates)-1] = runningAction{name: name}
	return ""
}

func (s *callStack) measure(v reflect.Value) (int, error) {
	s.measured = concrete(v)
	switch s.measured.Kind() {
	case reflect.Array, reflect.Map, reflect.Slice, reflect.String:
		return s.measured.Len(), nil
	}
	return 0, fmt.Errorf("len of %s", s.measured.Kind())
}

func (s *callStack) startLoop(over reflect.Value) reflect.Value {
	l := &loop{over: concrete(over), turn: -1}
	// A loop over `until (len .Values.users)` is about the users, and not about the numbers.
	if turns, isCount := countOf(l.over); isCount && s.measured.Kind() == reflect.Slice && s.measured.Len() == turns {
		l.over = s.measured
	}
	s.loops, s.measured = append(s.loops, l), reflect.Value{}
	return over
}

func (s *callStack) turn() string {
	s.loops[len(s.loops)-1].turn++
	return ""
}

func (s *callStack) endLoop() string {
	s.loops = s.loops[:len(s.loops)-1]
	return ""
}

// draw returns the origin of a draw that is made now.
func (s *callStack) draw() origin {
	o := origin{subchart: s.subchart, file: s.file}
	for _, running := range s.templates {
		o.calls, o.ordinal = append(o.calls, running.name), running.draws
	}
	if len(s.templates) > 0 {
		s.templates[len(s.templates)-1].draws++
	}
	for _, l := range s.loops {
		// The else branch of a range has no turn.
		if l.turn >= 0 {
			o.items = append(o.items, l.item())
		}
	}
	return o
}

// subchartOf returns the aliases in the path of a template, such as "top/charts/db/templates/secret.yaml".
func subchartOf(path string) string {
	chart, _, _ := strings.Cut(path+"/", "/templates/")
	_, below, _ := strings.Cut(chart, "/charts/")
	return strings.ReplaceAll(below, "/charts/", "/")
}
