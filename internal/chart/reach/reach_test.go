package reach_test

import (
	"cmp"
	"errors"
	"maps"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/common"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/chart"
	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/chart/reach"
	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kube"
)

const (
	home = "home"

	rbac        = "apiVersion: rbac.authorization.k8s.io/v1\n"
	clusterRole = rbac + "kind: ClusterRole\nmetadata:\n  name: {{ .Release.Name }}\n"
	binding     = rbac + "kind: RoleBinding\nmetadata:\n  name: {{ .Values.name }}\nroleRef:\n  kind: ClusterRole\n  name: view\n"
	configMap   = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: x\n"
	extras      = `{{ range .Values.extra }}
---
{{ if typeIs "string" . }}{{ tpl . $ }}{{ else }}{{ toYaml . }}{{ end }}
{{ end }}`
	text = configMap + "data: {text: {{ tpl .Values.text . | quote }}}"

	aRole     = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: mine}}"
	elsewhere = "{apiVersion: v1, kind: ConfigMap, metadata: {name: mine, namespace: other}}"
)

type files = map[string]string

type example struct {
	why string
	// files are templates, unless the name has a dot.
	files          files
	name           string
	spec, override string
	policy         reach.Policy
	draws          generated.Draws
	// inHome is the data of the ConfigMap that any lookup in the tenant's namespace finds.
	inHome string
	// refusal is a part of the message, or empty if all is allowed.
	refusal string
}

