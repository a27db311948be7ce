package chart

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	valuesutil "helm.sh/helm/v4/pkg/chart/common/util"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/chart/guard"
	"github.com/opwright/opwright/internal/chart/manifest"
)

// Configured is a chart with one resource's values, and only the subcharts that those turn on.
type Configured struct {
	shared *Chart
	chart  *helmchart.Chart
	values map[string]any
}

// Configure merges values with the chart's defaults, and checks them against its schemas.
func (c *Chart) Configure(values map[string]any) (*Configured, error) {
	// Rendering without a subchart would succeed, and the upgrade would then delete that subchart's objects.
	if missing := MissingDependencies(c.marked); len(missing) > 0 {
		return nil, fmt.Errorf("the chart depends on %s, which its charts/ folder lacks: run `helm dependency build` on it",
			strings.Join(missing, ", "))
	}
	chart := clone(c.marked)
	if err := chartutil.ProcessDependencies(chart, values); err != nil {
		return nil, err
	}
	merged, err := valuesutil.CoalesceValues(chart, values)
	if err != nil {
		return nil, err
	}
	if err := c.schemas.validate(chart, merged); err != nil {
		return nil, fmt.Errorf("the values do not fit the chart's values.schema.json: %w", err)
	}
	return &Configured{c, chart, merged}, nil
}

// Lookup is the template function of that name.
type Lookup func(apiVersion, kind, namespace, name string) (map[string]any, error)

// Renderer returns a function that renders the chart for one revision.
func (c *Configured) Renderer(
	ctx context.Context, release common.ReleaseOptions, cluster *common.Capabilities, lookup Lookup,
) generated.Renderer {
	return func(functions template.FuncMap) (*manifest.Output, error) {
		wanted := c.chart.Metadata.KubeVersion
		if wanted != "" && !chartutil.IsCompatibleRange(wanted, cluster.KubeVersion.String()) {
			return nil, fmt.Errorf("the chart requires kubeVersion %s, but the cluster runs %s",
				wanted, cluster.KubeVersion.Version)
		}
		functions["lookup"], functions["keys"], functions["values"] = lookup, sortedKeys, sortedValues
		top := common.Values{
			"Capabilities": cluster,
			"Release": map[string]any{
				"Name": release.Name, "Namespace": release.Namespace, "Revision": release.Revision,
				"IsInstall": release.IsInstall, "IsUpgrade": release.IsUpgrade, "Service": "Helm",
			},
			// Templates may change their values, and one revision can take several renders.
			"Values": common.Values(copyValue(c.values).(map[string]any)),
		}
		files, err := guard.Run(ctx, functions, generated.TraceText, func() (guard.Files, error) {
			return engine.Engine{CustomTemplateFuncs: functions}.RenderWithContext(ctx, c.chart, top)
		})
		if err != nil {
			return nil, errors.New(generated.Unmark(guard.Unmark(err.Error())))
		}
		return manifest.FromFiles(c.chart.Name(), files)
	}
}

func copyValue(value any) any {
	switch value := value.(type) {
	case common.Values:
		return copyValue(map[string]any(value))
	case map[string]any:
		copied := make(map[string]any, len(value))
		for key := range value {
			copied[key] = copyValue(value[key])
		}
		return copied
	case []any:
		copied := slices.Clone(value)
		for i := range copied {
			copied[i] = copyValue(copied[i])
		}
		return copied
	}
	return value
}

// Helm's keys and values come in random order, which would make equal inputs render differently.
func sortedKeys(dicts ...map[string]any) []string {
	keys := []string{}
	for _, dict := range dicts {
		keys = append(keys, slices.Sorted(maps.Keys(dict))...)
	}
	return keys
}

func sortedValues(dict map[string]any) []any {
	values := []any{}
	for _, key := range sortedKeys(dict) {
		values = append(values, dict[key])
	}
	return values
}
