package chart

import (
	"encoding/json"
	"fmt"
	"testing"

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
