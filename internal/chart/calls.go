package chart

import (
	"regexp"
	"runtime"
	"strings"
	"text/template"

	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/chart/lexer"
)

// LookupCall is one call of the template function lookup.
type LookupCall struct {
	APIVersion, Kind, Namespace, Name string
	// LiteralKind and LiteralNamespace say which of those the call spells out, and so does not take from a value.
	LiteralKind, LiteralNamespace bool
	// InTpl says that text which was given to tpl made the call, itself or through one of the chart's helpers.
	InTpl bool
}

// Lookup answers such a call. It may return the same map again.
type Lookup func(LookupCall) (map[string]any, error)

// Template functions are not told how they are called, so the name of a call is given a mark for each literal argument.
const (
	kindMark      = "__kind"
	namespaceMark = "__namespace"
	// textCall prepares the text that goes to tpl, as Load does the chart's own.
	textCall = "__text"
)

var callMarks = regexp.MustCompile(kindMark + `|` + namespaceMark + `|` + textCall + ` `)

// markCalls marks the calls of lookup and tpl in a template, and keeps its lines.
func markCalls(source string) string {
	return lexer.Edit(source, func(tokens []string) {
		// An edit may add to later tokens, so the last call comes first.
		for i := len(tokens) - 1; i >= 0; i-- {
			switch tokens[i] {
			case "lookup":
				markLookup(tokens, i)
			case "tpl":
				markTpl(tokens, i)
			}
		}
	})
}

func markLookup(tokens []string, at int) {
	_, next := lexer.Operand(tokens, at+1)
	for _, mark := range []string{kindMark, namespaceMark} {
		var start int
		start, next = lexer.Operand(tokens, next)
		if next == start+1 && strings.ContainsAny(tokens[start][:1], "\"`") {
			tokens[at] += mark
		}
	}
}

// markTpl turns `tpl .a .` into `tpl (__text .a) .`.
func markTpl(tokens []string, at int) {
	if start, end := lexer.Operand(tokens, at+1); start < end {
		tokens[start] = "(" + textCall + " " + tokens[start]
		tokens[end-1] += ")"
	}
}

// addCalls adds the functions that marked templates call.
func addCalls(functions template.FuncMap, lookup Lookup) {
	for _, kind := range []string{"", kindMark} {
		for _, namespace := range []string{"", namespaceMark} {
			functions["lookup"+kind+namespace] = lookupFunction(lookup, kind != "", namespace != "")
		}
	}
	functions[textCall] = func(value any) any {
		if text, ok := value.(string); ok && strings.Contains(text, "{{") {
			return markCalls(generated.TraceText(text))
		}
		return value
	}
}

func lookupFunction(lookup Lookup, literalKind, literalNamespace bool) any {
	return func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		found, err := lookup(LookupCall{
			APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name,
			LiteralKind: literalKind, LiteralNamespace: literalNamespace, InTpl: isInTpl(),
		})
		// Templates may change what they get.
		return copyValue(found).(map[string]any), err
	}
}

// isInTpl looks for Helm's tpl on the stack. Any mark that was kept by calls in the templates, a template could also undo.
func isInTpl() bool {
	stack := make([]uintptr, 256)
	depth := runtime.Callers(0, stack)
	for depth == len(stack) {
		stack = make([]uintptr, 4*len(stack))
		depth = runtime.Callers(0, stack)
	}
	for frames, more := runtime.CallersFrames(stack[:depth]), true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasPrefix(frame.Function, "helm.sh/") && strings.Contains(frame.Function, ".tplFun.") {
			return true
		}
	}
	return false
}