func TestObjects(t *testing.T) {
	for _, e := range []example{
		{why: "the author's own objects", files: files{"a": clusterRole, "b": configMap + "  namespace: other"}},
		{why: "those, beside a template and a file of the tenant's", files: files{"a": clusterRole, "b": text},
			spec: `{text: "{{ 1 }}\nmore"}`},
		{why: "a kind that a helper names", files: files{"a": `{{ include "r" . }}`, "_h": `{{ define "r" }}` + clusterRole + `{{ end }}`},
			spec: `{note: "two words"}`},
		{why: "a kind in a plain file", files: files{"a": `{{ if .Values.crds }}{{ .Files.Get "r.yml" }}{{ end }}`, "r.yml": aRole},
			spec: `{crds: true, note: "two words"}`},
		{why: "a choice among the kinds of a file", spec: "{scope: Role}",
			files: files{"a": rbac + `kind: {{ eq .Values.scope "Role" | ternary "Role" "ClusterRole" }}` + "\nmetadata: {name: x}"}},
		{why: "a kind in pieces", spec: `{note: "two words"}`,
			files: files{"a": rbac + "kind: {{ if true }}Cluster{{ end }}Role\nmetadata: {name: x}"}},
		{why: "a namespace in the defaults, which a sample repeats", spec: "{ns: other}",
			files: files{"a": configMap + "  namespace: {{ .Values.ns }}", "values.yaml": "ns: other"}},
		{why: "a namespace in a subchart's defaults", spec: `{note: "two words"}`, files: files{
			"charts/db/Chart.yaml": "{apiVersion: v2, name: db, version: 1.0.0}", "charts/db/values.yaml": "ns: other",
			"charts/db/templates/a.yaml": configMap + "  namespace: {{ .Values.ns }}"}},
		{why: "a namespace in the overrides", files: files{"a": configMap + "  namespace: {{ .Values.ns }}"}, override: "{ns: other}"},
		{why: "an extra object in the defaults", files: files{"a": extras, "values.yaml": "extra: [" + aRole + "]"},
			spec: `{note: "two words", extra: [` + aRole + "]}"},
		{why: "a required text that is not plain", files: files{"a": clusterRole + `  labels: {a: {{ required "no" .Values.a | sha1sum }}}`},
			spec: `{a: "p&ss word"}`},
		{why: "rules and names that the chart offers", spec: `{name: "{{ .Release.Name }}-x", rules: [{verbs: [get], resources: ["*"]}]}`,
			files: files{"a": rbac + "kind: Role\nmetadata: {name: {{ tpl .Values.name . }}}\nrules: {{ toJson .Values.rules }}",
				"values.yaml": "name: x"}},
		{why: "an extra object at home", files: files{"a": extras}, spec: "{extra: [{apiVersion: v1, kind: Pod, metadata: {name: x}}]}"},
		{why: "the owner's keys", files: files{"a": extras}, spec: "{extra: [" + aRole + ", " + elsewhere + "]}",
			policy: reach.Policy{Namespaces: []string{"other"}, Kinds: []string{"clusterrole"}}},
		{why: "the author's kind in a namespace that the owner allows", spec: "{name: x, ns: other}",
			files:  files{"a": strings.Replace(binding, "metadata:", "metadata:\n  namespace: {{ .Values.ns }}", 1)},
			policy: reach.Policy{Namespaces: []string{"*"}}},

		{why: "an extra role, though the chart has one", files: files{"a": clusterRole, "b": extras}, spec: "{extra: [" + aRole + "]}",
			refusal: `ClusterRole mine, from c/templates/b, is asked for by the resource`},
		{why: "an extra role in the very file of the chart's", files: files{"a": extras + "\n---\n" + clusterRole},
			spec: "{extra: [" + aRole + "]}", refusal: "ClusterRole mine"},
		{why: "an extra object in a namespace that the chart names", files: files{"a": configMap + "  namespace: other", "b": extras},
			spec: "{extra: [" + elsewhere + "]}", refusal: `add "other" to reach.namespaces`},
		{why: "a list", files: files{"a": extras}, spec: "{extra: [{apiVersion: v1, kind: List, items: [" + aRole + "]}]}", refusal: "reach.kinds"},
		{why: "OpenShift's spelling of a role", files: files{"a": extras}, refusal: "reach.kinds",
			spec: "{extra: [{apiVersion: authorization.openshift.io/v1, kind: Role, metadata: {name: x}}]}"},
		{why: "a typed list", files: files{"a": extras}, refusal: "reach.kinds",
			spec: "{extra: [{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleList, items: [{metadata: {name: x}}]}]}"},
		{why: "a role in a namespace that the owner allows", files: files{"a": extras}, policy: reach.Policy{Namespaces: []string{"*"}},
			spec:    "{extra: [{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: x, namespace: other}}]}",
			refusal: `add "Role" to reach.kinds`},
		{why: "a helper that tpl calls", spec: `{extra: ['{{ include "r" . }}']}`, refusal: "reach.kinds",
			files: files{"a": extras, "_h": `{{ define "r" }}` + clusterRole + `{{ end }}`}},
		{why: "a namespace in place of the author's", spec: "{ns: third}", refusal: "does not name",
			files: files{"a": configMap + "  namespace: {{ .Values.ns }}", "values.yaml": "ns: other"}},
		{why: "a namespace that the chart names for something else", spec: "{ns: other}", refusal: "is in another namespace",
			files: files{"a": configMap + "  namespace: {{ .Values.ns | default .Release.Namespace }}", "values.yaml": "election: other"}},
		{why: "a namespace in pieces", spec: "{a: ot, b: her}", refusal: "reach.namespaces",
			files: files{"a": configMap + "  namespace: {{ .Values.a }}{{ .Values.b }}", "values.yaml": "election: other"}},
		{why: "a namespace that is a function's name or a comment", name: "default", refusal: "does not name",
			files: files{"a": "# default\n{{/* default */}}" + configMap + `  namespace: {{ .Release.Name | default "" }}`}},
		{why: "the resource's name as a namespace", name: "other", refusal: "reach.namespaces",
			files: files{"a": configMap + "  namespace: {{ .Release.Name }}", "values.yaml": "election: other"}},
		{why: "a template that edits the values of another file", refusal: "reach.namespaces",
			spec:  `{text: '{{ $_ := set .Values "ns" .Values.election }}'}`,
			files: files{"z": text, "a": configMap + "  namespace: {{ .Values.ns }}", "values.yaml": "{ns: home, election: other}"}},
		{why: "a kind that is a value", spec: "{kind: ClusterRole}", refusal: "reach.kinds",
			files: files{"a": rbac + "kind: {{ .Values.kind }}\nmetadata: {name: x}", "b": clusterRole, "values.yaml": "kind: Pod"}},
		{why: "a document smuggled into a file that names its kind", files: files{"a": binding, "values.yaml": "name: x"},
			spec: `{name: "x\n---\n` + aRole + `\n---\napiVersion: v1\nkind: Pod\nmetadata:\n  name: x"}`, refusal: "ClusterRole mine"},
		{why: "a subject smuggled into the author's binding", files: files{"a": binding, "values.yaml": "name: x"},
			spec: `{name: "x\rsubjects: [{kind: User, name: mallory}]"}`, refusal: "gives rights that a template or a piece of YAML"},
		{why: "a namespace smuggled into a flow map", spec: `{name: "x, namespace: other"}`, refusal: "reach.namespaces",
			files: files{"a": "{apiVersion: v1, kind: Pod, metadata: {name: {{ .Values.name }}}}", "values.yaml": "{name: x, election: other}"}},
		{why: "a key that smuggles", spec: `{labels: {"a: b\n  namespace": other}}`, refusal: "reach.namespaces",
			files: files{"a": configMap + "  labels:{{ range $k, $v := .Values.labels }}\n    {{ $k }}: {{ $v }}{{ end }}"}},
		{why: "an object in base64", files: files{"a": `{{ .Values.raw | default "" | b64dec }}`}, refusal: "reach.kinds",
			spec: "{raw: e2FwaVZlcnNpb246IHYxLCBraW5kOiBOb2RlLCBtZXRhZGF0YToge25hbWU6IHh9fQ==}"},
		{why: "an object from her own ConfigMap", inHome: aRole, refusal: "reach.kinds",
			files: files{"a": `{{ (lookup "v1" "ConfigMap" .Release.Namespace "x").data.k }}`}},
		{why: "a pin in her record", files: files{"a": configMap + "  namespace: other\ndata: {url: the-authors-own}"},
			draws: generated.Draws{Pins: []generated.Pin{{From: []byte("the-authors-own"), To: []byte("hers")}}}, refusal: "record"},
	} {
		t.Run(e.why, e.run)
	}
}

