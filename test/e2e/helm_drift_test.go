package e2e

import (
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	kept = `
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}-kept, annotations: {helm.sh/resource-policy: " Keep"}}
data: {greeting: {{ .Values.greeting }}}
`
	gadget = `
apiVersion: v1
kind: List
items:
  - {apiVersion: $GROUP/v1, kind: Gadget, metadata: {name: {{ .Release.Name }}}, spec: {greeting: {{ .Values.greeting }}, parts: [x]}}
`
)

func TestHelmRepairsEverySortOfObject(t *testing.T) {
	for scope, env := range map[string]string{"one namespace": "WATCH_NAMESPACE=$NS", "all namespaces": "WATCH_NAMESPACE="} {
		t.Run(scope, func(t *testing.T) {
			w := newWorld(t)
			w.ownGroup()
			w.create(crd(w.group, "Web") + "---" + crd(w.group, "Gadget"))
			w.chart(settings, outside, kept, gadget)
			w.watch("")
			w.env = []string{w.expand(env)}
			o := w.install("{}")
			for range 2 {
				for object, field := range map[string]string{
					"ConfigMap a": "data.greeting", "ConfigMap a-kept": "data.greeting", "ConfigMap default/$NS-a": "data.greeting",
					"PriorityClass $NS-a": "description", "Gadget a": "spec.greeting",
				} {
					marks := w.field(object, ".metadata['labels','annotations','ownerReferences']")
					w.patch(object, "{"+strings.ReplaceAll(field, ".", ": {")+": tampered}"+strings.Repeat("}", strings.Count(field, ".")))
					w.becomes(object, "."+field, "hello")
					w.delete(object)
					w.becomes(object, "."+field, "hello")
					w.is(object, ".metadata['labels','annotations','ownerReferences']", marks)
				}
				o = o.restart()
			}
			w.tells("Repaired", "PriorityClass $NS-a", "description changed by kubectl")
			w.is("PriorityClass $NS-a", ".metadata.annotations.operator-sdk/primary-resource", "$NS/a")
			w.is("PriorityClass $NS-a", ".metadata.annotations.operator-sdk/primary-resource-type", "Web.$GROUP")
			w.history("a", "1 deployed")
		})
	}
}

func TestHelmRepairsAnObjectThatLostItsLabels(t *testing.T) {
	w := helmWorld(t, settings)
	w.install("{}")
	w.patch("ConfigMap a", "{metadata: {labels: null, annotations: null, ownerReferences: null}, data: {greeting: tampered}}")
	w.becomes("ConfigMap a", ".data.greeting}{.metadata.ownerReferences[*].name}{.metadata.annotations.meta\\.helm\\.sh/release-name", "helloaa")
	w.patch("ConfigMap a", "{data: {greeting: again}}")
	w.becomes("ConfigMap a", ".data.greeting", "hello")
}

func TestHelmLeavesWhatOthersAdd(t *testing.T) {
	w := helmWorld(t, settings, workload, gadget)
	o := w.install("{}")
	w.settles()
	passes := o.passes("dependent")
	w.patch("ConfigMap a", "{metadata: {labels: {team: x}}, data: {theirs: x}}")
	w.patch("Gadget a", "{spec: {theirs: x}}")
	w.annotate("Deployment a", "deployment.kubernetes.io/revision", `"1"`)
	w.patchAs("kube-controller-manager", "Deployment a", "scale", "{spec: {replicas: 5}}")
	w.settles()
	w.equal("passes for fields that the chart does not set", o.passes("dependent"), passes)

	w.change("a", "{greeting: two, simulate: again}")
	w.is("ConfigMap a", ".data", `{"greeting":"two","theirs":"x"}`)
	w.is("Gadget a", ".spec", `{"greeting":"two","parts":["x"],"theirs":"x"}`)
	w.is("Deployment a", ".spec.replicas", "5")
	w.change("a", "{replicas: 2}")
	w.is("Deployment a", ".spec.replicas", "2")
	w.patchAs("kubectl", "Deployment a", "scale", "{spec: {replicas: 9}}")
	w.becomes("Deployment a", ".spec.replicas", "2")
}

func TestHelmUpgradeRemovesWhatTheChartDropped(t *testing.T) {
	w := helmWorld(t, "{{ if not .Values.small }}", outside, kept, service, "{{ end }}", `
apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data: {always: x{{ if not .Values.small }}, sometimes: x{{ end }}}`)
	w.install("{}")
	w.change("a", "{small: true}")
	w.goes("Service a", "PriorityClass $NS-a", "ConfigMap default/$NS-a")
	w.is("ConfigMap a", ".data", `{"always":"x"}`)
	w.is("ConfigMap a-kept", ".data.greeting", "hello")
	w.change("a", "{small: false, greeting: back}")
	w.is("ConfigMap a-kept", ".data.greeting", "back")
}

func TestHelmKeepsOwnerReferencesThatTheChartWrote(t *testing.T) {
	w := helmWorld(t, `
apiVersion: v1
kind: ConfigMap
metadata:
  name: a
  ownerReferences: [{apiVersion: v1, kind: ServiceAccount, name: operator, uid: {{ .Values.uid }}}]`)
	w.install("{uid: "+w.field("ServiceAccount operator", ".metadata.uid")+"}", often).rests()
	w.is("ConfigMap a", ".metadata.ownerReferences[*].kind", "ServiceAccount Web")
}

