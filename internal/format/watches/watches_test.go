package watches_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/opwright/opwright/internal/format/watches"
)

func load(t *testing.T, text string) (summary string, warnings []string, err error) {
	path := filepath.Join(t.TempDir(), "watches.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	entries, warnings, err := watches.Load(path, watches.Format[string]{
		Required: []string{"chart"}, Keys: func(chart *string) watches.Keys { return watches.Keys{"chart": watches.Into(chart)} },
	})
	for _, e := range entries {
		summary += fmt.Sprintln(e.GroupVersion(), e.Kind, e.Selector, e.Dependents, e.Period, e.Settings)
	}
	return summary, warnings, err
}

const clean = `- group: g
  version: v1
  kind: A
  chart: c
  reconcilePeriod: 90s
  watchDependentResources: false
  selector:
    matchLabels: {a: b}
- group: g
  version: v1
  kind: B
  chart: c
`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"clean":           clean,
		"CRLF and a BOM":  "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":          string(wide),
		"comments":        "# top\n" + strings.ReplaceAll(clean, "\n", " # why\n"),
		"empty documents": "---\n---\n# nothing\n---\n" + clean + "---\n",
		"two documents":   strings.Replace(clean, "\n- ", "\n---\n- ", 1),
		"letter case":     strings.NewReplacer("kind", "Kind", "reconcilePeriod", "reconcileperiod", "matchLabels", "MATCHLABELS").Replace(clean),
		"YAML 1.1":        strings.Replace(clean, "false", "no", 1),
		"empty keys":      clean + "  selector:\n  reconcilePeriod: ''\n",
		"anchors": `
- <<: &base {group: g, version: v1, chart: c}
  kind: A
  reconcilePeriod: 1m30s
  watchDependentResources: false
  selector: {matchLabels: {a: b}}
- {<<: *base, kind: B}`,
	} {
		got, warnings, err := load(t, text)
		if want := "g/v1 A a=b false 1m30s c\ng/v1 B  true 0s c\n"; got != want || len(warnings) > 0 || err != nil {
			t.Errorf("%s: read %q with %q, %v", name, got, warnings, err)
		}
	}
}

func TestErrorsNameFileLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		strings.Replace(clean, "kind: B", "kind: A", 1):                  "watches.yaml:9: duplicate kind: A in g/v1 is already watched at line 1",
		strings.Replace(clean, "90s", "90", 1):                           `watches.yaml:5: reconcilePeriod: "90" is not a valid duration`,
		strings.Replace(clean, "90s", "-1s", 1):                          `watches.yaml:5: reconcilePeriod: "-1s" is not a valid duration`,
		strings.Replace(clean, "false", "never", 1):                      "watches.yaml:6: watchDependentResources: expected true or false",
		strings.Replace(clean, "  chart: c\n", "", 1):                    "watches.yaml:1: chart is missing",
		strings.Replace(clean, "{a: b}", "{a: 'b c'}", 1):                "watches.yaml:7: selector:",
		strings.Replace(clean, "  kind: A", "\tkind: A", 1):              "watches.yaml: yaml: line ",
		clean + "  Chart: d\n":                                           `watches.yaml:12: chart: also given as "Chart"`,
		clean + "- text\n":                                               "watches.yaml:13: expected a map",
		"# one entry, but no list\nversion: v1\nkind: A\nchart: chart\n": "watches.yaml:2: the file must be a list",
	} {
		if _, _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
}

func TestUnknownKeysWarnWithTheNearest(t *testing.T) {
	for key, nearest := range map[string]string{"period": "reconcilePeriod", "selecter": "selector", "watch_dependents": "watchDependentResources"} {
		_, warnings, err := load(t, clean+"  "+key+": x\n")
		if want := fmt.Sprintf("watches.yaml:13: unknown key %q is ignored, the nearest valid key is %q", key, nearest); err != nil || len(warnings) != 1 || !strings.HasSuffix(warnings[0], want) {
			t.Errorf("got %q, %v, want %s", warnings, err, want)
		}
	}
}

// Operator SDK accepted it, so it cannot be an error.
func TestRepeatedKeyWarns(t *testing.T) {
	got, warnings, err := load(t, clean+"  chart: d\n")
	if err != nil || !strings.HasSuffix(got, " d\n") || len(warnings) != 1 || !strings.Contains(warnings[0], `watches.yaml:13: "chart" is also given at line 12`) {
		t.Errorf("read %q with %q, %v", got, warnings, err)
	}
}