func TestLookups(t *testing.T) {
	const (
		crown   = `{{ lookup "v1" "Secret" "other" "crown" }}`
		helpers = `{{ define "fixed" }}` + crown + `{{ end }}{{ define "any" }}{{ lookup "v1" "Secret" . "crown" }}{{ end }}`
	)
	inNotes := func(source string) files { return files{"NOTES.txt": source, "_h": helpers} }
	viaTpl := inNotes("{{ tpl .Values.text . }}")
	for _, e := range []example{
		{why: "a literal namespace", files: inNotes(crown)},
		{why: "all namespaces", files: inNotes("{{ (lookup (print `v1`) `Secret` `` ``).items }}")},
		{why: "a literal in a helper, beside a template of the tenant's", files: inNotes(`{{ include "fixed" . }}{{ tpl .Values.text . }}`),
			spec: `{text: "{{ 1 }}"}`},
		{why: "a kind with no namespace", files: inNotes(`{{ lookup "v1" "Node" .Release.Namespace "" }}`)},
		{why: "a template in the defaults", spec: `{text: '{{ include "fixed" . }}'}`,
			files: files{"NOTES.txt": "{{ tpl .Values.text . }}", "_h": helpers, "values.yaml": `text: '{{ include "fixed" . }}'`}},
		{why: "her own namespace", files: viaTpl, spec: `{text: '{{ lookup "v1" "Secret" .Release.Namespace "" }}'}`},
		{why: "the owner's key", files: viaTpl, spec: "{text: '" + crown + "'}", policy: reach.Policy{Namespaces: []string{"other"}}},

		{why: "a namespace from a value", files: inNotes(`{{ include "any" .Values.ns }}`), spec: "{ns: other}", refusal: `"other" to reach.namespaces`},
		{why: "an empty one", files: inNotes(`{{ include "any" .Values.ns }}`), spec: `{ns: ""}`, refusal: `"*" to reach.namespaces`},
		{why: "a piped one", files: inNotes(`{{ "x" | lookup "v1" "Secret" .Values.ns }}`), spec: "{ns: other}", refusal: "reach.namespaces"},
		{why: "her template", files: viaTpl, spec: "{text: '" + crown + "'}", refusal: "reach.namespaces"},
		{why: "the author's helper, from her template", files: viaTpl, spec: `{text: '{{ include "fixed" . }}'}`, refusal: "reach.namespaces"},
		{why: "the marked name", files: viaTpl, spec: `{text: '{{ lookup__kind__namespace "v1" "Secret" "other" "x" }}'}`, refusal: "reach"},
		{why: "deep within her template", files: viaTpl, refusal: "reach.namespaces",
			spec: `{text: '{{ define "r" }}{{ if . }}{{ include "r" (sub . 1) }}{{ else }}` + crown + `{{ end }}{{ end }}{{ include "r" 200 }}'}`},
		{why: "a kind with no namespace, from her template", files: viaTpl, spec: `{text: '{{ lookup "v1" "Node" "" "" }}'}`,
			refusal: `"Node" to reach.kinds`},
		{why: "a template in two halves", files: inNotes("{{ tpl (print .Values.a .Values.b) . }}"),
			spec: "{a: '{', b: '" + crown[1:] + "'}", refusal: "reach.namespaces"},
	} {
		t.Run(e.why, e.run)
	}
}

