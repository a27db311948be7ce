package status_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube/status"
)

func TestConditionsKeepTheirPlaceAndTime(t *testing.T) {
	object := &unstructured.Unstructured{Object: map[string]any{}}
	var first, second status.Update
	first.Set(status.True("A", "One", "text"))
	first.Set(status.True("B", "", ""))
	first.Set(status.True("C", "", ""))
	first.Apply(object, time.Unix(0, 0))
	second.Set(status.False("C", "", ""))
	second.Set(status.True("A", "Two", ""))
	second.Remove("B")
	second.Apply(object, time.Unix(60, 0))
	want := `{"conditions":[{"lastTransitionTime":"1970-01-01T00:00:00Z","reason":"Two","status":"True","type":"A"},` +
		`{"lastTransitionTime":"1970-01-01T00:01:00Z","status":"False","type":"C"}]}`
	if got, _ := json.Marshal(object.Object["status"]); string(got) != want {
		t.Errorf("the status is %s", got)
	}
}

func TestLongMessagesKeepBothEnds(t *testing.T) {
	got := status.Shorten("start" + strings.Repeat("é", status.MaxMessage) + "cause")
	if len(got) > status.MaxMessage || !utf8.ValidString(got) || !strings.HasPrefix(got, "start") || !strings.HasSuffix(got, "cause") {
		t.Errorf("shortened to %d bytes: %q", len(got), got)
	}
}
