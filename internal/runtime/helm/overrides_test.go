package helm

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opwright/opwright/internal/format/watches"
)

func readOverrides(t *testing.T, text string) (overrides, error) {
	path := filepath.Join(t.TempDir(), "watches.yaml")
	if err := os.WriteFile(path, []byte("- version: v1\n  kind: A\n  overrideValues:\n    "+text), 0o600); err != nil {
		t.Fatal(err)
	}
	entries, _, err := watches.Load(path, watches.Format[overrides]{
		Keys: func(o *overrides) watches.Keys { return watches.Keys{"overrideValues": o.read} },
	})
	if err != nil {
		return overrides{}, err
	}
	return entries[0].Settings, nil
}

func TestOverrides(t *testing.T) {
	t.Setenv("TEXT", `a,b=c\d`)
	t.Setenv("LIST", "{a,b}")
	t.Setenv("NUMBER", "007")
	t.Setenv("BRACES", "{{ fail }}")
	for text, want := range map[string]string{
		`a: false`:                             `{"a":false}`,
		`a: "false"`:                           `{"a":"false"}`,
		`a: 12345678901`:                       `{"a":12345678901}`,
		`a: 0.5`:                               `{"a":0.5}`,
		`a: ""`:                                `{"a":""}`,
		`a: {b: [1, $NUMBER]}`:                 `{"a":{"b":[1,"007"]}}`,
		`a.b[1].c: x`:                          `{"a":{"b":[null,{"c":"x"}]}}`,
		`a.example\.com/b: x`:                  `{"a":{"example.com/b":"x"}}`,
		`a: "{x,y}"`:                           `{"a":["x","y"]}`,
		`a: $LIST`:                             `{"a":["a","b"]}`,
		`a: x\,y`:                              `{"a":"x,y"}`,
		`a: x,y`:                               `{"a":"x,y"}`,
		`a: x,b=y`:                             `{"a":"x","b":"y"}`,
		`a: '{"json": 1, "b": 2}'`:             `{"a":"{\"json\": 1, \"b\": 2}"}`,
		`a: ${TEXT}`:                           `{"a":"a,b=c\\d"}`,
		`a: $UNSET_VARIABLE`:                   `{"a":""}`,
		`a: '{{ env "UNSET" | default "x" }}'`: `{"a":"x"}`,
		`a: pre-$BRACES`:                       `{"a":"pre-{{ fail }}"}`,
	} {
		o, err := readOverrides(t, text)
		if got, _ := json.Marshal(o.values); err != nil || string(got) != want {
			t.Errorf("%s gives %s, %v, want %s", text, got, err, want)
		}
	}
}

func TestBadOverridesNameTheirLine(t *testing.T) {
	for _, text := range []string{`a: "{{ nonsense }}"`, `a[x]: 1`} {
		if _, err := readOverrides(t, text); err == nil || !strings.Contains(err.Error(), "watches.yaml:4: a") {
			t.Errorf("%s gives the error %v", text, err)
		}
	}
}
