package records

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"testing"

	release "helm.sh/helm/v4/pkg/release/v1"
)

func TestARecordOpensWhateverChartsAreRemembered(t *testing.T) {
	chart := json.RawMessage(`{"metadata":{"name":"web"}}`)
	ours, err := (&Record{Chart: chart, Release: &release.Release{Name: "shop", Info: &release.Info{}}}).encode()
	if err != nil {
		t.Fatal(err)
	}
	var helms bytes.Buffer
	compress(&helms, gzip.NewWriter(nil), []byte(`{"name":"shop","info":{},"chart":`), chart, []byte("}"))
	for _, c := range []struct {
		name   string
		data   map[string][]byte
		forget bool
	}{
		{"in the process that wrote it", ours, false},
		{"after a restart", ours, true},
		{"a second time", ours, false},
		{"from Helm", map[string][]byte{releaseKey: base64.StdEncoding.AppendEncode(nil, helms.Bytes())}, false},
	} {
		if c.forget {
			recentCharts.charts = nil
		}
		var r Record
		if err := r.decode(c.data); err != nil || r.Release.Name != "shop" || !bytes.Equal(r.Chart, chart) {
			t.Errorf("%s: got %+v, %v", c.name, r, err)
		}
		if len(recentCharts.charts) != 1 {
			t.Errorf("%s: %d charts are remembered, not 1", c.name, len(recentCharts.charts))
		}
	}
	whole, _ := base64.StdEncoding.DecodeString(string(ours[releaseKey]))
	for length := range whole {
		if new(Record).decode(map[string][]byte{releaseKey: base64.StdEncoding.AppendEncode(nil, whole[:length])}) == nil {
			t.Errorf("the first %d of %d bytes open as a record", length, len(whole))
		}
	}
}
