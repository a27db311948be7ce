package generated

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/opwright/opwright/internal/chart/lexer"
)

// These calls change no output. They are added to a template so that a callStack can follow its execution.
const (
	fileCall  = "__file"  // starts a file
	enterCall = "__enter" // starts a defined template, or the text for tpl
	leaveCall = "__leave" // ends any of those
	atCall    = "__at"    // comes before an action that may lead to a draw
	loopCall  = "__loop"  // passes on what a range goes over
	turnCall  = "__turn"  // starts each turn of a range
	doneCall  = "__done"  // follows a range
	lenCall   = "__len"   // stands for len in what a range goes over
)

// action is one pair of braces in a template.
type action struct {
	// lead is the source between the inside of the action before and the inside of this one.
	lead string
	// tokens are the inside, and words are those without the spaces.
	tokens, words []string
	// scope is the name of the template that the action is in. It is empty outside all definitions.
	scope string
	// before and after are the calls to add. Both go inside the braces, so that these still trim what they did.
	before, after string
}

// TraceText adds the tracing calls to the text that a chart gives to tpl.
func TraceText(text string) string { return trace("", text, map[string]bool{}) }

// trace adds the calls only where a draw can happen, and keeps the lines. It adds the digest of each such action to known.
func trace(file, source string, known map[string]bool) string {
	actions, rest := splitActions(source)
	callers, atTop := traceBlocks(actions)
	for i, name := range nameActions(actions, callers) {
		a := actions[callers[i]]
		// Nothing can stand between a branch and its else. A call there counts as part of the action before.
		if a.words[0] != "else" {
			a.before = fmt.Sprintf("%s %q}}{{", atCall, name)
			known[name], known[file+name] = true, true
		}
	}
	var traced strings.Builder
	for _, a := range actions {
		traced.WriteString(a.lead + a.before + strings.Join(a.tokens, "") + a.after)
	}
	traced.WriteString(rest)
	if !atTop {
		return traced.String()
	}
	start, end := fmt.Sprintf("{{%s %q .}}", fileCall, file), "{{"+leaveCall+"}}"
	if file == "" {
		start = "{{" + enterCall + "}}"
	}
	// Three opening braces in a row would not parse.
	if strings.HasSuffix(rest, "{") {
		end = " {{- " + leaveCall + "}}"
	}
	return start + traced.String() + end
}

func splitActions(source string) (all []*action, rest string) {
	for {
		lead, tokens, rest := lexer.NextAction(source)
		if rest == "" {
			return all, lead
		}
		words := lexer.Words(tokens)
		for i := range words {
			if strings.Contains(words[i], siteMark) {
				words[i] = Unmark(words[i])
			}
		}
		all = append(all, &action{lead: lead, tokens: tokens, words: words})
		source = rest
	}
}

func (a *action) mayDraw() bool {
	return slices.ContainsFunc(a.words, func(word string) bool {
		function, _, _ := strings.Cut(word, ".")
		_, generates := generators[function]
		return generates || word == "include" || word == "tpl" || word == "template" || word == "block"
	})
}

// traceBlocks traces the loops and definitions in which a draw can happen. It returns the indexes of the actions that
// may lead to one, and whether any of them is outside all definitions.
func traceBlocks(actions []*action) (callers []int, atTop bool) {
	type block struct {
		opening *action
		// callers is how many there were when the block's body began.
		callers int
	}
	var open []block
	scope := ""
	for i, a := range actions {
		if len(a.words) == 0 {
			continue
		}
		a.scope = scope
		if a.mayDraw() {
			callers, atTop = append(callers, i), atTop || scope == ""
		}
		switch a.words[0] {
		case "define", "block":
			scope = strings.Join(a.words[:min(2, len(a.words))], " ")
			open = append(open, block{a, len(callers)})
		case "if", "with", "range":
			open = append(open, block{a, len(callers)})
		case "end":
			if len(open) == 0 {
				continue
			}
			closed := open[len(open)-1]
			open, scope = open[:len(open)-1], closed.opening.scope
			if len(callers) > closed.callers {
				traceBlock(closed.opening, a)
			}
		}
	}
	return callers, atTop
}

func traceBlock(opening, end *action) {
	switch opening.words[0] {
	case "define", "block":
		opening.after, end.before = "}}{{"+enterCall, leaveCall+"}}{{"
	case "range":
		opening.after, end.after = " "+loopCall+"}}{{"+turnCall, "}}{{"+doneCall
		if opening.words[len(opening.words)-1] != "|" {
			opening.after = " |" + opening.after
		}
		if at := slices.Index(opening.tokens, "len"); at >= 0 {
			opening.tokens[at] = lenCall
		}
	}
}

// nameActions gives each caller a digest that lasts while it is moved, or while the text around it is edited.
// Only actions that read alike need more: first the words that precede them, and then their order.
func nameActions(actions []*action, callers []int) []string {
	names := make([]string, len(callers))
	for i, at := range callers {
		names[i] = short(actions[at].scope, strings.Join(actions[at].words, " "))
	}
	twins := count(names)
	for i, at := range callers {
		if twins[names[i]] > 1 {
			names[i] = short(names[i], precedingWords(actions, at))
		}
	}
	twins = count(names)
	seen := map[string]int{}
	for i, name := range names {
		if twins[name] > 1 {
			seen[name]++
			names[i] = short(name, strconv.Itoa(seen[name]), strconv.Itoa(twins[name]))
		}
	}
	return names
}

// precedingWords has the last two lines of text before an action. If those have no words, it has the action before.
func precedingWords(actions []*action, at int) string {
	words := wordsOf(lastLines(actions[at].lead, 2))
	if words == "" && at > 0 {
		return strings.Join(actions[at-1].words, " ")
	}
	return words
}

func count(names []string) map[string]int {
	counts := map[string]int{}
	for _, name := range names {
		counts[name]++
	}
	return counts
}
