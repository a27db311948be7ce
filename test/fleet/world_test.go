package fleet

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/kube"
)

const (
	// Many tests poll at once, and must leave the processor to the operators.
	pause = 100 * time.Millisecond

	helm    = "helm"
	ansible = "ansible"
	// The replicas' accounts and Leases are here, so that a test can delete its own namespace.
	operators = "operators"
)

var worlds atomic.Int32

// world is one namespace, and the replicas that watch it.
type world struct {
	testing.TB
	// project is a folder in testdata.
	runtime, project, ns string
	replicas             []*replica
	faults               atomic.Int32
}

func newWorld(t testing.TB, runtime string) *world {
	w := &world{TB: t, runtime: runtime, project: runtime, ns: fmt.Sprint("f", worlds.Add(1))}
	w.create("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", w.ns)
	return w
}

// onEachRuntime runs a test for both backends at once.
func onEachRuntime(t *testing.T, test func(*world)) {
	t.Parallel()
	for _, runtime := range []string{helm, ansible} {
		t.Run(runtime, func(t *testing.T) {
			t.Parallel()
			test(newWorld(t, runtime))
		})
	}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) create(format string, args ...any) {
	w.Helper()
	w.must(plane.CreateAll(w.Context(), w.ns, "---\n"+fmt.Sprintf(format, args...)))
}

func (w *world) web(name, spec string) {
	w.Helper()
	w.create("%s", webDocument(name, spec))
}

func webDocument(name, spec string) string {
	return fmt.Sprintf("{apiVersion: test.opwright.io/v1, kind: Web, metadata: {name: %s}, spec: %s}", name, spec)
}

var apiVersions = map[string]string{
	"Web": "test.opwright.io/v1", "Job": "batch/v1", "Lease": "coordination.k8s.io/v1", "PriorityClass": "scheduling.k8s.io/v1",
	"Secret": "v1", "ConfigMap": "v1", "Service": "v1", "Namespace": "v1",
}

// ref reads "Kind name" or "Kind".
func (w *world) ref(object string) kube.Ref {
	kind, name, _ := strings.Cut(object, " ")
	ref := kube.Ref{APIVersion: apiVersions[kind], Kind: kind, Namespace: w.ns, Name: name}
	switch kind {
	case "Lease":
		ref.Namespace = operators
	case "PriorityClass":
		ref.Namespace, ref.Name = "", w.ns+"-"+name
	case "Namespace":
		ref.Namespace = ""
	}
	return ref
}

func (w *world) get(object string) *unstructured.Unstructured {
	w.Helper()
	found, err := plane.Find(w.Context(), w.ref(object))
	w.must(err)
	return found
}

func (w *world) list(kind, selector string) []*unstructured.Unstructured {
	w.Helper()
	found, err := plane.Read(w.Context(), w.ref(kind), selector)
	w.must(err)
	return found
}

// text is empty where the object or the field is missing.
func text(object *unstructured.Unstructured, path ...string) string {
	if object != nil {
		if value, found, _ := unstructured.NestedFieldNoCopy(object.Object, path...); found {
			return fmt.Sprint(value)
		}
	}
	return ""
}

func (w *world) patch(object, format string, args ...any) {
	w.Helper()
	patch, err := yaml.YAMLToJSON(fmt.Appendf(nil, format, args...))
	w.must(err)
	_, err = plane.Patch(w.Context(), w.ref(object), types.MergePatchType, patch)
	w.must(err)
}

func (w *world) delete(object string) {
	w.Helper()
	w.must(plane.Delete(w.Context(), w.ref(object), w.get(object).GetUID()))
}

func (w *world) deleteInForeground(name string) {
	w.Helper()
	w.must(plane.Core.RESTClient().Delete().AbsPath("/apis", apiVersions["Web"], "namespaces", w.ns, "webs", name).
		Param("propagationPolicy", string(metav1.DeletePropagationForeground)).Do(w.Context()).Error())
}

// until waits for check to have nothing to complain of.
func (w *world) until(check func() error) {
	w.Helper()
	w.within(*patience, check)
}

// within counts its limit from the last fault, since a sweep may restart the operator many times.
func (w *world) within(limit time.Duration, check func() error) {
	w.Helper()
	for {
		var complaint error
		faults := w.faults.Load()
		err := sandbox.Until(w.Context(), limit, func() (bool, error) {
			if complaint = check(); complaint != nil {
				time.Sleep(pause)
			}
			return complaint == nil, nil
		})
		if err == nil {
			return
		} else if w.faults.Load() == faults {
			w.Fatalf("%v: %v", err, complaint)
		}
	}
}

func expect(what string, got, want any) error {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		return fmt.Errorf("%s is %v, want %v", what, got, want)
	}
	return nil
}
