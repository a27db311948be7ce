package chart

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/opwright/opwright/internal/chart/lexer"
)

var yamlComment = regexp.MustCompile(`(?m)(^|\s)#.*$`)

// NamesKind reports whether a template has a kind on one of its `kind:` lines. With no source, any template counts.
func (c *Configured) NamesKind(source, kind string) bool {
	return c.hasLiteral(source, `\bkind["']?:.*\b`+regexp.QuoteMeta(kind)+`\b`, kind)
}

// SetsNamespace reports whether a template has a `namespace:` line with just this namespace.
func (c *Configured) SetsNamespace(source, namespace string) bool {
	return c.hasLiteral(source, `\bnamespace["']?:[ \t]*["']?`+regexp.QuoteMeta(namespace)+`["']?[ \t]*([,}\r\n]|$)`, namespace)
}

// NamesNamespace reports whether a namespace is a word of any template, of the defaults or of the overrides.
func (c *Configured) NamesNamespace(namespace string, overrides map[string]any) bool {
	word := `(^|[^\w-])` + regexp.QuoteMeta(namespace) + `([^\w-]|$)`
	return c.hasLiteral("", word, namespace) || regexp.MustCompile(word).MatchString(textsOf(append(allDefaults(c.chart), overrides)))
}

func allDefaults(chart *helmchart.Chart) []any {
	all := []any{chart.Values}
	for _, subchart := range chart.Dependencies() {
		all = append(all, allDefaults(subchart)...)
	}
	return all
}

// hasLiteral looks for a pattern, of which word is a part, in what the author wrote out.
func (c *Configured) hasLiteral(source, pattern, word string) bool {
	matches := regexp.MustCompile(pattern).MatchString
	var search func(*helmchart.Chart) bool
	search = func(chart *helmchart.Chart) bool {
		for _, file := range slices.Concat(chart.Templates, chart.Files) {
			isWanted := path.Join(chart.ChartFullPath(), file.Name) == source || source == "" && !isProse(file.Name)
			if text := string(file.Data); isWanted && strings.Contains(text, word) && matches(literals(text)) {
				return true
			}
		}
		return slices.ContainsFunc(chart.Dependencies(), search)
	}
	return search(c.chart)
}

// isProse holds for files that only tell of objects, and for CRDs, whose descriptions have every word.
func isProse(name string) bool {
	return strings.HasSuffix(name, ".md") || strings.HasSuffix(name, "NOTES.txt") || strings.HasPrefix(name, "crds/")
}

// literals returns a template's text and the strings of its actions, without comments and without names such as `default`.
func literals(source string) string {
	kept := lexer.Edit(source, func(tokens []string) {
		for i, token := range tokens {
			if !strings.ContainsAny(token[:1], "\"`") {
				tokens[i] = " "
			}
		}
	})
	return yamlComment.ReplaceAllString(templateComment.ReplaceAllString(kept, ""), "")
}

var templateComment = regexp.MustCompile(`(?s)\{\{-?\s*/\*.*?\*/\s*-?\}\}`)

// textsOf lists the scalars within a value, one to a line.
func textsOf(value any) string {
	var texts strings.Builder
	var add func(any)
	add = func(value any) {
		switch value := value.(type) {
		case map[string]any:
			for _, item := range value {
				add(item)
			}
		case []any:
			for _, item := range value {
				add(item)
			}
		default:
			fmt.Fprintln(&texts, value)
		}
	}
	add(copyValue(value))
	return texts.String()
}
