package helm

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzOverrides(f *testing.F) {
	f.Add("a.b[1].c", "x", "plain")
	f.Add(`a\.b`, "{a,$FUZZED}", `a,b=c\d`)
	f.Add("a[0][1]", `{{ env "FUZZED" }}`, "{{ fail }}")
	f.Add("a[-1]=,b", "a=b,c=d", "{")
	f.Fuzz(func(t *testing.T, key, value, variable string) {
		if strings.ContainsRune(variable, 0) || !utf8.ValidString(variable) {
			return
		}
		t.Setenv("FUZZED", variable)
		o, err := readOverrides(t, strconv.Quote(key)+": "+strconv.Quote(value))
		if _, unfit := json.Marshal(o.values); unfit != nil || err != nil && !strings.Contains(err.Error(), "watches.yaml:") {
			t.Errorf("got %v, %v", unfit, err)
		}
		// Text from the environment is data: it sets its own key and no other.
		o, err = readOverrides(t, "a: $FUZZED")
		if _, set := o.values["a"]; err != nil || !set || len(o.values) != 1 {
			t.Errorf("%q gives %v, %v", variable, o.values, err)
		}
	})
}
