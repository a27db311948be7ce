package chart

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
)

// shownFiles are those that dashboards show from a release's record.
var shownFiles = []string{"readme.md", "app-readme.md", "questions.yaml", "questions.yml"}

var readsFiles = regexp.MustCompile(`\bFiles\b`)

// Resources that turn on the same subcharts share one stored chart. This many are kept.
const storedVariants = 16

// Stored is the chart as a release record holds it. As under Helm, its values include the defaults of the subcharts that are on.
//
// CRDs, changelogs and the like can be most of a chart, and would be written three times with each revision,
// so files that no template can read are left out.
func (c *Configured) Stored() (json.RawMessage, error) {
	variant := enabledSubcharts(c.chart)
	if text, found := c.shared.stored.Get(variant); found {
		return text.(json.RawMessage), nil
	}
	kept := *c.chart
	kept.Templates = c.shared.templates
	if !slices.ContainsFunc(kept.Templates, func(f *common.File) bool { return readsFiles.Match(f.Data) }) {
		kept.Files = slices.DeleteFunc(slices.Clone(kept.Files), func(f *common.File) bool { return !slices.Contains(shownFiles, strings.ToLower(f.Name)) })
	}
	text, err := json.Marshal(&kept)
	if err != nil {
		return nil, fmt.Errorf("storing the chart: %w", err)
	}
	c.shared.stored.Add(variant, json.RawMessage(text))
	return text, nil
}

func enabledSubcharts(chart *helmchart.Chart) string {
	var names []string
	for _, subchart := range chart.Dependencies() {
		names = append(names, subchart.Name()+enabledSubcharts(subchart))
	}
	return fmt.Sprintf("%q", names)
}

// Made reports whether a stored release was made from this very chart. A release does not hold
// its subcharts, so of those only the versions are compared.
func (c *Configured) Made(record json.RawMessage) bool {
	type content struct {
		Metadata         struct{ Name, Version, AppVersion string }
		Lock             struct{ Digest string }
		Templates, Files []*common.File
		Values           map[string]any
	}
	var mine, theirs content
	own, err := c.Stored()
	if err != nil || json.Unmarshal(own, &mine) != nil || json.Unmarshal(record, &theirs) != nil {
		return false
	}
	sameFiles := func(a, b []*common.File) bool {
		return len(a) == len(b) && !slices.ContainsFunc(a, func(f *common.File) bool {
			return !slices.ContainsFunc(b, func(g *common.File) bool { return g != nil && f.Name == g.Name && bytes.Equal(f.Data, g.Data) })
		})
	}
	// Helm stores the values with those of the subcharts merged in.
	for _, subchart := range c.shared.marked.Metadata.Dependencies {
		for _, name := range []string{subchart.Name, subchart.Alias} {
			delete(mine.Values, name)
			delete(theirs.Values, name)
		}
	}
	return mine.Metadata == theirs.Metadata && mine.Lock == theirs.Lock && SameValues(mine.Values, theirs.Values) &&
		sameFiles(mine.Templates, theirs.Templates) && sameFiles(c.chart.Files, theirs.Files)
}

// SameValues compares values as JSON, where 1 and 1.0 are alike.
func SameValues(a, b map[string]any) bool {
	first, _ := json.Marshal(a)
	second, _ := json.Marshal(b)
	return len(a)+len(b) == 0 || bytes.Equal(first, second)
}
