package generated_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/chart"
	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/chart/manifest"
)

const releaseNamespace = "home"

// files is a chart, by path. It needs no Chart.yaml.
type files = map[string]string

type values = map[string]any

// release stands in for the Helm runtime: it renders with Helm's engine, and stores what Resolve returns as JSON.
type release struct {
	t      testing.TB
	chart  *chart.Chart
	memory generated.Memory
	last   *generated.Result
	redraw []string
	// renders counts those of the last Resolve.
	renders int
}

func newRelease(t testing.TB, source files) *release {
	r := &release{t: t}
	r.load(source)
	return r
}

// load brings a new version of the chart.
func (r *release) load(source files) {
	r.t.Helper()
	dir, err := os.MkdirTemp("", "chart")
	r.must(err)
	defer func() { r.must(os.RemoveAll(dir)) }()
	r.must(os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte("{apiVersion: v2, name: c, version: 1.0.0}"), 0o600))
	for name, text := range source {
		r.must(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		r.must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	r.chart, err = chart.Load(dir)
	r.must(err)
}

func (r *release) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// renderer shows the chart what is deployed when it looks an object up.
func (r *release) renderer(v values) generated.Renderer {
	configured, err := r.chart.Configure(v)
	r.must(err)
	deployed := r.last
	lookup := func(call chart.LookupCall) (map[string]any, error) {
		if deployed != nil {
			for _, o := range objects(deployed.Output) {
				if o.GetKind() == call.Kind && o.GetName() == call.Name {
					return o.DeepCopy().Object, nil
				}
			}
		}
		return map[string]any{}, nil
	}
	options := common.ReleaseOptions{Name: "r", Namespace: releaseNamespace}
	render := configured.Templates().Renderer(chart.Input{Values: configured.Values, Release: options, Cluster: common.DefaultCapabilities}, lookup)
	return func(functions template.FuncMap) (*manifest.Output, error) {
		r.renders++
		return render(functions)
	}
}

// try makes the next revision, and checks that it can be rendered again.
func (r *release) try(v values, prior *generated.Prior) error {
	request := generated.Request{Memory: r.memory, Prior: prior, Redraw: r.redraw, Namespace: releaseNamespace}
	if r.last != nil {
		request.Deployed = r.last.Output
	}
	render := r.renderer(v)
	r.renders = 0
	result, err := r.chart.Sites.Resolve(render, request)
	if err != nil {
		return err
	}
	renders := r.renders
	again, err := r.chart.Sites.Replay(render, throughJSON(r, result.Draws))
	if err != nil {
		return err
	}
	if !slices.EqualFunc(again.Documents, result.Documents, func(a, b *manifest.Document) bool { return a.Text == b.Text }) {
		return errors.New("a replay gives another output")
	}
	r.memory, r.last, r.renders = throughJSON(r, result.Memory), result, renders
	return nil
}

// apply makes the next revision, and returns its fields.
func (r *release) apply(v values) map[string]string {
	r.t.Helper()
	r.must(r.try(v, nil))
	return r.fields()
}

// installWithHelm deploys a revision of which nothing is remembered.
func (r *release) installWithHelm(v values) map[string]string {
	r.t.Helper()
	r.memory, r.last = generated.Memory{}, nil
	r.apply(v)
	r.forget()
	return r.fields()
}

func (r *release) forget() { r.memory = generated.Memory{} }

// adopt makes the next revision with the deployed output as the prior one.
func (r *release) adopt(v values) error { return r.try(v, priorOf(r.last.Output)) }

func priorOf(output *manifest.Output) *generated.Prior {
	load := func([]*unstructured.Unstructured) (*manifest.Output, error) { return output, nil }
	return &generated.Prior{Exact: true, Load: load}
}

func isDoubt(err error) bool {
	_, is := errors.AsType[*generated.DoubtError](err)
	return is
}

func throughJSON[T any](r *release, stored T) (read T) {
	text, err := json.Marshal(stored)
	r.must(err)
	r.must(json.Unmarshal(text, &read))
	return read
}

func objects(output *manifest.Output) (all []*unstructured.Unstructured) {
	for _, document := range output.Documents {
		all = append(all, document.Objects()...)
	}
	return all
}

func (r *release) fields() map[string]string { return fieldsOf(r.last.Output) }

// fieldsOf returns data as "name/key" or "namespace/name/key", pod annotations as "name@key", and names by their kind.
func fieldsOf(output *manifest.Output) map[string]string {
	fields := map[string]string{}
	for _, o := range objects(output) {
		name := strings.TrimPrefix(o.GetNamespace()+"/"+o.GetName(), "/")
		fields[o.GetKind()] = o.GetName()
		for _, section := range []string{"data", "stringData"} {
			data, _ := o.Object[section].(map[string]any)
			for key, value := range data {
				fields[name+"/"+key] = fmt.Sprint(value)
				if section == "data" && o.GetKind() == "Secret" {
					fields[name+"/"+key] = decode(fmt.Sprint(value))
				}
			}
		}
		annotations, _, _ := unstructured.NestedStringMap(o.Object, "spec", "template", "metadata", "annotations")
		for key, value := range annotations {
			fields[name+"@"+key] = value
		}
	}
	return fields
}

func decode(text string) string {
	decoded, _ := base64.StdEncoding.DecodeString(text)
	return string(decoded)
}
