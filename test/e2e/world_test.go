package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/status"
)

const (
	patience = 60 * time.Second
	rbac     = "rbac.authorization.k8s.io/v1"
)

var worlds atomic.Int32

// world is one test's namespace, service account and project folder.
type world struct {
	*testing.T
	ns, group, dir string
	account        *sandbox.Account
	// runtime is the program that start runs, and env what it adds to its environment.
	runtime string
	env     []string
	// mayBeRefused lets the operator ask for more than its role allows.
	mayBeRefused bool
	operators    []*operator
}

func newWorld(t *testing.T) *world {
	w := newWorldWithoutRole(t)
	w.grant("operator")
	return w
}

func newWorldWithoutRole(t *testing.T) *world {
	t.Parallel()
	return newSerialWorld(t)
}

// newSerialWorld is for a test that must have the cluster to itself.
func newSerialWorld(t *testing.T) *world {
	w := &world{T: t, ns: fmt.Sprint("t", worlds.Add(1)), group: sharedGroup, dir: t.TempDir(), runtime: "helm-operator"}
	w.create("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")
	w.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: operator}}")
	var err error
	w.account, err = plane.Account(t.Context(), w.ns, "operator")
	w.must(err)
	w.until("the namespace admits pods", func() bool { return w.get("ServiceAccount default") != nil })
	t.Cleanup(w.close)
	return w
}

