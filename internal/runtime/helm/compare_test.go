package helm

import (
	"strings"
	"testing"

	"github.com/opwright/opwright/internal/chart/manifest"
)

func TestDifferencesGoByMeaning(t *testing.T) {
	output := func(texts ...string) *manifest.Output {
		o := &manifest.Output{}
		for _, text := range texts {
			document := &manifest.Document{Text: text}
			if err := document.Parse(); err != nil {
				t.Fatal(err)
			}
			o.Documents = append(o.Documents, document)
		}
		return o
	}
	const a, b = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: v}}", "{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}"
	if found := differences(output(a, b), output("# nothing", b, strings.Replace(a, "k: v", `"k": 'v'`, 1))); len(found) > 0 {
		t.Errorf("order and spelling count: %v", found)
	}
	if found := differences(output(a, b), output(strings.Replace(a, "k: v", "k: w", 1))); len(found) != 2 {
		t.Errorf("found %v, want a changed and a missing object", found)
	}
}
