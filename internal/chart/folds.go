package chart

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"text/template/parse"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/opwright/opwright/internal/chart/guard"
)

// unfoldCall stands for the body of a folded template.
const unfoldCall = "__unfold"

// A fold is a template that may go to the engine without its body.
//
// Helm's engine parses every template at every render, which takes longer than running them. In a large chart most are
// all within one `if`, and off. So one that gave nothing in its first render is folded, until a render enters its body.
type fold struct {
	number  int
	decided sync.Once
	folded  atomic.Pointer[common.File]
}

// folds has one for each template of a chart and its subcharts.
type folds map[*common.File]*fold

func (f folds) add(template *common.File) { f[template] = &fold{number: len(f)} }

// apply returns a copy of a configured chart with its templates folded, and notes those folds by number.
func (f folds) apply(chart *helmchart.Chart, applied map[int]*fold) *helmchart.Chart {
	copied := *chart
	copied.Templates = slices.Clone(chart.Templates)
	for i, template := range chart.Templates {
		fold := f[template]
		if folded := fold.folded.Load(); folded != nil {
			copied.Templates[i], applied[fold.number] = folded, fold
		}
	}
	copied.SetDependencies()
	for _, subchart := range chart.Dependencies() {
		copied.AddDependency(f.apply(subchart, applied))
	}
	return &copied
}

// learn follows a render that succeeded, so that no fold hides a template that does not parse.
func (f folds) learn(chart *helmchart.Chart, output guard.Files) {
	for _, template := range chart.Templates {
		fold := f[template]
		fold.decided.Do(func() {
			if strings.TrimSpace(output[path.Join(chart.ChartFullPath(), template.Name)]) != "" {
				return
			}
			if source, found := withoutBody(string(template.Data), fmt.Sprintf("{{%s %d}}", unfoldCall, fold.number)); found {
				fold.folded.Store(&common.File{Name: template.Name, Data: []byte(source)})
			}
		})
	}
	for _, subchart := range chart.Dependencies() {
		f.learn(subchart, output)
	}
}

// withoutBody replaces the body of the `if` that ends a template. What comes before keeps its position, for errors.
func withoutBody(source, replacement string) (string, bool) {
	tree, trees := parse.New("file"), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	// A template that it defines would be lost with the body.
	if _, err := tree.Parse(source, "", "", trees); err != nil || len(trees) != 1 || len(tree.Root.Nodes) == 0 {
		return "", false
	}
	nodes, trailing := tree.Root.Nodes, ""
	if text, isText := nodes[len(nodes)-1].(*parse.TextNode); isText && len(nodes) > 1 {
		nodes, trailing = nodes[:len(nodes)-1], string(text.Text)
	}
	last, isIf := nodes[len(nodes)-1].(*parse.IfNode)
	if !isIf || last.ElseList != nil {
		return "", false
	}
	opening := source[:strings.LastIndex(source[:last.List.Pos], "}}")+len("}}")]
	return opening + replacement + "{{end}}" + trailing, true
}