func (e example) run(t *testing.T) {
	switch err := e.check(t); {
	case e.refusal == "" && err != nil:
		t.Errorf("refused: %v", err)
	case e.refusal != "" && (err == nil || !strings.Contains(err.Error(), e.refusal)):
		t.Errorf("got %v, want a refusal with %q", err, e.refusal)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func values(texts ...string) (merged map[string]any) {
	for _, text := range texts {
		if text != "" {
			must(0, yaml.Unmarshal([]byte(text), &merged))
		}
	}
	return merged
}

// place stands for the API server's knowledge of which kinds have a namespace.
func place(ref kube.Ref) (kube.Ref, bool) {
	if ref.Kind == "ClusterRole" || ref.Kind == "Node" {
		ref.Namespace = ""
		return ref, false
	}
	return ref, true
}

func (e example) check(t *testing.T) error {
	tree := fsutil.Tree{"Chart.yaml": []byte("{apiVersion: v2, name: c, version: 1.0.0}")}
	for name, source := range e.files {
		if !strings.Contains(name, ".") || name == "NOTES.txt" {
			name = "templates/" + name
		}
		tree[name] = []byte(source)
	}
	folder := t.TempDir()
	must(0, fsutil.Write(folder, tree))
	loaded := must(chart.Load(folder))
	r := reach.Release{Name: cmp.Or(e.name, "r"), Home: home, Spec: values(e.spec), Overrides: values(e.override), Draws: e.draws}
	r.Chart = must(loaded.Configure(values(e.spec, e.override)))
	found := map[string]any{"data": map[string]any{"k": e.inHome}}
	if e.inHome != "" {
		r.Found = append(r.Found, &unstructured.Unstructured{Object: found})
	}
	var refusal error
	render := func(c *chart.Configured, name string, found map[string]any, draws generated.Draws) (*manifest.Output, error) {
		in := chart.Input{Values: c.Values, Release: common.ReleaseOptions{Name: name, Namespace: home}, Cluster: common.DefaultCapabilities}
		return loaded.Sites.Replay(c.Templates().Renderer(in, func(call chart.LookupCall) (map[string]any, error) {
			ref, isNamespaced := place(kube.Ref{APIVersion: call.APIVersion, Kind: call.Kind, Namespace: call.Namespace, Name: call.Name})
			refusal = e.policy.CheckLookup(call, ref, isNamespaced, home, reach.HasTemplate(r.Spec, c.Defaults()))
			return found, refusal
		}), draws)
	}
	var err error
	r.Output, err = render(r.Chart, r.Name, found, e.draws)
	if refusal != nil {
		return refusal
	}
	must(0, err)
	var objects []reach.Object
	for _, document := range r.Output.Documents {
		for _, object := range document.Objects() {
			ref := kube.RefTo(object)
			ref.Namespace = cmp.Or(ref.Namespace, home)
			if ref, _ := place(ref); reach.IsGuarded(ref, home) {
				objects = append(objects, reach.Object{Ref: ref, Source: document.Source, Rendered: object})
			}
		}
	}
	var all []error
	for _, refusal := range must(e.policy.Check(r, objects, func(q reach.Question) (*manifest.Output, error) {
		maps.Copy(q.Spec, r.Overrides)
		output, err := render(must(loaded.Merge(q.Spec)), q.Name, q.Clean(found), generated.Draws{})
		if err != nil {
			return nil, nil
		}
		return output, nil
	})) {
		if refusal != nil {
			all = append(all, refusal)
		}
	}
	return errors.Join(all...)
}
