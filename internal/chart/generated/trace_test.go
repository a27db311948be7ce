package generated_test

import (
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"
)

func TestTracedTemplatesRenderAsHelmDoes(t *testing.T) {
	const helpers = `{{ define "x" }} <{{ tpl "{{ . }}" . }}> {{ end }}`
	for _, source := range []string{
		"a \n{{- range $i, $x := list 1 2 3 -}} \n {{ if eq $i 1 }}{{ continue }}{{ end }}" +
			" {{- include `x` $x -}} {{ end -}} \n b",
		`{{ range list 1 2 }}{{ template "x" . }}{{ break }}{{ end }}`,
		`{{ range .Values.absent }}{{ else }}{{ include "x" 0 }}{{ end }}`,
		`{{ range 2 }}{{ range $k, $v := dict "b" 1 "a" 2 | }}{{ include "x" $k }}{{ end }}{{ end }}`,
		`{{ range until (len (list 1 2)) }}{{ include "x" . }}{{ end }}{{ range "abc" | len }}{{ include "x" . }}{{ end }}`,
		`{{ if false }}{{ else if include "x" 1 }}yes{{ end }}{{ block "b" 1 -}} {{ include "x" . }} {{- end }}`,
		`{{ tpl "{{ define \"y\" }}{{ include \"x\" . }}{{ end }}{{ range 2 }}{{ include \"y\" . }}{{ end }}" . }}`,
		`{{/* {{ include }} */}}{{ "{{ end }} include" }}{{ include "x" 1 }} {`,
		`{{ range len .Values.absent }}{{ include "x" . }}{{ end }}`, `{{ range "a" }}{{ include "x" . }}{{ end }}`,
		`{{ include "x" . }}{{ end }}`, `{{ range 1 }}{{ include "absent" . }}{{ end }}`, `{{ tpl "{{ include }}" . }}`,
	} {
		plain := &helmchart.Chart{Metadata: &helmchart.Metadata{Name: "c"}, Templates: []*common.File{
			{Name: "templates/NOTES.txt", Data: []byte(source)}, {Name: "templates/_helpers", Data: []byte(helpers)},
		}}
		want, wantErr := engine.Render(plain, common.Values{"Values": values{}})
		r := newRelease(t, files{"templates/NOTES.txt": source, "templates/_helpers": helpers})
		switch err := r.try(nil, nil); {
		case (err == nil) != (wantErr == nil):
			t.Errorf("%s\ngives %v, and under Helm %v", source, err, wantErr)
		case err == nil:
			equal(t, source, r.last.Notes, want["c/templates/NOTES.txt"])
		case strings.Contains(err.Error(), "__"):
			t.Errorf("%s\nshows an added call: %v", source, err)
		}
	}
}
