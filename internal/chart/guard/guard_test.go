package guard

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"
)

const helpers = `{{ define "name" }}web{{ end }}`

func helmRender(ctx context.Context, source string, functions template.FuncMap) (Files, error) {
	chart := &helmchart.Chart{
		Metadata:  &helmchart.Metadata{Name: "c"},
		Templates: []*common.File{{Name: "templates/a", Data: []byte(source)}, {Name: "templates/deep/_helpers", Data: []byte(helpers)}},
	}
	return engine.Engine{CustomTemplateFuncs: functions}.RenderWithContext(ctx, chart, common.Values{
		"Capabilities": common.DefaultCapabilities,
		"Values":       map[string]any{"list": []any{1, "b"}, "null": nil, "self": "{{ tpl .Values.self . }}", "text": `{{- range .Values.list }} {{ . }}{{ end }}`},
	})
}

func guarded(ctx context.Context, source string) (Files, error) {
	functions := template.FuncMap{}
	return Run(ctx, functions, strings.Clone, func() (Files, error) { return helmRender(ctx, Mark("a", source), functions) })
}

func FuzzMarkedTemplatesRenderAsHelmDoes(f *testing.F) {
	for _, seed := range []string{
		"a \n{{- range $i, $x := .Values.list -}} \n {{ $i }}={{$x}} {{ continue }}{{- else -}} no {{- end -}} \n b",
		`{{ .Capabilities.KubeVersion }} {{ .Values.null }} {{ .Values.absent }} {{ .Values.list | }} {{-3}} {{ 3 -}} {{ '"' }}`,
		"{{/* {{ range }} */}} {{- /* tpl */ -}} {{ \"}} {{ tpl\" }} {{ `\n}}` }} {{$a:=1}}{{ $a = 2 }}{{ ($b := 3) }}",
		`{{ tpl .Values.text . }}{{ . | tpl (print "{{ 1 }}" (toJson nil)) | upper }}{{ tpl "" . }}{{ tpl (dict "tpl" "x").tpl $ }}`,
		`{{ toYaml .Values.null }}{{ .Values.list | toYaml | nindent 2 }}{{ (.Values.absent|toJson) }}{{ toJson (toJson .Values.list)|quote }}`,
		`{{ define "name" }} {{/* empty */}} {{ end }}{{ include "name" . }}{{ block "b" 1 -}} {{ . }} {{- end }}{{ template "b" 2 }}`,
		`{{ $_ := set . "root" . }}{{ (merge (dict "a" 1) .).a }}{{ seq 3 }}{{ untilStep 9 0 -3 }}{{ join "," (concat (until 2) (list 1)) }}`,
		`{{ printf "%s %d" "a" 1 }}{{ print }}{{ quote nil }}{{ regexReplaceAll "a(.)" "abac" "$1" }}{{ deepCopy .Values.list }}{{ html "<" }}`,
		`{{ range }}`, `{{ "open }}`, `{{ toYaml }}`, `{{ }}`, `{{/* open`, `{{ fail "no" }}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		got, err := guarded(t.Context(), source)
		// Helm alone would not survive these.
		if err != nil && (strings.Contains(err.Error(), "was stopped") || strings.Contains(err.Error(), "MiB")) {
			return
		}
		want, wantErr := helmRender(t.Context(), source, nil)
		again, _ := helmRender(t.Context(), source, nil)
		if (err == nil) != (wantErr == nil) || got["c/templates/a"] != want["c/templates/a"] && want["c/templates/a"] == again["c/templates/a"] {
			t.Errorf("%s\ngives %q, %v\nHelm: %q, %v", Mark("a", source), got, err, want, wantErr)
		}
	})
}

func TestRunawaysAreStopped(t *testing.T) {
	const (
		cycle = `{{ $d := dict }}{{ $_ := set $d "d" $d }}`
		tree  = `{{ $l := list }}{{ range 60 }}{{ $l = list $l $l }}{{ end }}`
		large = "larger than 16 MiB"
	)
	for _, c := range [][2]string{
		{"\n{{ range 9000000000000 }}{{ end }}", "calls of templates and was stopped near a:2"},
		{`{{ tpl "{{ range 9000000000000 }}{{ end }}" . }}`, "near the text given to tpl:1"},
		{`{{ define "r" }}{{ template "r" }}{{ end }}{{ template "r" }}`, "too deeply"},
		{`{{ include "c/templates/a" . }}`, "too deeply"},
		{`{{ tpl .Values.self . }}`, "too deeply"},
		{`{{ $s := repeat 1000000 "a" }}{{ range 100000 }}{{ $s }}{{ end }}`, "32 MiB of memory"},
		{`{{ range 1000000 }}` + strings.Repeat("a", 10000) + `{{ end }}`, "32 MiB of memory"},
		{`{{ $l := list }}{{ range 100000 }}{{ $l = append $l (repeat 1000000 "a") }}{{ end }}`, "32 MiB of memory"},
		{`{{ range 17 }}{{ repeat 1000000 "a" }}{{ end }}`, "renders more than 16 MiB"},
		{"{{ range 300000 }}- a\n{{ end }}", "250000 lines, most of it in c/templates/a"},
		{`{{ $s := "a" }}` + strings.Repeat(`{{ $s = cat $s $s }}`, 50), large},
		{`{{ $l := list 1 }}{{ range 50 }}{{ $l = concat $l $l }}{{ end }}`, large},
		{`{{ until 9000000000 }}`, large},
		{`{{ untilStep 0 9223372036854775807 4611686018427387905 }}`, large},
		{`{{ seq 1 2 9000000000 }}`, large},
		{`{{ repeat 9000000000 "a" }}`, large},
		{`{{ nindent 9000000000 "a" }}`, large},
		{`{{ $s := repeat 100000 "a" }}{{ replace "a" $s $s }}`, large},
		{`{{ $s := repeat 100000 "a" }}{{ regexReplaceAll "." $s $s }}`, large},
		{cycle + `{{ $d }}`, large},
		{cycle + `{{ toToml $d }}`, large},
		{cycle + `{{ deepCopy $d }}`, large},
		{cycle + `{{ $_ := merge $d $d }}`, large},
		{tree + `{{ $l | toYaml }}`, large},
		{tree + `{{ quote $l }}`, large},
	} {
		if _, err := guarded(t.Context(), c[0]); err == nil || !strings.Contains(Unmark(err.Error()), c[1]) {
			t.Errorf("%.100s: got %.300v, want %q", c[0], err, c[1])
		}
	}
	var memory runtime.MemStats
	if runtime.ReadMemStats(&memory); memory.Sys > 768<<20 {
		t.Errorf("the process took %d MiB", memory.Sys>>20)
	}
}

func TestARunawayDoesNotFailTheRendersBesideIt(t *testing.T) {
	stopped := make(chan error, 1)
	go func() {
		_, err := guarded(t.Context(), `{{ range 1000000 }}{{ repeat 10000 "a" }}{{ end }}`)
		stopped <- err
	}()
	for len(stopped) == 0 {
		if _, err := guarded(t.Context(), `{{ range 300000 }}{{ end }}`); err != nil {
			t.Fatal(err)
		}
	}
	if <-stopped == nil {
		t.Error("the runaway was not stopped")
	}
}

func TestARenderEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := guarded(ctx, `{{ range 9000000000000 }}{{ end }}`); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestErrorsDoNotShowTheAddedCalls(t *testing.T) {
	_, err := guarded(t.Context(), "\n\n"+`{{ tpl "{{ range 1 }}{{ toYaml .a.b }}{{ .c }}{{ end }}{{ end }}" . }}`)
	if message := Unmark(err.Error()); strings.Contains(message, "__") || !strings.Contains(message, "c/templates/a:3:") {
		t.Errorf("got %s", message)
	}
}
