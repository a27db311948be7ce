package generate

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"
)

const (
	maxExpansions = 200
	maxNesting    = 50
)

var (
	errNeedsCluster = errors.New("the result depends on the cluster")
	errTooDeep      = errors.New("helpers are nested too deeply")
	// A helper with such a line may hold a part of a role. Any other, such as one that makes a name, runs as it is written.
	roleFragment = regexp.MustCompile(`(?m)(^|\}\})\s*(- |(kind|rules|verbs|roleRef):)`)
	quotedName   = regexp.MustCompile(`"([^"\s]+)"`)
)

// expander runs a template once for each way through its branches, whatever their conditions say.
// Helm's engine cannot do that: it stops at the first error, and a branch that is off often reads values that are not set.
// Here a pipeline that fails prints nothing.
type expander struct {
	templates *template.Template
	// finished has the sides of branches within which every side has been taken.
	finished map[side]bool
	// unfinished counts the branches of this run that have a side left.
	unfinished int
	depth      int
}

type side struct {
	branch *parse.BranchNode
	isElse bool
}

func newExpander() *expander {
	e := &expander{}
	functions := sprig.TxtFuncMap()
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(functions, name)
	}
	toYAML := func(value any) (string, error) {
		text, err := yaml.Marshal(value)
		return strings.TrimSuffix(string(text), "\n"), err
	}
	fromYAML := func(text string) (value any, err error) {
		err = yaml.Unmarshal([]byte(text), &value)
		return value, err
	}
	e.templates = template.New("").Option("missingkey=zero").Funcs(functions).Funcs(template.FuncMap{
		"include": e.include, "tpl": e.tpl, "toYaml": toYAML, "mustToYaml": toYAML, "toYamlPretty": toYAML,
		"fromYaml": fromYAML, "fromYamlArray": fromYAML, "fromJsonArray": fromYAML,
		"required": func(_ string, value any) any { return value },
		"lookup":   func(...any) (any, error) { return nil, errNeedsCluster },
	})
	return e
}

// add takes a file, and the helpers that it defines. As under Helm, a helper replaces an earlier one of its name.
func (e *expander) add(name, text string) error {
	tree, trees := parse.New(name), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(text, "", "", trees); err != nil {
		return err
	}
	for name, tree := range trees {
		if _, err := e.templates.AddParseTree(name, tree); err != nil {
			return err
		}
	}
	return nil
}

// mentions reports whether a template matches, or a helper that it names at any depth.
func (e *expander) mentions(name string, pattern *regexp.Regexp, seen map[string]bool) bool {
	found := e.templates.Lookup(name)
	if found == nil || found.Tree == nil || seen[name] {
		return false
	}
	seen[name] = true
	text := found.Root.String()
	return pattern.MatchString(text) || slices.ContainsFunc(quotedName.FindAllStringSubmatch(text, -1), func(match []string) bool {
		return e.mentions(match[1], pattern, seen)
	})
}

// expand returns texts that between them have every side of every branch.
func (e *expander) expand(name string, top any) (texts []string) {
	e.finished = map[side]bool{}
	for range maxExpansions {
		e.unfinished = 0
		texts = append(texts, e.run(name, top))
		if e.unfinished == 0 {
			break
		}
	}
	return texts
}

func (e *expander) run(name string, top any) string {
	var text strings.Builder
	e.walk(&text, e.templates.Lookup(name).Root, scope{Top: top, Dot: []any{top}, variables: map[string]*result{}})
	return text.String()
}

func (e *expander) include(name string, top any) (string, error) {
	e.depth++
	defer func() { e.depth-- }()
	if e.depth > maxNesting {
		return "", errTooDeep
	}
	if e.mentions(name, roleFragment, map[string]bool{}) {
		return e.run(name, top), nil
	}
	var text strings.Builder
	err := e.templates.ExecuteTemplate(&text, name, top)
	return text.String(), err
}

func (e *expander) tpl(text string, top any) (string, error) {
	name := "tpl " + text
	if err := e.add(name, text); err != nil {
		return "", err
	}
	return e.include(name, top)
}

func (e *expander) walk(out *strings.Builder, list *parse.ListNode, s scope) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.TextNode:
			out.Write(node.Text)
		case *parse.ActionNode:
			value := e.evaluate(node.Pipe, s)
			if len(node.Pipe.Decl) == 0 {
				out.WriteString(value.String())
			}
		case *parse.TemplateNode:
			text, err := e.include(node.Name, e.evaluate(node.Pipe, s).value)
			out.WriteString(result{text, err}.String())
		case *parse.IfNode:
			e.branch(out, &node.BranchNode, s.inner())
		case *parse.WithNode:
			e.branch(out, &node.BranchNode, s.inner())
		case *parse.RangeNode:
			e.branch(out, &node.BranchNode, s.inner())
		}
	}
}

