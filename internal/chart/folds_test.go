package chart

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/common"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/fsutil"
)

func chartOf(t *testing.T, tree fsutil.Tree) func() *Chart {
	folder := t.TempDir()
	if tree["Chart.yaml"] == nil {
		tree["Chart.yaml"] = metadata
	}
	if err := fsutil.Write(folder, tree); err != nil {
		t.Fatal(err)
	}
	return func() *Chart {
		chart, err := Load(folder)
		if err != nil {
			t.Fatal(err)
		}
		return chart
	}
}

// rendered gives the manifest or the error.
func rendered(t *testing.T, chart *Chart, on any) string {
	configured, err := chart.Configure(map[string]any{"on": on, "global": map[string]any{"on": on}})
	if err != nil {
		t.Fatal(err)
	}
	result, err := chart.Sites.Resolve(configured.Renderer(t.Context(), common.ReleaseOptions{}, common.DefaultCapabilities, nil), generated.Memory{}, nil)
	if err != nil {
		return err.Error()
	}
	stored := &release.Release{Info: &release.Info{}}
	result.Store(stored)
	return stored.Manifest
}

func TestFoldingNeverChangesARender(t *testing.T) {
	const user = `{kind: User, text: {{ include "c/templates/z.yaml" . | quote }}, seen: {{ .Values.seen | quote }}}`
	for _, c := range []struct {
		source string
		folds  bool
	}{
		{"{{ if .Values.on }}\nkind: A\n{{ end }}\n\n", true},
		{"{{/* }} */}}\n{{- $on := .Values.on }}\n{{- if $on -}}\n {{/* }} */}}\nkind: A\n{{- end -}}\n", true},
		{`{{ if eq (print .Values.on) "}}" "true" }}kind: A{{ end }} `, true},
		{`{{ if .Values.on }}{{ $_ := set .Values "seen" 1 }}{{ end }}`, true},
		{"{{ if .Values.on }}\n\n{{ fail `no` }}{{ end }}", true},
		{"\n\n{{ if and .Values.on .Values.on.deeper }}kind: A{{ end }}", true},
		{`{{ if .Values.on }}kind: A{{ else }}{{ $_ := set .Values "seen" 1 }}{{ end }}`, false},
		{`{{ if .Values.on }}{{ block "b" . }}kind: A{{ end }}{{ end }}`, false},
		{`{{ if .Values.on }}kind: A{{ end }}{{ define "b" }}b{{ end }}`, false},
		{"{{ if .Values.on }}kind: A\n---{{ end }}\nkind: B", false},
		{`{{ if .Values.on }}{{ noSuchFunction }}{{ end }}`, false},
	} {
		load := chartOf(t, fsutil.Tree{"templates/z.yaml": []byte(c.source), "templates/user.yaml": []byte(user)})
		used := load()
		for i, on := range []any{false, false, true, false, true} {
			if got, want := rendered(t, used, on), rendered(t, load(), on); got != want {
				t.Errorf("%q, render %d: got\n%s\nwant\n%s", c.source, i, got, want)
			}
			if folded := slices.ContainsFunc(slices.Collect(maps.Values(used.folds)), func(f *fold) bool { return f.folded.Load() != nil }); i == 0 && folded != c.folds {
				t.Errorf("%q: folded is %t", c.source, folded)
			}
		}
	}
}

func TestASubchartUnfolds(t *testing.T) {
	chart := chartOf(t, fsutil.Tree{
		"Chart.yaml":                []byte("{apiVersion: v2, name: c, version: 1.0.0, dependencies: [{name: s, version: 1.0.0, alias: a}, {name: s, version: 1.0.0, alias: b}]}"),
		"charts/s/Chart.yaml":       []byte("{apiVersion: v2, name: s, version: 1.0.0}"),
		"charts/s/templates/a.yaml": []byte("{{ if .Values.global.on }}kind: A{{ end }}"),
	})()
	if off, on := rendered(t, chart, false), rendered(t, chart, true); off != "" || strings.Count(on, "/templates/a.yaml\nkind: A") != 2 {
		t.Errorf("got %q and then %q", off, on)
	}
}

func TestAResourceCannotRepeatItsRenderForEver(t *testing.T) {
	chart := chartOf(t, fsutil.Tree{"templates/a.yaml": []byte("{{ if .Values.on }}kind: A{{ tpl .Values.on . }}{{ end }}")})()
	rendered(t, chart, false)
	if got := rendered(t, chart, "{{ "+unfoldCall+" 0 }}{{ "+unfoldCall+" 7 }}"); !strings.HasSuffix(got, "kind: A\n") {
		t.Errorf("got %q", got)
	}
}

func TestARecordHasTheFilesThatTemplatesOrDashboardsRead(t *testing.T) {
	for template, want := range map[string]string{
		"kind: A":                       "[{README.md}]",
		`{{ .Files.Get "crds/a.yml" }}`: "[{CHANGELOG.md} {README.md} {crds/a.yml}]",
	} {
		chart := chartOf(t, fsutil.Tree{"templates/a.yaml": []byte(template), "README.md": {1}, "CHANGELOG.md": {2}, "crds/a.yml": {3}})()
		var record struct{ Files []struct{ Name string } }
		if err := json.Unmarshal(chart.Stored, &record); err != nil || fmt.Sprint(record.Files) != want {
			t.Errorf("%s: got %v, %v; want %s", template, record.Files, err, want)
		}
	}
}
