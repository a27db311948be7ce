package e2e

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/loader"
	helmkube "helm.sh/helm/v4/pkg/kube"
	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"

	"encoding/json"

	"k8s.io/apimachinery/pkg/types"

	helmchart "helm.sh/helm/v4/pkg/chart"

	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/status"
)

// oracle is Helm itself, run in this process, for the release a in a world's namespace.
type oracle struct {
	w      *world
	config *action.Configuration
}

func (w *world) newOracle() *oracle {
	flags := genericclioptions.NewConfigFlags(true)
	flags.KubeConfig, flags.Namespace, flags.CacheDir = &plane.Kubeconfig, &w.ns, new(w.TempDir())
	flags.WrapConfigFn = func(config *rest.Config) *rest.Config {
		config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
		return config
	}
	o := &oracle{w, action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))}
	w.must(o.config.Init(flags, w.ns, "secret"))
	return o
}

// install returns the objects that a fresh `helm install` makes, hooks included, or its refusal. It leaves nothing behind.
// Survivors are the objects that `helm uninstall` spared, other than hooks.
func (o *oracle) install(chart string, values map[string]any) (objects snapshot, survivors []kube.Ref, err error) {
	objects, survivors, err = o.try(chart, values, true)
	// Server-side apply cannot express a repeated variable. Operator SDK installs such a chart, as Helm does client-side.
	if err != nil && strings.Contains(err.Error(), "duplicate entries for key") {
		return o.try(chart, values, false)
	}
	return objects, survivors, err
}

func (o *oracle) try(chart string, values map[string]any, serverSide bool) (objects snapshot, survivors []kube.Ref, refusal error) {
	loaded, err := loader.Load(chart)
	o.w.must(err)
	// The helm command checks this before it runs the action.
	accessor, err := helmchart.NewAccessor(loaded)
	o.w.must(err)
	if err := action.CheckDependencies(loaded, accessor.MetaDependencies()); err != nil {
		return nil, nil, err
	}
	install := action.NewInstall(o.config)
	install.ReleaseName, install.Namespace, install.ServerSideApply = "a", o.w.ns, serverSide
	install.WaitStrategy, install.Timeout = helmkube.HookOnlyStrategy, patience
	// The API server checks every field of an apply. Reading its schemas once more in the client would take most of the time.
	install.DisableOpenAPIValidation = true
	made, refusal := install.Run(loaded, runtime.DeepCopyJSON(values))
	installed, _ := made.(*release.Release)
	if installed == nil {
		return nil, nil, refusal
	}
	output, err := manifest.FromRelease(installed)
	if err != nil {
		return nil, nil, errors.Join(refusal, err)
	}
	refs := o.w.refsIn(output)
	objects = o.w.snapshot(refs)
	uninstall := action.NewUninstall(o.config)
	uninstall.DisableHooks, uninstall.IgnoreNotFound, uninstall.WaitStrategy, uninstall.Timeout = true, true, helmkube.HookOnlyStrategy, time.Second
	if _, err := uninstall.Run("a"); refusal == nil {
		o.w.must(err)
	}
	for ref, object := range o.w.snapshot(refs) {
		if !isHook(object) && objects[ref] != nil && object["terminating"] == nil {
			survivors = append(survivors, ref)
		}
	}
	o.w.purge(refs)
	return objects, survivors, refusal
}

// refsIn names the objects of an output whose kinds are served.
func (w *world) refsIn(output *manifest.Output) (refs []kube.Ref) {
	for _, document := range output.Documents {
		for _, object := range document.Objects() {
			if ref, err := plane.Locate(kube.RefTo(object), w.ns); err == nil && ref.Name != "" {
				refs = append(refs, ref)
			}
		}
	}
	return refs
}

// purge deletes objects and waits until they are gone.
func (w *world) purge(refs []kube.Ref) {
	w.Helper()
	for _, ref := range refs {
		w.until(ref.String()+" is purged", func() bool {
			live, err := plane.Find(w.Context(), ref)
			if live != nil {
				err = plane.Delete(w.Context(), ref, live.GetUID())
			}
			return live == nil && err == nil
		})
	}
}

// snapshot has objects without what the server assigns and without the operator's own marks.
type snapshot map[kube.Ref]map[string]any

func (w *world) snapshot(refs []kube.Ref) snapshot {
	objects := snapshot{}
	for _, ref := range refs {
		live, err := plane.Find(w.Context(), ref)
		w.must(err)
		if live != nil {
			objects[ref] = withoutAssigned(live)
		}
	}
	return objects
}

var (
	operatorMarks = []string{
		"helm.sdk.operatorframework.io/chart", "operator-sdk/primary-resource", "operator-sdk/primary-resource-type", "opwright.io/hook-run",
	}
	serverAssigned = []string{"clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort", "controller-uid", "batch.kubernetes.io/controller-uid"}
)