func (w *world) grant(clusterRole string) {
	w.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS-` + clusterRole + `},
	  roleRef: {kind: ClusterRole, name: ` + clusterRole + `}, subjects: [{kind: ServiceAccount, name: operator, namespace: $NS}]}`)
}

// ownGroup gives the test kinds that no other test's operator sees.
func (w *world) ownGroup() { w.group = w.ns + "." + sharedGroup }

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) expand(text string) string {
	return strings.NewReplacer("$NS", w.ns, "$GROUP", w.group, "\t", "  ").Replace(text)
}

func (w *world) write(name, text string) {
	w.Helper()
	path := filepath.Join(w.dir, name)
	w.must(os.MkdirAll(filepath.Dir(path), 0o755))
	w.must(os.WriteFile(path, []byte(w.expand(text)), 0o644))
}

func (w *world) create(documents string) {
	w.Helper()
	// A stream that starts with a brace would be taken for JSON.
	err := plane.CreateAll(w.Context(), w.ns, "---\n"+w.expand(documents))
	w.must(err)
}

// web creates a resource. More is further YAML for its metadata.
func (w *world) web(name, spec string, more ...string) {
	w.Helper()
	w.create(fmt.Sprintf("{apiVersion: $GROUP/v1, kind: Web, metadata: {name: %s}, spec: %s}", strings.Join(append([]string{name}, more...), ", "), spec))
}

// ref reads "Kind name" or "Kind namespace/name".
func (w *world) ref(object string) kube.Ref {
	w.Helper()
	kind, name, _ := strings.Cut(w.expand(object), " ")
	ref := kube.Ref{APIVersion: "v1", Kind: kind, Name: name}
	if namespace, name, found := strings.Cut(name, "/"); found {
		ref.Namespace, ref.Name = namespace, name
	}
	if version, known := map[string]string{
		"Web": w.group + "/v1", "Site": w.group + "/v1", "Gadget": w.group + "/v1", "Job": "batch/v1", "Lease": "coordination.k8s.io/v1",
		"Deployment": "apps/v1", "StatefulSet": "apps/v1", "PriorityClass": "scheduling.k8s.io/v1",
		"CustomResourceDefinition": "apiextensions.k8s.io/v1",
		"Role":                     rbac, "RoleBinding": rbac, "ClusterRole": rbac, "ClusterRoleBinding": rbac,
	}[kind]; known {
		ref.APIVersion = version
	}
	ref, err := plane.Locate(ref, w.ns)
	w.must(err)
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

// field is a JSONPath's text, or empty where the object or the field is missing.
func (w *world) field(object, path string) string {
	w.Helper()
	var text strings.Builder
	if found := w.get(object); found != nil {
		parsed := jsonpath.New("").AllowMissingKeys(true)
		w.must(parsed.Parse("{" + path + "}"))
		w.must(parsed.Execute(&text, found.Object))
	}
	return text.String()
}

func (w *world) secret(name, key string) string {
	w.Helper()
	value, err := base64.StdEncoding.DecodeString(w.field("Secret "+name, ".data."+strings.ReplaceAll(key, ".", `\.`)))
	w.must(err)
	return string(value)
}

func (w *world) toJSON(text string) []byte {
	w.Helper()
	converted, err := yaml.YAMLToJSON([]byte(w.expand(text)))
	w.must(err)
	return converted
}

func (w *world) patch(object, patch string) {
	w.Helper()
	_, err := plane.Patch(w.Context(), w.ref(object), types.MergePatchType, w.toJSON(patch))
	w.must(err)
}

// patchAs writes as another field manager would, to a subresource if one is named.
func (w *world) patchAs(manager, object, subresource, patch string) {
	w.Helper()
	w.must(plane.Core.RESTClient().Patch(types.MergePatchType).AbsPath(w.url(object), subresource).
		Param("fieldManager", manager).Body(w.toJSON(patch)).Do(w.Context()).Error())
}

func (w *world) url(object string) string {
	ref := w.ref(object)
	mapping, err := plane.Mapping(ref.GVK())
	w.must(err)
	prefix := "/apis/"
	if ref.APIVersion == "v1" {
		prefix = "/api/"
	}
	if prefix += ref.APIVersion; ref.Namespace != "" {
		prefix += "/namespaces/" + ref.Namespace
	}
	return prefix + "/" + mapping.Resource.Resource + "/" + ref.Name
}

func (w *world) annotate(object, key, value string) {
	w.Helper()
	w.patch(object, fmt.Sprintf("{metadata: {annotations: {%s: %s}}}", key, value))
}

func (w *world) delete(object string) {
	w.Helper()
	w.deleteWith(metav1.DeletePropagationBackground, object)
}

func (w *world) deleteWith(policy metav1.DeletionPropagation, object string) {
	w.Helper()
	w.must(plane.Core.RESTClient().Delete().AbsPath(w.url(object)).Param("propagationPolicy", string(policy)).Do(w.Context()).Error())
}

func (w *world) until(what string, holds func() bool) {
	w.Helper()
	if err := sandbox.Until(w.Context(), patience, func() (bool, error) { return holds(), nil }); err != nil {
		w.Fatalf("%s: %v", what, err)
	}
}

// becomes waits for a field to have a value.
func (w *world) becomes(object, path, want string) {
	w.Helper()
	var got string
	if sandbox.Until(w.Context(), patience, func() (bool, error) { got = w.field(object, path); return got == w.expand(want), nil }) != nil {
		w.Fatalf("%s has %s = %q, want %q", object, path, got, want)
	}
}

func (w *world) is(object, path, want string) {
	w.Helper()
	w.equal(object+" "+path, w.field(object, path), w.expand(want))
}

func (w *world) equal(what string, got, want any) {
	w.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.Errorf("%s is %v, want %v", what, got, want)
	}
}

func (w *world) contains(what, text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, w.expand(part)) {
			w.Errorf("%s lacks %q: %s", what, w.expand(part), text)
		}
	}
}

func (w *world) appears(objects ...string) {
	w.Helper()
	for _, object := range objects {
		w.until(object+" exists", func() bool { return w.get(object) != nil })
	}
}

func (w *world) goes(objects ...string) {
	w.Helper()
	for _, object := range objects {
		w.until(object+" is gone", func() bool { return w.get(object) == nil })
	}
}

// keeps returns a check that objects have been neither replaced nor, outside their metadata, changed.
func (w *world) keeps(objects ...string) func() {
	state := func(object string) string {
		return w.field(object, ".metadata.uid}{.metadata.generation}{.data}{.spec")
	}
	before := map[string]string{}
	for _, object := range objects {
		w.appears(object)
		before[object] = state(object)
	}
	return func() {
		w.Helper()
		for object := range before {
			w.equal(object, state(object), before[object])
		}
	}
}

func (w *world) condition(object, kind string) status.Condition {
	w.Helper()
	if found := w.get(object); found != nil {
		return status.Find(found, kind)
	}
	return status.Condition{}
}

// reports waits for a condition, given like "Ready=False/Progressing", on the current generation. Its message must have all the parts.
func (w *world) reports(object, want string, parts ...string) {
	w.Helper()
	kind, _, _ := strings.Cut(want, "=")
	var got status.Condition
	err := sandbox.Until(w.Context(), patience, func() (bool, error) {
		found := w.get(object)
		if found == nil {
			return false, nil
		}
		observed, has, _ := unstructured.NestedInt64(found.Object, "status", "observedGeneration")
		got = status.Find(found, kind)
		current := !has || observed == found.GetGeneration()
		return current && strings.HasPrefix(fmt.Sprintf("%s=%s/%s", got.Type, got.Status, got.Reason), want), nil
	})
	if err != nil {
		w.Fatalf("%s does not report %s:\n%s", object, want, w.field(object, ".status"))
	}
	w.contains("the message of "+kind, got.Message, parts...)
}

func (w *world) ready(name string) { w.Helper(); w.reports("Web "+name, "Ready=True") }

// change patches a resource's spec and waits until that has been acted on.
func (w *world) change(name, spec string) {
	w.Helper()
	w.patch("Web "+name, "{spec: "+spec+"}")
	w.ready(name)
}

// fight edits a dependent as a rival would, until its resource names the conflict.
func (w *world) fight() {
	w.Helper()
	w.until("the fight is named", func() bool {
		w.patchAs("rival", "ConfigMap a", "", "{data: {greeting: mine}}")
		return w.condition("Web a", "FieldConflict").Type != ""
	})
}

func (w *world) events(reason string) (messages []string) {
	events, err := plane.Core.Events(w.ns).List(w.Context(), metav1.ListOptions{})
	w.must(err)
	for _, e := range events.Items {
		if reason == "" || e.Reason == reason {
			messages = append(messages, describeEvent(e))
		}
	}
	return messages
}

func describeEvent(e corev1.Event) string {
	return e.Type + " " + e.Source.Component + ": " + e.Message
}

// tells waits for an event that has all these parts.
func (w *world) tells(reason string, parts ...string) {
	w.Helper()
	err := sandbox.Until(w.Context(), patience, func() (bool, error) {
		for _, message := range w.events(reason) {
			found := true
			for _, part := range parts {
				found = found && strings.Contains(message, w.expand(part))
			}
			if found {
				return true, nil
			}
		}
		return false, nil
	})
	if err != nil {
		w.Fatalf("no %s event has %q: %q", reason, parts, w.events(""))
	}
}

// hides checks that values show neither in a resource's status, nor in events, logs or metrics.
func (w *world) hides(object string, values ...string) {
	w.Helper()
	places := map[string]string{"the status": w.field(object, ".status"), "events": fmt.Sprint(w.events(""))}
	for _, o := range w.operators {
		places["the log"] += o.Output()
	}
	_, places["the metrics"] = w.operators[len(w.operators)-1].fetch("/metrics")
	for place, text := range places {
		for _, value := range values {
			if strings.Contains(text, value) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(value))) {
				w.Errorf("%q shows in %s", value, place)
			}
		}
	}
}
