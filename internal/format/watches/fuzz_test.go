package watches_test

import (
	"strings"
	"testing"
)

func FuzzWatches(f *testing.F) {
	for _, seed := range []string{
		clean, "", "---\n---\n- a", "- &a {version: v1, kind: A, chart: c}\n- {<<: [*a], kind: B}", "- &a {<<: *a}", "&a [*a]",
		"- {VERSION: 1, kind: [], 1: 2, selector: {matchExpressions: [{key: a, operator: In}]}}", "!!null [a]",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		summary, warnings, err := load(t, text)
		if err != nil {
			warnings = append(warnings, err.Error())
		} else if summary == "" && len(warnings) == 0 {
			t.Error("nothing is watched, and nothing says so")
		}
		for _, message := range warnings {
			if !strings.Contains(message, "watches.yaml:") {
				t.Errorf("%q does not say where", message)
			}
		}
	})
}
