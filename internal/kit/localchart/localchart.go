// Package localchart renders a project's chart on its author's machine, with Helm's own engine and no cluster.
// It sets no limits, so it is only for values that the kit itself supplies.
package localchart

import (
	"context"
	"maps"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	valuesutil "helm.sh/helm/v4/pkg/chart/common/util"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/opwright/opwright/internal/chart/manifest"
)

// Install is what a first revision is rendered from.
type Install struct {
	Name, Namespace string
	Values          map[string]any
	// Capabilities are Helm's defaults where this is nil.
	Capabilities *common.Capabilities
	// Functions add to Helm's, or replace them.
	Functions template.FuncMap
}

// Render does not check the values against the chart's schema.
// Helm takes the subcharts that are turned off out of the chart, so a loaded chart serves for one render only.
func Render(ctx context.Context, chart *helmchart.Chart, install Install) (*manifest.Output, error) {
	if err := chartutil.ProcessDependencies(chart, install.Values); err != nil {
		return nil, err
	}
	release := common.ReleaseOptions{Name: install.Name, Namespace: install.Namespace, Revision: 1, IsInstall: true}
	top, err := valuesutil.ToRenderValuesWithSchemaValidation(chart, install.Values, release, install.Capabilities, true)
	if err != nil {
		return nil, err
	}
	functions := maps.Clone(slowFunctions())
	maps.Copy(functions, install.Functions)
	files, err := engine.Engine{CustomTemplateFuncs: functions}.RenderWithContext(ctx, chart, top)
	if err != nil {
		return nil, err
	}
	return manifest.FromFiles(chart.Name(), files)
}

// WithSubcharts lists a chart, and then its subcharts at every depth.
func WithSubcharts(chart *helmchart.Chart) []*helmchart.Chart {
	all := []*helmchart.Chart{chart}
	for _, subchart := range chart.Dependencies() {
		all = append(all, WithSubcharts(subchart)...)
	}
	return all
}
