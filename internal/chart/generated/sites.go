// Package generated lets a chart's random values, certificates and times be drawn once and remembered.
//
// A value is known by where it lands in the rendered objects, not by the order
// of the calls, so it survives templates that gain, lose or move a call.
package generated

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template/parse"
)

// Template functions are not told where they are called from, so each call gets a name of its own.
const siteMark = "__site"

var marks = regexp.MustCompile(siteMark + `\d+`)

// Unmark removes the marks from a message that quotes a template.
func Unmark(message string) string { return marks.ReplaceAllString(message, "") }

// Sites lists the calls of generating functions in one chart.
type Sites struct{ list []site }

type site struct {
	function string
	// identity is the file and the action. It is empty for a call that may run several times, or has a twin.
	identity string
}

// Mark returns a template with its calls marked. One that does not parse is left for Helm to report.
func (s *Sites) Mark(file string, source []byte) []byte {
	if !mentionsGenerator.Match(source) {
		return source
	}
	tree, trees := parse.New(file), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(string(source), "", "", trees); err != nil {
		return source
	}
	calls, twins := map[int]site{}, map[string]int{}
	for name, tree := range trees {
		walk(tree.Root, nil, name != file, func(call *parse.IdentifierNode, action parse.Node, repeats bool) {
			found := site{function: call.Ident}
			if !repeats {
				found.identity = file + " " + digest(action.String())
			}
			calls[int(call.Pos)+len(call.Ident)] = found
			twins[found.identity]++
		})
	}
	var marked strings.Builder
	done := 0
	for _, end := range slices.Sorted(maps.Keys(calls)) {
		found := calls[end]
		if twins[found.identity] > 1 {
			found.identity = ""
		}
		fmt.Fprintf(&marked, "%s%s%d", source[done:end], siteMark, len(s.list))
		s.list, done = append(s.list, found), end
	}
	marked.Write(source[done:])
	return []byte(marked.String())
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
