package kube

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestOversizedFieldsStayTextAndComeBackWhole(t *testing.T) {
	list := func(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }
	object := func(kind, spec string) string {
		return fmt.Sprintf(`{"kind":%q,"metadata":{"name":"a"},"spec":%s,"status":{"a":1}}`, kind, spec)
	}
	for _, c := range []struct {
		why, text string
		oversized bool
	}{
		{"long texts", object("Web", list(`"`+strings.Repeat("{,", 5000)+`"`, 100)), false},
		{"just few enough numbers", object("Web", list("1", MaxWeight-1)), false},
		{"too many", object("Web", list("1", MaxWeight)), true},
		{"maps", object("Web", list("{}", MaxWeight/5)), true},
		{"a long key above many values", object("Web", `{"`+strings.Repeat("k", 100_000)+`":{"a":`+list("1", 100)+`}}`), true},
		{"a long key beside them", object("Web", `{"`+strings.Repeat("k", 100_000)+`":1,"a":`+list("1", 100)+`}`), false},
		{"a CRD", object(CRDKind, list("{}", MaxWeight)), false},
	} {
		for _, text := range []string{c.text, `{"kind":"WebList","items":[` + object("Web", "1") + "," + c.text + "]}"} {
			var got, want map[string]any
			rest, restore := Fold([]byte(text))
			if err := json.Unmarshal(rest, &got); err != nil {
				t.Fatalf("%s: %v", c.why, err)
			}
			if restore != nil {
				restore(got)
			}
			if items, isList := got["items"].([]any); isList {
				got = items[1].(map[string]any)
			}
			if _, oversized := got["spec"].(Oversized); oversized != c.oversized {
				t.Errorf("%s: oversized is %v", c.why, oversized)
			}
			whole, err := json.Marshal(Unfold(&unstructured.Unstructured{Object: got}).Object)
			got = nil
			if err != nil || json.Unmarshal(whole, &got) != nil || json.Unmarshal([]byte(c.text), &want) != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s does not come back whole: %v", c.why, err)
			}
		}
	}
}
