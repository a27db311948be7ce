// Package guard ends a render that would never end, or would take the process's memory.
//
// Go's templates can be neither cancelled nor metered, and Helm's engine hides its writers and some of
// its functions. So calls that print nothing are added to the source, and to all that goes through tpl.
package guard

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	stepCall = "__step" // starts each template, and each turn of a loop
	fitCall  = "__fit"  // passes on a value that is small enough to be written out
	textCall = "__text" // adds these calls to the text for tpl
)

var (
	// checkedArgument has the functions of Helm's own that cannot be wrapped, and what their first argument goes through.
	checkedArgument = map[string]string{
		"tpl": textCall, "toYaml": fitCall, "mustToYaml": fitCall, "toYamlPretty": fitCall,
		"toJson": fitCall, "mustToJson": fitCall, "toToml": fitCall, "mustToToml": fitCall,
	}
	silent = []string{"if", "else", "end", "with", "template", "break", "continue"}
	// checkedResult has the commonest functions whose result needs no check to be printed.
	checkedResult = []string{"include", "tpl", "indent", "nindent", "quote", "printf", "toYaml"}

	emptyBody = regexp.MustCompile(`^(?s:[\s\v\x{85}\p{Z}]|\{\{(-\s)?/\*([^*]|\*+[^*/])*\*+/(\s-)?\}\})*\{\{(-\s)?\s*end\b`)
	unmark    = strings.NewReplacer("error calling "+fitCall+": ", "", "<"+fitCall+">", "<output>",
		" | "+fitCall, "", fitCall+" ", "", textCall+" ", "")
	steps = regexp.MustCompile(`\{\{` + stepCall + ` \\*"[^"]*"\}\}|\}\}\{\{` + stepCall + ` \\*"[^"]*"`)
)

// Unmark removes the added calls from a message that quotes a template.
func Unmark(message string) string { return unmark.Replace(steps.ReplaceAllString(message, "")) }

// Mark adds the calls to a template, and keeps its lines. What does not parse is left for Helm to report.
func Mark(file, source string) string {
	var marked strings.Builder
	fmt.Fprintf(&marked, "{{%s %q}}", stepCall, file)
	for line := 1; ; {
		text, tokens, rest := NextAction(source)
		marked.WriteString(text)
		if rest == "" {
			return marked.String()
		}
		line += strings.Count(text, "\n")
		marked.WriteString(checkArguments(tokens))
		marked.WriteString(ending(tokens, rest, file, line))
		line += strings.Count(source[len(text):len(source)-len(rest)], "\n")
		source = rest
	}
}

// checkArguments turns `toYaml .a` into `toYaml (__fit .a)`, and `| toYaml` into `| __fit | toYaml`.
func checkArguments(tokens []string) string {
	edited := slices.Clone(tokens)
	for i, token := range tokens {
		check := checkedArgument[token]
		if check == "" {
			continue
		}
		if start, end := operand(tokens, i+1); start < end {
			edited[start] = "(" + check + " " + edited[start]
			edited[end-1] += ")"
		} else {
			edited[i] = check + " | " + edited[i]
		}
	}
	return strings.Join(edited, "")
}

// operand finds the first one from a position. It is empty where the command ends first.
func operand(tokens []string, from int) (start, end int) {
	for start = from; start < len(tokens) && isSpace(tokens[start]); {
		start++
	}
	depth := 0
	for end = start; end < len(tokens); end++ {
		switch token := tokens[end]; {
		case depth == 0 && (token == ")" || token == "|" || isSpace(token)):
			return start, end
		case token == "(":
			depth++
		case token == ")":
			depth--
		}
	}
	return start, end
}

// ending is what goes before an action's closing mark, so that the mark still trims what it did.
func ending(tokens []string, rest, file string, line int) string {
	words := Words(tokens)
	// Added calls, whose names start with two underscores, print nothing.
	if len(words) == 0 || strings.HasPrefix(words[0], "__") {
		return ""
	}
	if slices.Contains(silent, words[0]) || len(words) > 1 && (words[1] == ":" || words[1] == "=") {
		return ""
	}
	if words[0] == "range" || words[0] == "define" || words[0] == "block" {
		// An empty definition does not replace another of its name, so it must stay empty.
		if _, body, _ := strings.Cut(rest, "}}"); words[0] != "range" && emptyBody.MatchString(body) {
			return ""
		}
		return fmt.Sprintf("}}{{%s %q", stepCall, fmt.Sprint(file, ":", line))
	}
	switch last := lastCommand(words); {
	case len(last) == 0:
		return " " + fitCall
	case slices.Contains(checkedResult, last[0]):
		return ""
	}
	return " | " + fitCall
}

func lastCommand(words []string) []string {
	depth := 0
	for i, word := range slices.Backward(words) {
		switch {
		case word == ")":
			depth++
		case word == "(":
			depth--
		case word == "|" && depth == 0:
			return words[i+1:]
		}
	}
	return words
}
