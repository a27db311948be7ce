package check

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/chart/reach"
	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/objects"
)

// ScriptFile has a project's own steps.
const ScriptFile = "opwright-check.yaml"

type script struct {
	Version int             `json:"version"`
	Period  metav1.Duration `json:"period"`
	// Keep has patterns like PersistentVolumeClaim/data-*.
	Keep  []string `json:"keep"`
	Steps []step   `json:"steps"`
	// Reach is for an operator that has no such key in a watches.yaml.
	Reach reach.Policy `json:"reach"`
}

// step has parts of objects, each with its apiVersion, kind and name.
type step struct {
	Name   string   `json:"name"`
	Apply  []object `json:"apply"`
	Delete []object `json:"delete"`
	Expect []object `json:"expect"`
	Absent []object `json:"absent"`
}

func readScript(file string) (s script, err error) {
	if file == "" && !fsutil.Exists(ScriptFile) {
		return s, nil
	}
	file = cmp.Or(file, ScriptFile)
	text, err := os.ReadFile(file)
	if err != nil {
		return s, err
	}
	document, err := objects.OnlyDocument(file, text)
	if err != nil {
		return s, err
	} else if err := yaml.UnmarshalStrict(document, &s); err != nil {
		return s, fmt.Errorf("%s: %w", file, err)
	} else if s.Version > 1 {
		return s, fmt.Errorf("%s has the version %d, which needs a newer opwright", file, s.Version)
	}
	for i, step := range s.Steps {
		if len(step.Expect)+len(step.Absent) == 0 {
			return s, fmt.Errorf("%s: step %d would pass whatever happens: give it expect or absent", file, i+1)
		} else if slices.ContainsFunc(slices.Concat(step.Apply, step.Delete, step.Expect, step.Absent), func(o object) bool {
			return o == nil || o.GetAPIVersion() == "" || o.GetName() == ""
		}) {
			return s, fmt.Errorf("%s: each object of step %d needs an apiVersion, a kind and a metadata.name", file, i+1)
		}
	}
	return s, nil
}

func (s script) keeps(each object) bool {
	return slices.ContainsFunc(s.Keep, func(pattern string) bool {
		matches, _ := path.Match(pattern, each.GetKind()+"/"+each.GetName())
		return matches
	})
}

// runSteps gives each its own result. Those after a failure would start from the wrong state.
func (t *trial) runSteps(ctx context.Context) Result {
	result := passed("")
	for i, step := range t.script.Steps {
		name := strings.TrimSuffix(fmt.Sprintf("Step %d: %s", i+1, step.Name), ": ")
		if result.Verdict == Passed {
			t.Say("Checking: %s", name)
			result = t.runStep(ctx, step)
		} else {
			result = notJudged("an earlier step has failed")
		}
		t.set(name, result)
	}
	return result
}

func (t *trial) runStep(ctx context.Context, s step) Result {
	for _, each := range slices.Concat(s.Apply, s.Delete) {
		if err := t.act(ctx, each, slices.Contains(s.Delete, each)); err != nil {
			return failed("%v", err)
		}
	}
	var fault string
	if !t.within(ctx, 2*t.patience, func() bool { fault = t.unmet(ctx, s); return fault == "" }) {
		return failed("%s", fault)
	}
	t.recover(ctx)
	return passed("%d objects are as expected", len(s.Expect)+len(s.Absent))
}

func (t *trial) act(ctx context.Context, each object, deletes bool) error {
	ref, live, err := t.find(ctx, each)
	switch {
	case err != nil:
	case deletes && live == nil:
		err = fmt.Errorf("there is no %s to delete", ref)
	case deletes:
		err = t.sandbox.Delete(ctx, ref, live.GetUID())
		t.resources = slices.DeleteFunc(t.resources, func(other kube.Ref) bool { return other.ID() == ref.ID() })
	case live == nil:
		if slices.ContainsFunc(t.samples, func(sample object) bool {
			return sample.GetKind() == ref.Kind && slices.Contains(t.resources, kube.RefTo(sample))
		}) {
			t.resources = append(t.resources, ref)
		}
		err = t.create(ctx, t.SampleNamespace(), each)
	default:
		text, _ := each.MarshalJSON()
		_, err = t.sandbox.Patch(ctx, ref, types.MergePatchType, text)
	}
	return err
}

func (t *trial) find(ctx context.Context, each object) (ref kube.Ref, live object, err error) {
	if ref, err = t.sandbox.Locate(kube.RefTo(each), t.SampleNamespace()); err == nil {
		live, err = t.sandbox.Find(ctx, ref)
	}
	return ref, live, err
}

func (t *trial) unmet(ctx context.Context, s step) string {
	for _, each := range slices.Concat(s.Expect, s.Absent) {
		ref, live, err := t.find(ctx, each)
		switch absent := slices.Contains(s.Absent, each); {
		case err != nil:
			return err.Error()
		case absent && live != nil:
			return ref.String() + " still exists"
		case absent:
		case live == nil:
			return ref.String() + " does not exist"
		default:
			if fault := mismatch("", each.Object, withStringData(live)); fault != "" {
				return ref.String() + ": " + fault[1:]
			}
		}
	}
	return ""
}

// withStringData lets a Secret be expected as it would be written.
func withStringData(live object) map[string]any {
	if data, _, _ := unstructured.NestedStringMap(live.Object, "data"); kube.IsSecret(live) {
		for key, encoded := range data {
			plain, _ := base64.StdEncoding.DecodeString(encoded)
			_ = unstructured.SetNestedField(live.Object, string(plain), "stringData", key)
		}
	}
	return live.Object
}

// mismatch names the first field that is not as wanted. Each item of a list must match some item.
func mismatch(at string, want, have any) string {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := have.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(want)) {
			if fault := mismatch(at+"."+key, want[key], fields[key]); fault != "" {
				return fault
			}
		}
		return ""
	case []any:
		items, _ := have.([]any)
		for _, item := range want {
			if !slices.ContainsFunc(items, func(other any) bool { return mismatch("", item, other) == "" }) {
				return fmt.Sprintf("%s has no item like %s", at, show(item))
			}
		}
		return ""
	}
	if reflect.DeepEqual(want, have) {
		return ""
	}
	return fmt.Sprintf("%s is %s, not %s", at, show(have), show(want))
}

func show(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}
