package chart

import (
	"fmt"
	"strings"

	valuesutil "helm.sh/helm/v4/pkg/chart/common/util"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
)

// Configured is a chart with one resource's values, and only the subcharts that those turn on.
type Configured struct {
	shared *Chart
	chart  *helmchart.Chart
	// Values are merged with the defaults.
	Values map[string]any
}

// Configure merges values with the chart's defaults, and checks them against its schemas.
func (c *Chart) Configure(values map[string]any) (*Configured, error) {
	configured, err := c.Merge(values)
	if err != nil {
		return nil, err
	}
	if err := c.schemas.validate(configured.chart, configured.Values); err != nil {
		return nil, fmt.Errorf("the values do not fit the chart's values.schema.json: %w", err)
	}
	return configured, nil
}

// Merge is Configure without the schemas, for a render that is never released.
func (c *Chart) Merge(values map[string]any) (*Configured, error) {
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
	return &Configured{c, chart, merged}, nil
}

// Defaults are the chart's own values, with those of the subcharts that are on.
func (c *Configured) Defaults() map[string]any { return c.chart.Values }

// Variant is the same for all configurations that have the same templates.
func (c *Configured) Variant() string { return c.shared.Digest + enabledSubcharts(c.chart) }