// branch takes the body until that is finished, then the else side until that is, and from then on the body again.
func (e *expander) branch(out *strings.Builder, node *parse.BranchNode, s scope) {
	subject := e.evaluate(node.Pipe, s)
	body, otherwise := side{node, false}, side{node, true}
	taken, before := body, e.unfinished
	if e.finished[body] && !e.finished[otherwise] {
		taken = otherwise
		e.walk(out, node.ElseList, s)
	} else {
		for _, inner := range s.forBody(node, subject) {
			e.walk(out, node.List, inner)
		}
	}
	e.finished[taken] = e.finished[taken] || e.unfinished == before
	if !e.finished[body] || !e.finished[otherwise] {
		e.unfinished++
	}
}

// evaluate has the template package run one pipeline, and gives the result to the variables that the pipeline names.
func (e *expander) evaluate(pipe *parse.PipeNode, s scope) (r result) {
	if pipe == nil {
		return r
	}
	commands := (&parse.PipeNode{Cmds: pipe.Cmds}).String()
	source := "{{$scope_ := .}}{{$ := .Top}}"
	for _, name := range slices.Sorted(maps.Keys(s.variables)) {
		if regexp.MustCompile(regexp.QuoteMeta(name) + `\b`).MatchString(commands) {
			source += fmt.Sprintf("{{%s := $scope_.Variable %q}}", name, name)
		}
	}
	source += "{{range .Dot}}{{$scope_.Keep (" + commands + ")}}{{end}}"
	s.kept = &r.value
	if r.err = e.add(source, source); r.err == nil {
		r.err = e.templates.ExecuteTemplate(&strings.Builder{}, source, s)
	}
	if errors.Is(s.dotErr, errNeedsCluster) && strings.Contains(commands, ".") && !strings.Contains(commands, "$") {
		r.err = s.dotErr
	}
	for _, variable := range pipe.Decl {
		if known := s.variables[variable.Ident[0]]; known != nil && pipe.IsAssign {
			*known = r
		} else {
			s.variables[variable.Ident[0]] = new(r)
		}
	}
	return r
}

// result is what a pipeline gave.
type result struct {
	value any
	err   error
}

// String is empty for a value that the defaults do not set, since only a resource can fill that in.
func (r result) String() string {
	if errors.Is(r.err, errNeedsCluster) {
		return " " + unreadable
	}
	text := fmt.Sprint(r.value)
	if r.err != nil || slices.Contains([]string{"<nil>", "null", "[]", "{}"}, strings.TrimSpace(text)) {
		return ""
	}
	return text
}

// scope is what a pipeline can see. Its exported parts are for the template that evaluate builds.
type scope struct {
	Top any
	// Dot has one item, since a range is the one way to set the dot to an empty value.
	Dot       []any
	dotErr    error
	variables map[string]*result
	kept      *any
}

// Variable fails as the pipeline did that set the variable.
func (s scope) Variable(name string) (any, error) {
	return s.variables[name].value, s.variables[name].err
}

// Keep takes the pipeline's result.
func (s scope) Keep(value any) string {
	*s.kept = value
	return ""
}

func (s scope) inner() scope {
	s.variables = maps.Clone(s.variables)
	return s
}

// forBody has a scope for each time that a branch's body runs. A range over nothing runs once, with an item that is not set.
func (s scope) forBody(node *parse.BranchNode, subject result) (scopes []scope) {
	switch node.Type() {
	case parse.NodeIf:
		return []scope{s}
	case parse.NodeWith:
		s.Dot, s.dotErr = []any{subject.value}, subject.err
		return []scope{s}
	}
	for _, entry := range entriesOf(subject.value) {
		inner := s.inner()
		inner.Dot, inner.dotErr = entry[1:], subject.err
		for i, variable := range node.Pipe.Decl {
			inner.variables[variable.Ident[0]] = &result{entry[len(entry)-len(node.Pipe.Decl)+i], subject.err}
		}
		scopes = append(scopes, inner)
	}
	return scopes
}

// entriesOf has each key with its item.
func entriesOf(collection any) (entries [][]any) {
	if all := reflect.ValueOf(collection); all.Kind() == reflect.Map || all.Kind() == reflect.Slice {
		for key, item := range all.Seq2() {
			entries = append(entries, []any{key.Interface(), item.Interface()})
		}
	}
	if len(entries) == 0 {
		return [][]any{{nil, nil}}
	}
	slices.SortStableFunc(entries, func(a, b []any) int { return strings.Compare(fmt.Sprint(a[0]), fmt.Sprint(b[0])) })
	return entries
}
