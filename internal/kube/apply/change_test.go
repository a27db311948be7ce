package apply_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/opwright/opwright/internal/kube/apply"
)

const (
	template = "apiVersion: v1, kind: PodTemplate"
	service  = "apiVersion: v1, kind: Service"
	secret   = "apiVersion: v1, kind: Secret"
	gadget   = "apiVersion: x/v1, kind: Gadget"
)

func parse(t *testing.T, kind, fields string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{"+kind+", "+fields+"}"), &object.Object); err != nil {
		t.Fatal(err)
	}
	object.SetResourceVersion("7")
	return object
}

func pod(spec string) string { return "template: {spec: {" + spec + "}}" }

// The judge in test/e2e holds the results to Helm's. These cases are about what others added, and about writing nothing.
func TestWhatAChangeSends(t *testing.T) {
	for why, c := range map[string]struct{ kind, before, want, live, patch string }{
		"the server's spelling and defaults are no difference": {
			kind: template, want: pod(`hostPID: false, containers: [{name: a, resources: {limits: {cpu: "0.5"}}, env: []}]`),
			live: pod("containers: [{name: a, resources: {limits: {cpu: 500m}}, imagePullPolicy: Always}]"),
		},
		"stringData is data":                         {kind: secret, want: "stringData: {a: x}", live: "data: {a: eA==, theirs: eA==}"},
		"a custom list keeps its defaults":           {kind: gadget, want: "spec: {parts: [{a: 1}]}", live: "spec: {parts: [{a: 1, b: 2}]}"},
		"an empty clusterIP is the server's to fill": {kind: service, want: `spec: {clusterIP: ""}`, live: "spec: {clusterIP: 10.0.0.1}"},
		"others' finalizers stay":                    {kind: secret, want: "metadata: {finalizers: [ours]}", live: "metadata: {finalizers: [theirs, ours]}"},
		"an aggregated role's rules are not ours": {
			kind: "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole",
			want: "aggregationRule: {}, rules: []", live: "aggregationRule: {}, rules: [{verbs: [get]}]",
		},
		"admission's volumes stay in a pod": {
			kind: "apiVersion: v1, kind: Pod", want: "spec: {volumes: [{name: a}]}", live: "spec: {volumes: [{name: a}, {name: token}]}",
		},
		"a false that the server omits": {kind: template, want: pod("hostPID: false"), live: pod("hostPID: true"), patch: pod("hostPID: null")},
		"a false that it stores": {
			kind: template, want: pod("automountServiceAccountToken: false"), live: pod(""), patch: pod("automountServiceAccountToken: false"),
		},
		"a false in a field that is newer than our types": {kind: template, want: pod("novel: false"), live: pod(""), patch: pod("novel: false")},
		"an empty list that was added to": {
			kind: template, want: pod("tolerations: []"), live: pod("tolerations: [{key: a}]"), patch: pod("tolerations: null"),
		},
		"a dropped map keeps others' entries": {
			kind: secret, before: "stringData: {a: x}", want: "type: Opaque", live: "type: Opaque, data: {a: eA==, theirs: eA==}", patch: "data: {a: null}",
		},
		"a port keeps its node port, but not a target that was its old number": {
			kind: service, before: "spec: {ports: [{name: a, port: 80}]}", want: "spec: {ports: [{name: a, port: 81}]}",
			live: "spec: {ports: [{name: a, port: 80, targetPort: 80, nodePort: 30000}]}", patch: "spec: {ports: [{name: a, port: 81, nodePort: 30000}]}",
		},
		"swapped items are not taken for each other": {
			kind: gadget, want: "spec: {l: [{a: 1}, {a: 1, b: 2}]}", live: "spec: {l: [{a: 1, b: 2}, {a: 1}]}", patch: "spec: {l: [{a: 1}, {a: 1, b: 2}]}",
		},
	} {
		change := apply.Change{Want: apply.Want(parse(t, c.kind, c.want))}
		if c.before != "" {
			change.Earlier = []*apply.Wanted{apply.Want(parse(t, c.kind, c.before))}
		}
		var got, want []byte
		_, err := change.Send(parse(t, c.kind, c.live), func(patch []byte) (*unstructured.Unstructured, error) {
			got = patch
			return nil, nil
		})
		if c.patch != "" {
			want, _ = json.Marshal(parse(t, "metadata: {}", c.patch).Object)
		}
		if err != nil || string(got) != string(want) {
			t.Errorf("%s: sent %s, %v, want %s", why, got, err, want)
		}
	}
}

func TestAKeptItemStaysInItsPlace(t *testing.T) {
	change := apply.Change{
		Want: apply.Want(parse(t, gadget, "spec: {l: [{name: a}, {name: b}]}")),
		Keep: func(item apply.Item) bool { return item.String() == "spec.l[platform]" },
	}
	merged := change.Merged(parse(t, gadget, "spec: {l: [{name: platform}, {name: a}, {name: b}, {name: stray}]}"))
	if got := fmt.Sprint(merged.Object["spec"]); got != "map[l:[map[name:platform] map[name:a] map[name:b]]]" {
		t.Errorf("merged to %s", got)
	}
}

func TestOnlyTheSmallestInvalidPlaceIsReplaced(t *testing.T) {
	change := apply.Change{Want: apply.Want(parse(t, gadget, "spec: {env: [{name: a, valueFrom: x}]}"))}
	var sent []string
	_, err := change.Send(parse(t, gadget, "spec: {theirs: 1, env: [{name: a, value: byHand}]}"), func(patch []byte) (*unstructured.Unstructured, error) {
		sent = append(sent, string(patch))
		if strings.Contains(string(patch), "byHand") {
			return nil, apierrors.NewInvalid(schema.GroupKind{}, "a", field.ErrorList{field.Forbidden(field.NewPath("spec", "env").Index(0).Child("valueFrom"), "")})
		}
		return nil, nil
	})
	if want := `{"metadata":{"resourceVersion":"7"},"spec":{"env":[{"name":"a","valueFrom":"x"}]}}`; err != nil || len(sent) != 2 || sent[1] != want {
		t.Errorf("sent %s, %v", sent, err)
	}
}
