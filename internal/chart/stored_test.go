package chart

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/opwright/opwright/internal/fsutil"
)

func load(t *testing.T, files map[string]string) *Chart {
	t.Helper()
	tree, folder := fsutil.Tree{"Chart.yaml": []byte("{apiVersion: v2, name: c, version: 1.0.0}")}, t.TempDir()
	for name, text := range files {
		tree[name] = []byte(text)
	}
	if err := fsutil.Write(folder, tree); err != nil {
		t.Fatal(err)
	}
	loaded, err := Load(folder)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func storedWith(t *testing.T, loaded *Chart, values map[string]any) (stored helmchart.Chart) {
	t.Helper()
	configured, err := loaded.Configure(values)
	if err != nil {
		t.Fatal(err)
	}
	text, err := configured.Stored()
	if err != nil || json.Unmarshal(text, &stored) != nil {
		t.Fatalf("stored %s: %v", text, err)
	}
	return stored
}

func TestARecordHasTheFilesThatTemplatesOrDashboardsRead(t *testing.T) {
	for template, want := range map[string]int{"a: b": 1, `a: {{ .Files.Get "CHANGELOG.md" }}`: 3} {
		stored := storedWith(t, load(t, map[string]string{"templates/a.yaml": template, "README.md": "1", "CHANGELOG.md": "2", "crds/a.yml": "3"}), nil)
		if len(stored.Files) != want || string(stored.Templates[0].Data) != template {
			t.Errorf("%s is stored as %s with %d files, want %d", template, stored.Templates[0].Data, len(stored.Files), want)
		}
	}
}

var withSubchart = map[string]string{
	"Chart.yaml":            "{apiVersion: v2, name: c, version: 1.0.0, dependencies: [{name: db, version: 1.0.0, condition: withDB}]}",
	"charts/db/Chart.yaml":  "{apiVersion: v2, name: db, version: 1.0.0}",
	"charts/db/values.yaml": "size: 8Gi",
}

func TestARecordHasTheDefaultsOfTheSubchartsThatAreOn(t *testing.T) {
	loaded := load(t, withSubchart)
	for _, on := range []bool{true, false, true} {
		values := storedWith(t, loaded, map[string]any{"withDB": on}).Values
		if strings.Contains(fmt.Sprint(values), "size:8Gi") != on {
			t.Errorf("with the subchart on: %t, the stored values are %v", on, values)
		}
	}
}

func TestAChartThatLacksADependencyIsNotRendered(t *testing.T) {
	files := maps.Clone(withSubchart)
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasPrefix(name, "charts/") })
	if _, err := load(t, files).Configure(map[string]any{"withDB": false}); err == nil || !strings.Contains(err.Error(), "depends on db") {
		t.Errorf("got %v", err)
	}
}
