package trigger_test

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/trigger"
)

func object(t *testing.T, text string) (parsed map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestChanged(t *testing.T) {
	for name, c := range map[string]struct {
		before, after string
		want          []string
	}{
		"a kind with no generation": {"data: {a: x}", "data: {a: z}", []string{"data.a"}},
		"status":                    {"status: {a: 1}", "status: {a: 2}", nil},
		"the server's metadata":     {"metadata: {resourceVersion: '1'}", "metadata: {resourceVersion: '2', managedFields: [{}]}", nil},
		"a label with dots":         {"metadata: {}", "metadata: {labels: {a.b/c: x}}", []string{`metadata.labels["a.b/c"]`}},
		"null and absent":           {"spec: {a: 1, b: null}", "spec: {a: 1}", nil},
		"a number and its text":     {"spec: {a: 1}", "spec: {a: '1'}", []string{"spec.a"}},
		"a named item":              {"spec: {c: [{name: web, i: 1}]}", "spec: {c: [{name: web, i: 2}]}", []string{"spec.c[web].i"}},
		"a moved item":              {"spec: {c: [{name: a}, {name: b}]}", "spec: {c: [{name: b}, {name: a}]}", []string{"spec.c"}},
		"items of one name":         {"spec: {c: [{name: a, i: 1}, {name: a}]}", "spec: {c: [{name: a}, {name: a}]}", []string{"spec.c[0].i"}},
	} {
		if got := trigger.Changed(trigger.Content(object(t, c.before)), trigger.Content(object(t, c.after))); !slices.Equal(got, c.want) {
			t.Errorf("%s: changed %q, want %q", name, got, c.want)
		}
	}
}

func TestDriftedIgnoresWhatOthersAdd(t *testing.T) {
	want := trigger.Content(object(t, "spec: {a: 1, b: 2}"))
	if got := trigger.Content(object(t, "spec: {a: 1, c: 3}")).Drifted(want); !slices.Equal(got, []string{"spec.b"}) {
		t.Errorf("drifted %q, want only spec.b", got)
	}
}

// The keys are few and awkward, so that equal values and look-alike paths are both common.
func randomValue(r *rand.Rand, depth int) any {
	keys := []string{"a", "name", "a.a", "0", "", `a"]`, "a[0]"}
	switch n := r.IntN(3); r.IntN(min(depth, 1)*3 + 2) {
	case 0:
		return keys[r.IntN(len(keys))]
	case 1:
		return []any{0.0, 1.0, true}[n]
	case 2:
		list := []any{}
		for range n {
			list = append(list, randomValue(r, depth-1))
		}
		return list
	default:
		fields := map[string]any{}
		for range n {
			fields[keys[r.IntN(len(keys))]] = randomValue(r, depth-1)
		}
		return fields
	}
}

func TestContentDiffersExactlyWhenTheObjectsDo(t *testing.T) {
	r, seen := rand.New(rand.NewPCG(1, 1)), map[uint64]any{}
	for range 50_000 {
		spec := randomValue(r, 3)
		fields := trigger.Content(map[string]any{"spec": spec})
		text, _ := json.Marshal(map[string]any{"spec": spec})
		var copied map[string]any
		if err := json.Unmarshal(text, &copied); err != nil || len(trigger.Changed(fields, trigger.Content(copied))) > 0 {
			t.Fatalf("%s differs from its copy", text)
		}
		if other, ok := seen[fields.Digest()]; ok && !reflect.DeepEqual(other, spec) {
			t.Fatalf("%#v and %#v count as the same", other, spec)
		}
		seen[fields.Digest()] = spec
	}
}

// Digests are stored with releases, so a change to them is a change of format.
func TestDigestIsStable(t *testing.T) {
	fields := trigger.Content(object(t, "{metadata: {labels: {a.b: c}}, spec: {n1: 1, list: [{name: x, up: true}]}}"))
	if got := fields.Digest(); got != 12144934421876258285 {
		t.Errorf("the digest is %d", got)
	}
}

func TestLastWriter(t *testing.T) {
	managers := trigger.Managers(object(t, `metadata: {managedFields: [
  {manager: old, time: "2026-01-01T00:00:00Z"},
  {manager: editor, time: "2026-01-01T00:00:05Z"},
  {manager: self, time: "2026-01-01T00:00:05Z"},
  {manager: kubectl, time: "2026-01-01T00:00:01Z", subresource: scale},
  {manager: kubelet, time: "2026-01-01T00:00:09Z", subresource: status}]}`))
	if got := managers.LastWriter("self"); got != "editor" {
		t.Errorf("the last writer is %q, want editor", got)
	}
	if managers.Autoscaled() {
		t.Error("kubectl scale counts as an autoscaler")
	}
}