func withoutAssigned(live *unstructured.Unstructured) map[string]any {
	metadata := map[string]any{}
	// A Job with no labels gets those of its template, but under any operator it has the chart's label.
	if live.GetKind() == "Job" {
		inherited, _, _ := unstructured.NestedStringMap(live.Object, "spec", "template", "metadata", "labels")
		own := live.GetLabels()
		maps.DeleteFunc(own, func(key, value string) bool { return inherited[key] == value })
		live.SetLabels(own)
	}
	for field, entries := range map[string]map[string]string{"labels": live.GetLabels(), "annotations": live.GetAnnotations()} {
		for key, value := range entries {
			if !slices.Contains(operatorMarks, key) {
				_ = unstructured.SetNestedField(metadata, value, field, key)
			}
		}
	}
	if live.GetDeletionTimestamp() != nil {
		live.Object["terminating"] = true
	}
	// An aggregated role's rules follow the other roles in the cluster, in their own time.
	if live.Object["aggregationRule"] != nil {
		delete(live.Object, "rules")
	}
	delete(live.Object, "status")
	unstructured.RemoveNestedField(metadata, "annotations", "deprecated.daemonset.template.generation")
	live.Object["metadata"] = metadata
	eachField(live.Object, nil, func(parent map[string]any, path []any) {
		key := path[len(path)-1].(string)
		if parent[key] == nil {
			delete(parent, key)
		} else if slices.Contains(serverAssigned, key) && parent[key] != "None" {
			parent[key] = "assigned"
		}
	})
	return live.Object
}

func isHook(object map[string]any) bool {
	_, found, _ := unstructured.NestedString(object, "metadata", "annotations", "helm.sh/hook")
	return found
}

// eachField visits every key of every map, parents first and in order. A path has keys and positions.
func eachField(node any, path []any, visit func(parent map[string]any, path []any)) {
	switch node := node.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			below := append(slices.Clip(path), key)
			visit(node, below)
			eachField(node[key], below, visit)
		}
	case []any:
		for i := range node {
			eachField(node[i], append(slices.Clip(path), i), visit)
		}
	}
}

// differences describes, by object and path, where another snapshot is not this one.
func (s snapshot) differences(other snapshot) map[string]string {
	found := map[string]string{}
	var compare func(path string, want, got any)
	compare = func(path string, want, got any) {
		wantMap, isMap := want.(map[string]any)
		gotMap, _ := got.(map[string]any)
		wantList, isList := want.([]any)
		gotList, _ := got.([]any)
		switch {
		case reflect.DeepEqual(want, got):
		case isMap && wantMap != nil && gotMap != nil:
			for _, key := range slices.Concat(slices.Collect(maps.Keys(wantMap)), slices.Collect(maps.Keys(gotMap))) {
				compare(path+"."+key, wantMap[key], gotMap[key])
			}
		case isList && len(wantList) == len(gotList) && len(wantList) > 0:
			for i := range wantList {
				compare(fmt.Sprint(path, "[", i, "]"), wantList[i], gotList[i])
			}
		default:
			found[path] = fmt.Sprintf("%.300s, want %.300s", fmt.Sprint(got), fmt.Sprint(want))
		}
	}
	for _, ref := range slices.Concat(slices.Collect(maps.Keys(s)), slices.Collect(maps.Keys(other))) {
		compare(ref.String()+" ", s[ref], other[ref])
	}
	return found
}

func describe(differences map[string]string) string {
	var lines []string
	for _, path := range slices.Sorted(maps.Keys(differences)) {
		lines = append(lines, path+" is "+differences[path])
	}
	return strings.Join(lines, "\n")
}

// newJudgedWorld has an operator that may do anything, since what is judged is the objects that it makes.
func newJudgedWorld(t *testing.T) *world {
	w := newWorldWithoutRole(t)
	w.grant("cluster-admin")
	w.watch("")
	return w
}

// release gives the resource a this spec, and returns its Ready condition once that is true or tells of a failure.
func (w *world) release(spec map[string]any) (ready status.Condition, err error) {
	resource := w.get("Web a")
	if resource == nil {
		resource = &unstructured.Unstructured{Object: map[string]any{"apiVersion": w.group + "/v1", "kind": "Web", "spec": spec}}
		resource.SetName("a")
		resource.SetNamespace(w.ns)
		_, err = plane.Create(w.Context(), resource)
	} else {
		patch, _ := json.Marshal([]any{map[string]any{"op": "add", "path": "/spec", "value": spec}})
		_, err = plane.Patch(w.Context(), w.ref("Web a"), types.JSONPatchType, patch)
	}
	w.must(err)
	return w.outcome()
}

// outcome waits for the current spec to be deployed or to have failed. Objects that need a real cluster need not be ready.
func (w *world) outcome() (ready status.Condition, err error) {
	err = sandbox.Until(w.Context(), patience, func() (bool, error) {
		resource := w.get("Web a")
		observed, _, _ := unstructured.NestedInt64(resource.Object, "status", "observedGeneration")
		ready = status.Find(resource, "Ready")
		ended := ready.Status == "True" || ready.Reason == "Progressing" || strings.HasSuffix(ready.Reason, "Error")
		return observed == resource.GetGeneration() && ended, nil
	})
	if err != nil {
		err = fmt.Errorf("the release did not end: %v", ready)
	}
	return ready, err
}

func hasFailed(ready status.Condition) bool { return strings.HasSuffix(ready.Reason, "Error") }

// uninstall deletes the resource a, and names those of some objects that are still there after that.
func (w *world) uninstall(refs []kube.Ref) (survivors []kube.Ref) {
	w.delete("Web a")
	w.goes("Web a")
	// The hooks of earlier revisions are left to the garbage collector.
	for _, ref := range refs {
		w.until(ref.String()+" is collected", func() bool {
			live, err := plane.Find(w.Context(), ref)
			return err == nil && (live == nil || !isHook(live.Object) || len(live.GetOwnerReferences()) == 0)
		})
	}
	for ref, object := range w.snapshot(refs) {
		if object["terminating"] == nil {
			survivors = append(survivors, ref)
		}
	}
	w.purge(refs)
	return survivors
}

func sortedNames(refs []kube.Ref) (names []string) {
	for _, ref := range refs {
		names = append(names, ref.String())
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
