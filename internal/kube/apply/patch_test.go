package apply_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/kube/apply"
)

func parse(t *testing.T, text string) *manifest.Document {
	t.Helper()
	document := &manifest.Document{Text: text}
	if err := document.Parse(); err != nil {
		t.Fatal(err)
	}
	return document
}

func TestPatch(t *testing.T) {
	const pod, secret, gadget = "apiVersion: v1, kind: Pod", "apiVersion: v1, kind: Secret", "apiVersion: x/v1, kind: Gadget"
	for name, c := range map[string]struct{ kind, before, want, live, patch string }{
		"the server's spelling": {
			kind: pod, want: `spec: {hostPID: false, containers: [{name: a, resources: {limits: {cpu: "0.5"}}, env: []}]}`,
			live: "spec: {containers: [{name: a, resources: {limits: {cpu: 500m}}, imagePullPolicy: Always}]}",
		},
		"a false that was turned on": {kind: pod, want: "spec: {hostPID: false}", live: "spec: {hostPID: true}", patch: `"spec":{"hostPID":false}`},
		"stringData":                 {kind: secret, want: "stringData: {a: x}", live: "data: {a: eA==, theirs: eA==}"},
		"a key dropped from stringData": {
			kind: secret, before: "stringData: {a: x, b: x}", want: "stringData: {a: x}", live: "data: {a: eA==, b: eA==}", patch: `"data":{"b":null}`,
		},
		"defaults inside a custom list": {kind: gadget, want: "spec: {parts: [{a: 1}]}", live: "spec: {parts: [{a: 1, b: 2}, {c: 3}]}"},
		"an edit inside a custom list":  {kind: gadget, want: "spec: {parts: [{a: 1}]}", live: "spec: {parts: [{a: 2}]}", patch: `"parts":[{"a":1}]`},
	} {
		object := func(fields string) *unstructured.Unstructured {
			return parse(t, "{"+c.kind+", metadata: {name: a, resourceVersion: '7'}, "+fields+"}").Objects()[0]
		}
		want, _ := apply.Normal(object(c.want))
		before := want
		if c.before != "" {
			before, _ = apply.Normal(object(c.before))
		}
		_, patch, err := apply.Patch(before, want, object(c.live))
		pinned := strings.Contains(string(patch), `"resourceVersion":"7"`)
		if err != nil || pinned != (c.patch != "") || !strings.Contains(string(patch), c.patch) {
			t.Errorf("%s: the patch is %s, %v, want %s", name, patch, err, c.patch)
		}
	}
}
