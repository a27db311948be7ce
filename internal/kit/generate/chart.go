package generate

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"cmp"
	"errors"

	"github.com/opwright/opwright/internal/chart"
	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/chart/renderer"
)

var lookupCall = regexp.MustCompile(`lookup\s+"(?:([a-z0-9.-]+)/)?v\w+"\s+"(\w+)"`)

func implyFromChart(path string) (implied, error) {
	loaded, err := chart.Read(path)
	if err != nil {
		return implied{}, fmt.Errorf("loading the chart %s: %w", path, err)
	}
	found, plurals := implied{needs: needs{}}, pluralsIn(loaded)
	if found.spec, err = fromJSONSchema(loaded.Schema, loaded.Values); err != nil {
		return found, fmt.Errorf("%s: values.schema.json: %w", path, err)
	}
	// This render has limits and those for the roles have none, so it comes first.
	defaults, err := renderDefaults(path)
	if err != nil {
		return found, fmt.Errorf("rendering the chart %s with its defaults: %w", path, err)
	}
	if found.grants, err = grantsOfChart(path, defaults); err != nil {
		return found, fmt.Errorf("reading the roles of the chart %s: %w", path, err)
	}
	if len(loaded.CRDObjects()) > 0 {
		found.needs.add("apiextensions.k8s.io", "customresourcedefinitions", "get", "create")
	}
	scanTemplates(loaded, found.needs, plurals)
	for _, kind := range renderedKinds(defaults) {
		found.needs.addKind(kind, plurals, managing)
	}
	return found, nil
}

func scanTemplates(chart *helmchart.Chart, into needs, plurals map[schema.GroupKind]string) {
	for _, template := range chart.Templates {
		text := string(template.Data)
		for _, call := range lookupCall.FindAllStringSubmatch(text, -1) {
			into.addKind(schema.GroupKind{Group: call[1], Kind: call[2]}, plurals, reading)
		}
		// Test hooks never run here, and notes only quote.
		if strings.HasSuffix(template.Name, "NOTES.txt") || strings.Contains(template.Name, "/tests/") {
			continue
		}
		for _, kind := range kindsIn(text) {
			into.addKind(kind, plurals, managing)
		}
	}
	for _, subchart := range chart.Dependencies() {
		scanTemplates(subchart, into, plurals)
	}
}

// renderDefaults fails only for a chart that passes a limit. One that needs values to render gives no documents.
func renderDefaults(path string) (*manifest.Output, error) {
	loaded, err := chart.Load(path)
	if err != nil {
		return &manifest.Output{}, nil
	}
	configured, err := loaded.Merge(nil)
	if err != nil {
		return &manifest.Output{}, nil
	}
	renderers := renderer.NewPool(0)
	defer renderers.Close()
	output, err := renderers.Replay(context.Background(), renderer.Render{
		Caller: renderer.Caller{Yield: func() {}}, Chart: configured, Cluster: common.DefaultCapabilities,
		Release: common.ReleaseOptions{Name: anyRelease, Namespace: anyRelease, Revision: 1, IsInstall: true},
		Lookup:  func(chart.LookupCall) (map[string]any, error) { return nil, nil },
	}, generated.Draws{})
	if _, exceeded := errors.AsType[*renderer.LimitError](err); exceeded {
		return nil, err
	}
	return cmp.Or(output, &manifest.Output{}), nil
}

// renderedKinds finds those that only a helper names.
func renderedKinds(output *manifest.Output) (kinds []schema.GroupKind) {
	for _, document := range output.Documents {
		for _, object := range document.Objects() {
			if !strings.Contains(document.Source, "/tests/") && object.GetKind() != "" {
				kinds = append(kinds, object.GroupVersionKind().GroupKind())
			}
		}
	}
	return kinds
}

func pluralsIn(chart *helmchart.Chart) map[schema.GroupKind]string {
	plurals := map[schema.GroupKind]string{}
	for _, file := range chart.CRDObjects() {
		for _, text := range manifest.Split(string(file.File.Data)) {
			document := &manifest.Document{Text: text}
			_ = document.Parse()
			for _, crd := range document.Objects() {
				spec := func(path ...string) string {
					value, _, _ := unstructured.NestedString(crd.Object, append([]string{"spec"}, path...)...)
					return value
				}
				plurals[schema.GroupKind{Group: spec("group"), Kind: spec("names", "kind")}] = spec("names", "plural")
			}
		}
	}
	return plurals
}