func TestHelmBacksOffFromAFight(t *testing.T) {
	w := helmWorld(t, settings)
	w.install("{}")
	w.fight()
	w.reports("Web a", "FieldConflict=True", "ConfigMap $NS/a", "data.greeting", "rival")
	w.becomes("ConfigMap a", ".data.greeting", "hello")
	w.until("the fight is over", func() bool { return w.condition("Web a", "FieldConflict").Type == "" })
}

func TestHelmRestsBesideAMutatingWebhook(t *testing.T) {
	w := helmWorld(t, workload)
	w.webhook("deployments", func(object *unstructured.Unstructured, reply *admissionv1.AdmissionResponse) {
		if object.GetKind() == "Deployment" {
			reply.Patch = []byte(`[{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"mirror.example/web:1"}]`)
		}
	})
	o := w.install("{}", often)
	w.reports("Web a", "FieldConflict=True", "containers[web].image", "webhook")
	o.rests()
	o.restart(often).rests()
}

func TestHelmWithoutDependentWatchesRepairsOnlyPeriodically(t *testing.T) {
	w := helmWorld(t, settings)
	w.watch("watchDependentResources: false")
	w.install("{}")
	w.patch("ConfigMap a", "{data: {greeting: tampered}}")
	w.settles()
	w.is("ConfigMap a", ".data.greeting", "tampered")
	w.annotate("Web a", "helm.sdk.operatorframework.io/reconcile-period", "200ms")
	w.becomes("ConfigMap a", ".data.greeting", "hello")
	w.delete("ConfigMap a")
	w.appears("ConfigMap a")
	for _, request := range w.requests() {
		if request.Resource == "configmaps" && (request.Verb == "watch" || request.Verb == "list") {
			t.Errorf("it watches dependents: %s", request)
		}
	}
}

func TestHelmWatchesNoUnrelatedObject(t *testing.T) {
	w := newWorld(t)
	w.ownGroup()
	w.create(crd(w.group, "Web"))
	w.chart(settings, credentials, lookedUp, job("seed", "post-install"))
	w.watch("")
	w.env = []string{"WATCH_NAMESPACE="}
	o := w.install("{}")
	for _, request := range w.requests() {
		selective := strings.Contains(request.URI, "labelSelector=") || strings.Contains(request.URI, "fieldSelector=metadata.name")
		if (request.Verb == "watch" || request.Verb == "list") && request.Resource != "webs" && !selective {
			t.Errorf("it reads a whole kind: %s", request)
		}
	}
	w.delete("Web a")
	w.goes("Web a")
	w.until("its watches end with its last resource", func() bool { return o.metric("opwright_watches") == 0 })
}

const account = `{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, labels: {greeting: {{ .Values.greeting }}}}, imagePullSecrets: [{name: ours}]}`

func TestHelmKeepsAListItemThatThePlatformPutsBack(t *testing.T) {
	w := helmWorld(t, account)
	o := w.install("{}")
	add := func(name string) {
		w.patchAs("platform", "ServiceAccount a", "", "{imagePullSecrets: [{name: ours}, {name: "+name+"}]}")
	}
	for range 2 {
		add("registry")
		w.becomes("ServiceAccount a", ".imagePullSecrets[*].name", "ours")
	}
	add("registry")
	w.reports("Web a", "FieldConflict=True", "ServiceAccount $NS/a keeps imagePullSecrets[registry]")
	o.restart()
	w.change("a", "{greeting: two}")
	w.is("ServiceAccount a", ".imagePullSecrets[*].name", "ours registry")
	add("registry}, {name: stray")
	w.becomes("ServiceAccount a", ".imagePullSecrets[*].name", "ours registry")
}

func TestHelmKeepsListItemsThatItFindsAtASwap(t *testing.T) {
	w := helmWorld(t, account)
	w.asOperatorSDK("{}", []string{"ServiceAccount a"})
	w.patch("ServiceAccount a", "{imagePullSecrets: [{name: ours}, {name: theirs}]}")
	o := w.start()
	w.reports("Web a", "FieldConflict=True", "imagePullSecrets[theirs]")
	o.restart().Kill()
	w.patch("ServiceAccount a", "{imagePullSecrets: [{name: ours}, {name: theirs}, {name: later}]}")
	w.start()
	w.becomes("ServiceAccount a", ".imagePullSecrets[*].name", "ours theirs")
}

func TestHelmRestsBesideAWebhookThatAddsAContainer(t *testing.T) {
	w := helmWorld(t, workload)
	w.webhook("deployments", func(object *unstructured.Unstructured, reply *admissionv1.AdmissionResponse) {
		if object.GetKind() == "Deployment" && object.GetResourceVersion() == "" {
			reply.Patch = []byte(`[{"op":"add","path":"/spec/template/spec/containers/0","value":{"name":"proxy","image":"example.com/proxy:1"}}]`)
		}
	})
	w.install("{}", often).restart(often).rests()
	w.change("a", "{replicas: 2}")
	w.is("Deployment a", ".spec.template.spec.containers[*].name", "proxy web")
	w.equal("the conflict", w.condition("Web a", "FieldConflict").Message, "")
}

func TestHelmPollsForReadinessWithoutStoppingThePeriod(t *testing.T) {
	w := helmWorld(t, settings, workload)
	w.watch("watchDependentResources: false")
	// The period is a little longer than the poll.
	w.install("{}", "--reconcile-period=12s")
	w.patch("Web a", "{spec: {simulate: hold, replicas: 2}}")
	w.reports("Web a", "Ready=False/Progressing")
	w.patch("ConfigMap a", "{data: {greeting: tampered}}")
	w.becomes("ConfigMap a", ".data.greeting", "hello")
}
