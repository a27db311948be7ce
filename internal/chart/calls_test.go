package chart

import (
	"context"
	"strings"
	"testing"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"
)

func FuzzMarkedCallsRenderAsHelmDoes(f *testing.F) {
	for _, seed := range []string{
		"{{/* {{ tpl }} */}} {{- /* lookup */ -}} {{ \"}} {{ tpl\" }} {{ `\n}}` }} {{$a:=1}}{{ ($b := 3) }}",
		`{{ tpl "a" . }}{{ . | tpl (print "b" (toJson nil)) | upper }}{{ tpl "" . }}{{ tpl (dict "tpl" "x").tpl $ }}{{ tpl (tpl "c" .) . }}`,
		"{{ lookup `v1` `Pod` `a` `b` }}{{ (lookup (print `v1`) (print `Pod`) `` ``).items }}{{ `b` | lookup `v1` `Pod` (tpl `a` .)}}",
		`{{ tpl }}`, `{{ "open }}`, `{{ lookup }}`, `{{ lookup "v1" "Pod" }}`, `{{ }}`, `{{/* open`, `{{ tpl 1 . }}`,
	} {
		f.Add(seed)
	}
	render := func(source string, functions template.FuncMap) (string, error) {
		chart := &helmchart.Chart{Metadata: &helmchart.Metadata{Name: "c"}, Templates: []*common.File{{Name: "templates/a", Data: []byte(source)}}}
		files, err := engine.Engine{CustomTemplateFuncs: functions}.RenderWithContext(context.Background(), chart, common.Values{"Values": map[string]any{}})
		return files["c/templates/a"], err
	}
	f.Fuzz(func(t *testing.T, source string) {
		// Helm alone does not survive a loop without end, and the marks' own names are meant to mean something.
		if strings.Contains(source, "range") || strings.Contains(source, "__") {
			return
		}
		functions := template.FuncMap{}
		addCalls(functions, func(LookupCall) (map[string]any, error) { return nil, nil })
		// Tracing is tested where it is written.
		functions[textCall] = func(text any) any { return text }
		got, err := render(markCalls(source), functions)
		want, wantErr := render(source, nil)
		again, _ := render(source, nil)
		if (err == nil) != (wantErr == nil) || got != want && want == again {
			t.Errorf("%s\ngives %q, %v\nHelm: %q, %v", markCalls(source), got, err, want, wantErr)
		}
	})
}
