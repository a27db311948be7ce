package renderer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/cobra"
	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/opwright/opwright/internal/chart"
	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/fsutil"
)

// A pool starts the running program, which here is the test.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == commandName {
		program := &cobra.Command{}
		program.AddCommand(Command())
		_ = program.Execute()
		os.Exit(1)
	}
	os.Exit(m.Run())
}

const endless = "{{ range 9000000000000 }}{{ end }}"

func newPool(t *testing.T, quick, slow int) *Pool {
	p := NewPool(uncontainedMemory)
	p.lanes = newLanes(quick, slow)
	t.Cleanup(p.Close)
	return p
}

func renderOf(t *testing.T, template string, values map[string]any) Render {
	t.Helper()
	folder := t.TempDir()
	err := fsutil.Write(folder, fsutil.Tree{
		"Chart.yaml": []byte("{apiVersion: v2, name: c, version: 1.0.0}"), "templates/a.yaml": []byte(template), "file": {0xff, 0},
		"values.yaml":                []byte("{large: 10000000, none: [], empty: {}, nothing: null}"),
		"charts/db/Chart.yaml":       []byte("{apiVersion: v2, name: db, version: 2.0.0}"),
		"charts/db/templates/a.yaml": []byte("in: {{ .Chart.Version }} {{ .Chart.IsRoot }}"),
	})
	if err != nil {
		t.Fatal(err)
	}
	loaded, err := chart.Load(folder)
	if err != nil {
		t.Fatal(err)
	}
	configured, err := loaded.Configure(values)
	if err != nil {
		t.Fatal(err)
	}
	cluster := common.DefaultCapabilities.Copy()
	version, _ := common.ParseKubeVersion("v1.33.4-gke.12")
	cluster.KubeVersion = *version
	return Render{
		Caller: Caller{Namespace: "ns", Key: folder, Yield: func() {}}, Chart: configured, Cluster: cluster,
		Lookup: func(chart.LookupCall) (map[string]any, error) { return map[string]any{"n": int64(10000000)}, nil },
	}
}

func TestARendererGivesWhatThisProcessWould(t *testing.T) {
	r := renderOf(t, `
values: {{ printf "%#v" .Values | quote }}
found: {{ printf "%#v" (lookup "v1" "Pod" "ns" "a") | quote }}
version: {{ .Capabilities.KubeVersion }} {{ .Capabilities.KubeVersion.String }} {{ .Capabilities.APIVersions.Has "v1" }}
file: {{ .Files.Get "file" | b64enc }}
numbers: [1, 1.5, 1e30, -7, null, [], {}]`, map[string]any{"whole": int64(10000000), "list": []any{nil, 1.0, "\xff"}})
	in := chart.Input{Values: r.Chart.Values, Cluster: r.Cluster}
	want, err := r.Chart.Templates().Sites.Replay(r.Chart.Templates().Renderer(in, r.Lookup), generated.Draws{})
	if err != nil {
		t.Fatal(err)
	}
	got, err := newPool(t, 1, 1).Replay(t.Context(), r, generated.Draws{})
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got.Documents[0], err, want.Documents[0])
	}
}

func TestARunawayCostsOnlyItsJob(t *testing.T) {
	p := newPool(t, 1, 1)
	const cycle = `{{ $d := dict }}{{ $_ := set $d "d" $d }}`
	for template, want := range map[string]string{
		cycle + `{{ $d }}`:                                           "overflowed its stack",
		`{{ repeat 900000000000 "a" }}`:                              "MiB of memory",
		`{{ $s := "a" }}{{ range 50 }}{{ $s = cat $s $s }}{{ end }}`: "MiB of memory",
		`a: [{{ repeat 110000 "{}," }}]`:                             "most of all in c/templates/a.yaml",
		`a: {{ repeat 600 "[" }}{{ repeat 600 "]" }}`:                "nested more than 500",
		`{{ fail (repeat 1000000 "a") }}`:                            "aaa [...] aaa",
	} {
		if _, err := p.Replay(t.Context(), renderOf(t, template, nil), generated.Draws{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %.300v, want %q", template, err, want)
		}
		if _, err := p.Replay(t.Context(), renderOf(t, "a: b", nil), generated.Draws{}); err != nil {
			t.Errorf("after %s: %v", template, err)
		}
	}
}

func TestJobsWithoutEndLeaveTheQuickLane(t *testing.T) {
	p := newPool(t, 1, 1)
	ctx, cancel := context.WithCancel(t.Context())
	var yielded, ended sync.WaitGroup
	for range maxQueued {
		r := renderOf(t, endless, nil)
		yielded.Add(1)
		r.Caller.Yield = sync.OnceFunc(yielded.Done)
		ended.Go(func() {
			if _, err := p.Replay(ctx, r, generated.Draws{}); !errors.Is(err, context.Canceled) {
				t.Errorf("a cancelled job gives %v", err)
			}
		})
	}
	yielded.Wait()
	if _, err := p.Replay(t.Context(), renderOf(t, endless, nil), generated.Draws{}); !errors.Is(err, ErrBusy) {
		t.Errorf("one more slow job of the namespace gives %v", err)
	}
	if _, err := p.Replay(t.Context(), renderOf(t, "a: b", nil), generated.Draws{}); err != nil {
		t.Errorf("a quick job gives %v", err)
	}
	cancel()
	ended.Wait()
	if len(p.lanes.queued)+len(p.lanes.quick)+len(p.lanes.slow) > 0 {
		t.Errorf("places are still taken: %+v", p.lanes)
	}
}

func TestARendererHasNoEnvironmentAndIsReplacedIfKilled(t *testing.T) {
	t.Setenv("TOKEN", "secret")
	p, r := newPool(t, 1, 1), renderOf(t, "a: b", nil)
	for range 2 {
		if _, err := p.Replay(t.Context(), r, generated.Draws{}); err != nil {
			t.Fatal(err)
		}
		if env := fmt.Sprint(p.processes[0].cmd.Environ()); strings.Contains(env, "TOKEN") {
			t.Errorf("the renderer has %s", env)
		}
		p.processes[0].kill()
	}
}
