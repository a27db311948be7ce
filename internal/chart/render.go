package chart

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/chart/manifest"
)

// Templates are all that a render needs of a chart, as plain data that can be sent to another process.
type Templates struct {
	Sites *generated.Sites
	Top   Subchart
}

// Subchart is one chart of the tree, or its top.
type Subchart struct {
	Metadata         *helmchart.Metadata
	Templates, Files []*common.File
	Subcharts        []Subchart
}

// Templates returns those of the subcharts that are on.
func (c *Configured) Templates() *Templates {
	return &Templates{Sites: &c.shared.Sites, Top: subchartOf(c.chart)}
}

func subchartOf(chart *helmchart.Chart) Subchart {
	s := Subchart{Metadata: chart.Metadata, Templates: chart.Templates, Files: chart.Files}
	for _, below := range chart.Dependencies() {
		s.Subcharts = append(s.Subcharts, subchartOf(below))
	}
	return s
}

func (s Subchart) chart() *helmchart.Chart {
	chart := &helmchart.Chart{Metadata: s.Metadata, Templates: s.Templates, Files: s.Files}
	for _, below := range s.Subcharts {
		chart.AddDependency(below.chart())
	}
	return chart
}

// Input is what the templates see of one revision.
type Input struct {
	Values  map[string]any
	Release common.ReleaseOptions
	Cluster *common.Capabilities
}

// Renderer returns a function that renders one revision. It has no limits, so only a renderer process runs a resource's values.
func (t *Templates) Renderer(in Input, lookup Lookup) generated.Renderer {
	chart := t.Top.chart()
	return func(functions template.FuncMap) (*manifest.Output, error) {
		wanted := chart.Metadata.KubeVersion
		if wanted != "" && !chartutil.IsCompatibleRange(wanted, in.Cluster.KubeVersion.String()) {
			return nil, fmt.Errorf("the chart requires kubeVersion %s, but the cluster runs %s",
				wanted, in.Cluster.KubeVersion.Version)
		}
		addCalls(functions, lookup)
		functions["keys"], functions["values"] = sortedKeys, sortedValues
		top := common.Values{
			"Capabilities": in.Cluster,
			"Release": map[string]any{
				"Name": in.Release.Name, "Namespace": in.Release.Namespace, "Revision": in.Release.Revision,
				"IsInstall": in.Release.IsInstall, "IsUpgrade": in.Release.IsUpgrade, "Service": "Helm",
			},
			// Templates may change their values, and one revision can take several renders.
			"Values": common.Values(copyValue(in.Values).(map[string]any)),
		}
		files, err := engine.Engine{CustomTemplateFuncs: functions}.RenderWithContext(context.Background(), chart, top)
		if err != nil {
			return nil, errors.New(generated.Unmark(callMarks.ReplaceAllString(err.Error(), "")))
		}
		return manifest.FromFiles(chart.Name(), files)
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
