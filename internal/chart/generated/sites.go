package generated

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template/parse"
)

// Template functions are not told where they are called from, so each call gets a name of its own.
const siteMark = "__site"

var marks = regexp.MustCompile(siteMark + `\d+| \| ` + loopCall +
	`|\{\{__(at|file|enter|leave|turn|done)\b[^}]*\}\}`)

// Unmark removes the marks from a message that quotes a template.
func Unmark(message string) string {
	return strings.NewReplacer(lenCall, "len", loopCall, "range").Replace(marks.ReplaceAllString(message, ""))
}

// Sites lists the calls of generating functions in one chart.
type Sites struct {
	list []site
	// actions has the digest of each action that may lead to a draw, both alone and behind the digest of its file.
	actions map[string]bool
	// subcharts has the name or alias of each subchart, whether it is on or off.
	subcharts map[string]bool
}

type site struct {
	function string
	// format1 is what format 1 knew the call by: its file and action. It is empty for a call that may repeat or has a twin.
	format1 string
}

// sitesData is Sites as they travel to a renderer.
type sitesData struct {
	List               [][2]string
	Actions, Subcharts map[string]bool
}

// MarshalBinary lets another process work with a chart that this one marked.
func (s *Sites) MarshalBinary() ([]byte, error) {
	data := sitesData{Actions: s.actions, Subcharts: s.subcharts}
	for _, at := range s.list {
		data.List = append(data.List, [2]string{at.function, at.format1})
	}
	return json.Marshal(data)
}

// UnmarshalBinary reads what MarshalBinary wrote.
func (s *Sites) UnmarshalBinary(text []byte) error {
	var data sitesData
	err := json.Unmarshal(text, &data)
	*s = Sites{actions: data.Actions, subcharts: data.Subcharts}
	for _, at := range data.List {
		s.list = append(s.list, site{function: at[0], format1: at[1]})
	}
	return err
}

// AddSubchart records that the chart has a subchart of this name or alias.
func (s *Sites) AddSubchart(name string) {
	if s.subcharts == nil {
		s.subcharts = map[string]bool{}
	}
	s.subcharts[name] = true
}

// Mark returns a template with its calls numbered and traced. One that does not parse is left for Helm to report.
func (s *Sites) Mark(file, source string) string {
	if s.actions == nil {
		s.actions = map[string]bool{}
	}
	// The chart's own path is left out, because an alias changes it.
	_, inChart, _ := strings.Cut(file, "/templates/")
	return trace(short(inChart), s.number(file, source), s.actions)
}

// hasCalls reports whether the chart still has every action of a chain of calls.
func (s *Sites) hasCalls(id *identity) bool {
	for i, action := range strings.Fields(id.Calls) {
		if i == 0 {
			action = id.File + action
		}
		if !s.actions[action] {
			return false
		}
	}
	return true
}

// hasSubchart reports whether the chart still has the subchart at a path of aliases.
func (s *Sites) hasSubchart(aliases string) bool {
	return !slices.ContainsFunc(strings.Split(aliases, "/"), func(alias string) bool { return !s.subcharts[alias] })
}

// number gives each call its own name. Stored Draws go by these names, so the numbering must never change.
func (s *Sites) number(file, source string) string {
	if !mentionsGenerator.MatchString(source) {
		return source
	}
	tree, trees := parse.New(file), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(source, "", "", trees); err != nil {
		return source
	}
	calls, twins := map[int]site{}, map[string]int{}
	for name, tree := range trees {
		walk(tree.Root, nil, name != file, func(call *parse.IdentifierNode, action parse.Node, repeats bool) {
			found := site{function: call.Ident}
			if !repeats {
				found.format1 = file + " " + digest(action.String())
			}
			calls[int(call.Pos)+len(call.Ident)] = found
			twins[found.format1]++
		})
	}
	var marked strings.Builder
	done := 0
	for _, end := range slices.Sorted(maps.Keys(calls)) {
		found := calls[end]
		if twins[found.format1] > 1 {
			found.format1 = ""
		}
		fmt.Fprintf(&marked, "%s%s%d", source[done:end], siteMark, len(s.list))
		s.list, done = append(s.list, found), end
	}
	marked.WriteString(source[done:])
	return marked.String()
}

func walk(node, action parse.Node, repeats bool, visit func(call *parse.IdentifierNode, action parse.Node, repeats bool)) {
	var children []parse.Node
	branch := func(b *parse.BranchNode) []parse.Node { return []parse.Node{b.Pipe, b.List, b.ElseList} }
	switch n := node.(type) {
	case *parse.IdentifierNode:
		if _, generates := generators[n.Ident]; generates {
			visit(n, action, repeats)
		}
	case *parse.ListNode:
		if n != nil {
			children = n.Nodes
		}
	case *parse.PipeNode:
		if n == nil {
			return
		}
		if action == nil {
			action = n
		}
		for _, command := range n.Cmds {
			children = append(children, command.Args...)
		}
	case *parse.ActionNode:
		children = []parse.Node{n.Pipe}
	case *parse.TemplateNode:
		children = []parse.Node{n.Pipe}
	case *parse.ChainNode:
		children = []parse.Node{n.Node}
	case *parse.IfNode:
		children = branch(&n.BranchNode)
	case *parse.WithNode:
		children = branch(&n.BranchNode)
	case *parse.RangeNode:
		children, repeats = branch(&n.BranchNode), true
	}
	for _, child := range children {
		walk(child, action, repeats, visit)
	}
}
