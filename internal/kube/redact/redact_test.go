package redact

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestText(t *testing.T) {
	var r Secrets
	r.AddSecret(&unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Secret",
		"data": map[string]any{"a": "ZnJvbS1kYXRh"}, "stringData": map[string]any{"b": "two\nlines", "c": "web"},
	}})
	r.AddValues("", map[string]any{"db": map[string]any{"adminPassword": "from-spec", "existingSecret": "just-a-name"}})
	for message, want := range map[string]string{
		"from-data, ZnJvbS1kYXRh and from-spec":      "****, **** and ****",
		`Invalid value: "two\nlines"`:                `Invalid value: "****"`,
		`Service web: Invalid value: "web"`:          "Service web: Invalid value: ****",
		`Invalid value: "{\"data\":{\"x\":1}}": bad`: "Invalid value: bad",
		"just-a-name is missing":                     "just-a-name is missing",
	} {
		if got := r.Text(message); got != want {
			t.Errorf("%q becomes %q, want %q", message, got, want)
		}
	}
}
