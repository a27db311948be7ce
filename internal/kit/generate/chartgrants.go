package generate

import (
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/opwright/opwright/internal/chart"
	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/kit/localchart"
)

var namesRole = regexp.MustCompile(`kind:.*Role`)

// grantsOfChart reads the roles and bindings in every branch of a chart, and in every subchart, with the default values.
func grantsOfChart(location string, defaults *manifest.Output) (*grants, error) {
	loaded, err := chart.Read(location)
	if err != nil {
		return nil, err
	}
	found, templates := newGrants(), newExpander()
	// A chart's own helpers replace those of its subcharts, so they are added last.
	for _, each := range slices.Backward(localchart.WithSubcharts(loaded)) {
		for _, file := range each.Templates {
			name := path.Join(each.ChartFullPath(), file.Name)
			found.addSource(string(file.Data))
			// The runtime reports a file that does not parse, and the rules of the other files are still of use.
			_ = templates.add(name, string(file.Data))
			file.Data = nil
			if isInstalled(name) && templates.mentions(name, namesRole, map[string]bool{}) {
				file.Data = fmt.Appendf(nil, "{{ expand %q . }}", name)
			}
		}
		turnOnSubcharts(each)
	}
	// Helm's engine gives each file its top scope, with the values of its own subchart.
	expand := func(name string, top common.Values) string {
		for _, text := range templates.expand(name, maps.Clone(top)) {
			found.addOutput(name, text)
		}
		return ""
	}
	install := localchart.Install{Name: anyRelease, Namespace: anyRelease, Functions: template.FuncMap{"expand": expand}}
	if _, err := localchart.Render(context.Background(), loaded, install); err != nil {
		return nil, err
	}
	found.addDefaultRender(defaults)
	return found, nil
}

// addDefaultRender adds the roles that no template spells out, such as those in the chart's other files.
func (g *grants) addDefaultRender(output *manifest.Output) {
	for _, document := range output.Documents {
		if isInstalled(document.Source) && namesRole.MatchString(document.Text) {
			g.addOutput(document.Source, document.Text)
		}
	}
}

// isInstalled leaves out helpers, notes, and test hooks, which never run here.
func isInstalled(name string) bool {
	return !strings.HasPrefix(path.Base(name), "_") && !strings.HasSuffix(name, "NOTES.txt") && !strings.Contains(name, "/tests/")
}

func turnOnSubcharts(parent *helmchart.Chart) {
	for _, dependency := range parent.Metadata.Dependencies {
		dependency.Condition, dependency.Tags = "", nil
	}
}
