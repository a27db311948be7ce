// Package lexer cuts a Go template into its actions, so that calls can be added to them with every line kept in its place.
package lexer

import (
	"slices"
	"strconv"
	"strings"
)

const spaces = " \t\r\n"

// Words returns the tokens of an action without its spaces.
func Words(tokens []string) []string { return slices.DeleteFunc(slices.Clone(tokens), isSpace) }

// NextAction returns the source up to the inside of an action, that inside, and the rest from its closing mark.
// A comment has no tokens.
func NextAction(source string) (text string, tokens []string, rest string) {
	_, rest, found := strings.Cut(source, "{{")
	if len(rest) > 1 && rest[0] == '-' && isSpace(rest[1:]) {
		rest = rest[2:]
	}
	if comment, isComment := strings.CutPrefix(rest, "/*"); isComment {
		_, rest, _ = strings.Cut(comment, "*/")
		found = found && closes(rest)
	}
	text = source[:len(source)-len(rest)]
	for found && !closes(rest) {
		token := nextToken(rest)
		tokens, rest, found = append(tokens, token), rest[len(token):], token != ""
	}
	if !found {
		return source, nil, ""
	}
	return text, tokens, rest
}

// Operand returns where the first operand from a position starts and ends. It is empty where the command ends first.
func Operand(tokens []string, from int) (start, end int) {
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

// Edit returns a template in which edit has changed the tokens of each action. What does not parse is left as it is.
func Edit(source string, edit func(tokens []string)) string {
	var edited strings.Builder
	for source != "" {
		var text string
		var tokens []string
		text, tokens, source = NextAction(source)
		edit(tokens)
		edited.WriteString(text + strings.Join(tokens, ""))
	}
	return edited.String()
}

func isSpace(text string) bool { return text != "" && strings.Contains(spaces, text[:1]) }

func closes(rest string) bool {
	return strings.HasPrefix(rest, "}}") || isSpace(rest) && strings.HasPrefix(rest[1:], "-}}")
}

// nextToken is empty at the end, and at a quote that is not valid.
func nextToken(rest string) string {
	switch end := strings.IndexAny(rest, spaces+"()|:=,}\"'`"); {
	case end < 0:
		return ""
	case end > 0:
		return rest[:end]
	case strings.ContainsAny(rest[:1], "\"'`"):
		quoted, _ := strconv.QuotedPrefix(rest)
		return quoted
	}
	return rest[:1]
}
