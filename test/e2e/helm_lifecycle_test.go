package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/opwright/opwright/internal/kit/sandbox"
)

func TestHelmLifecycle(t *testing.T) {
	w := helmWorld(t, settings, credentials, service, workload)
	w.write("chart/templates/NOTES.txt", "Log in with {{ .Values.token }}")
	o := w.install("{greeting: one}", often)
	w.is("ConfigMap a", ".data.greeting", "one")
	w.reports("Web a", "Initialized=True")
	w.reports("Web a", "Deployed=True/InstallSuccessful")
	w.is("Web a", ".metadata.finalizers[*]", finalizer)
	w.is("Web a", ".status.deployedRelease.name", "a")
	w.is("Web a", ".status.observedGeneration", "1")
	w.is("Service a", ".metadata.ownerReferences[*]['kind','name','controller','blockOwnerDeletion']", "Web a true true")
	w.is("Service a", ".metadata.labels", `{"app.kubernetes.io/managed-by":"Helm","helm.sdk.operatorframework.io/chart":"web"}`)
	w.is("Service a", ".metadata.annotations", `{"meta.helm.sh/release-name":"a","meta.helm.sh/release-namespace":"$NS"}`)
	w.is("Service a", ".metadata.managedFields[*].manager", "helm-operator")
	w.is("Secret sh.helm.release.v1.a.v1", ".metadata.ownerReferences[*].name", "a")
	o.rests()

	untouched := w.keeps("Deployment a", "Service a", "Secret a")
	w.change("a", "{greeting: two}")
	w.is("ConfigMap a", ".data.greeting", "two")
	w.reports("Web a", "Deployed=True/UpgradeSuccessful")
	w.tells("Upgraded", "web-controller", "spec.greeting changed by kubectl")
	w.history("a", "1 superseded, 2 deployed")
	untouched()

	w.contains("helm history", w.helm("history", "a"), "superseded", "deployed", "web-1.0.0", "Upgrade complete")
	w.contains("helm get", w.helm("get", "all", "a"), "greeting: two", "# Source: web/templates/all.yaml", "Log in with not-for-status")
	if manifest := w.helm("get", "manifest", "a"); strings.Contains(manifest, "ownerReferences") {
		t.Errorf("the stored manifest has the operator's marks:\n%s", manifest)
	}
	o.restart(often).rests()
	w.hides("Web a", "not-for-status")

	w.delete("Web a")
	w.goes("Web a", "Deployment a", "Service a", "Secret a", "ConfigMap a")
	w.equal("the history", w.revisions("a"), "")
}

func TestHelmMissingOrEmptiedSpecMeansDefaults(t *testing.T) {
	w := helmWorld(t, settings)
	w.install("{greeting: one}")
	w.change("a", "{greeting: null}")
	w.is("ConfigMap a", ".data.greeting", "hello")
	w.create("{apiVersion: $GROUP/v1, kind: Web, metadata: {name: bare}}")
	w.ready("bare")
	w.is("ConfigMap bare", ".data.greeting", "hello")
}

func TestHelmReleasesChangesThatLeaveTheManifestAlone(t *testing.T) {
	w := helmWorld(t, settings)
	w.install("{}")
	w.change("a", "{unused: 1}")
	w.history("a", "1 superseded, 2 deployed")
	w.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.1}")
	w.tells("Upgraded", "revision 3", "the chart changed")
	w.write("chart/templates/hook.yaml", job("migrate", "pre-upgrade"))
	w.tells("Upgraded", "revision 4")
	w.equal("runs of the new hook", w.created("jobs", "a-migrate"), 1)
}

func TestHelmIgnoresEditsThatChangeNoInput(t *testing.T) {
	w := helmWorld(t, settings)
	o := w.install("{}")
	w.settles()
	passes, writes := o.passes(""), len(w.writes())
	w.patchAs("other", "Web a", "status", "{status: {note: mine}}")
	w.settles()
	w.equal("passes after a status update", o.passes(""), passes)
	w.patch("Web a", "{metadata: {labels: {team: x}}}")
	w.write("chart/values.yaml", defaults)
	w.settles()
	w.equal("writes", len(w.writes()), writes)
}

func TestHelmKeepsWhatOthersWroteInStatus(t *testing.T) {
	w := helmWorld(t, settings)
	w.web("a", "{}")
	w.patchAs("other", "Web a", "status", `{status: {note: mine, conditions: [{type: Theirs, status: "True", extra: 1}]}}`)
	w.start()
	w.ready("a")
	since := w.field("Web a", `.status.conditions[?(@.type=="Deployed")].lastTransitionTime`)
	w.change("a", "{greeting: two}")
	w.is("Web a", ".status.note", "mine")
	w.is("Web a", ".status.conditions[0]", `{"extra":1,"status":"True","type":"Theirs"}`)
	w.is("Web a", `.status.conditions[?(@.type=="Deployed")].lastTransitionTime`, since)
}

func TestHelmRestsWhenTheCRDPrunesItsStatus(t *testing.T) {
	w := newWorld(t)
	w.ownGroup()
	w.create(strings.Replace(crd(w.group, "Web"), anyContent, `{type: object, properties: {spec: `+anyContent+`, status: {type: object, properties: {
	  conditions: {type: array, items: {type: object, properties: {type: {type: string}, status: {type: string}}}}}}}}`, 1))
	w.chart(settings)
	w.watch("")
	w.install("{}", often).rests()
}

func TestHelmReadyFollowsTheWorkloadsWithoutHoldingAWorker(t *testing.T) {
	w := helmWorld(t, workload)
	w.start("--max-concurrent-reconciles=1")
	w.web("slow", "{simulate: hold}")
	w.reports("Web slow", "Ready=False/Progressing", "Deployment $NS/slow")
	w.reports("Web slow", "Deployed=True")
	w.web("quick", "{}")
	w.ready("quick")
	w.patchAs("kube-controller-manager", "Deployment slow", "status", `{status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1,
	  readyReplicas: 1, availableReplicas: 1, conditions: [{type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]}}`)
	w.ready("slow")
	w.patchAs("kube-controller-manager", "Deployment slow", "status", "{status: {readyReplicas: 0, availableReplicas: 0}}")
	w.reports("Web slow", "Ready=False/Progressing")
	w.history("slow", "1 deployed")
}

func TestHelmPause(t *testing.T) {
	w := helmWorld(t, settings)
	w.install("{}")
	w.annotate("Web a", "opwright.io/paused", `"true"`)
	w.reports("Web a", "Paused=True")
	w.patch("Web a", "{spec: {greeting: two}}")
	w.patch("ConfigMap a", "{data: {greeting: tampered}}")
	w.settles()
	w.is("ConfigMap a", ".data.greeting", "tampered")
	w.is("Web a", ".status.observedGeneration", "1")
	w.annotate("Web a", "opwright.io/paused", "null")
	w.becomes("ConfigMap a", ".data.greeting", "two")
	w.ready("a")
	w.equal("the Paused condition", w.condition("Web a", "Paused").Type, "")

	w.annotate("Web a", "opwright.io/paused", `"true"`)
	w.delete("Web a")
	w.goes("Web a", "ConfigMap a")
}

func TestHelmHistoryIsBounded(t *testing.T) {
	w := helmWorld(t, settings)
	w.install("{}", "--max-history=3")
	for _, greeting := range []string{"b", "c", "d", "e"} {
		w.change("a", "{greeting: "+greeting+"}")
	}
	w.history("a", "3 superseded, 4 superseded, 5 deployed")
}

func TestHelmHistoryOfZeroKeepsAll(t *testing.T) {
	w := helmWorld(t, settings)
	w.install("{}", "--max-history=0")
	w.change("a", "{greeting: two}")
	w.change("a", "{greeting: three}")
	w.history("a", "1 superseded, 2 superseded, 3 deployed")
}

func TestHelmChartMayBeAnArchive(t *testing.T) {
	w := helmWorld(t, settings)
	w.helm("package", "chart")
	w.must(os.RemoveAll(filepath.Join(w.dir, "chart")))
	w.write("watches.yaml", "- {group: $GROUP, version: v1, kind: Web, chart: web-1.0.0.tgz}")
	w.install("{}")
	w.is("ConfigMap a", ".data.greeting", "hello")
}

func TestHelmSubchartsFollowEachResourcesValues(t *testing.T) {
	w := helmWorld(t, settings)
	w.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0, dependencies: [{name: db, version: 1.0.0, condition: db.enabled}]}")
	w.write("chart/charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}")
	w.write("chart/charts/db/values.yaml", "{size: 1}")
	w.write("chart/charts/db/templates/db.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}-db"}, data: {size: "{{ .Values.size }}"}}`)
	w.install("{db: {enabled: false}}")
	w.web("b", "{db: {enabled: true, size: 12345678}}")
	w.ready("b")
	w.is("ConfigMap b-db", ".data.size", "12345678")
	w.equal("the subchart of a", w.get("ConfigMap a-db") == nil, true)
	w.change("b", "{db: {enabled: false}}")
	w.goes("ConfigMap b-db")
}

func TestHelmOverrides(t *testing.T) {
	w := helmWorld(t, `
apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data: {values: {{ pick .Values "flag" "count" "text" "hosts" "nested" | toJson | quote }}}`)
	w.watch(`overrideValues: {flag: false, count: 3, text: "3", hosts: "${HOSTS}", nested.over: '{{ env "HOSTS" | upper }}'}`)
	w.env = []string{"HOSTS=first.example,second.example"}
	w.install("{flag: true, nested: {over: mine, other: mine}}")
	w.is("ConfigMap a", ".data.values",
		`{"count":3,"flag":false,"hosts":"first.example,second.example","nested":{"other":"mine","over":"FIRST.EXAMPLE,SECOND.EXAMPLE"},"text":"3"}`)
	w.tells("OverrideValuesInUse", "Warning web-controller", `"hosts"`, "****")
	w.hides("Web a", "first.example", "FIRST.EXAMPLE")
}

func TestHelmInstallsCRDsAndLeavesThem(t *testing.T) {
	w := helmWorld(t, "{apiVersion: $NS.gadgets.example.com/v1, kind: Gadget, metadata: {name: a}, spec: {size: 1}}")
	w.write("chart/crds/gadget.yaml", crd("$NS.gadgets.example.com", "Gadget"))
	w.install("{}")
	w.equal("gadgets made", w.created("gadgets", "a"), 1)
	w.delete("Web a")
	w.goes("Web a")
	w.is("CustomResourceDefinition gadgets.$NS.gadgets.example.com", ".metadata.deletionTimestamp}{.spec.names.kind", "Gadget")
}

func TestHelmResourcesThatStartTogetherCreateACRDOnce(t *testing.T) {
	w := helmWorld(t, settings)
	w.write("chart/crds/gadget.yaml", crd("$NS.gadgets.example.com", "Gadget"))
	names := []string{"a", "b", "c", "d"}
	for _, name := range names {
		w.web(name, "{}")
	}
	w.start("--max-concurrent-reconciles=4")
	for _, name := range names {
		w.ready(name)
	}
	w.equal("attempts", len(slices.DeleteFunc(w.writes(), func(r sandbox.Request) bool { return r.Resource != "customresourcedefinitions" })), 1)
}

func TestHelmUndoesAllOfAKindWhenOneIsRefused(t *testing.T) {
	w := helmWorld(t, `{{ range list "before" "not_a_name" "after" }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ . }}}}
{{ end }}`)
	w.start()
	w.web("a", "{}")
	w.reports("Web a", "ReleaseFailed=True/InstallError", "not_a_name")
	for _, name := range []string{"before", "after"} {
		w.equal(name+" made", w.created("configmaps", name) > 0, true)
		w.goes("ConfigMap " + name)
	}
}

func TestHelmSeesTheClustersVersionAndAPIs(t *testing.T) {
	w := helmWorld(t, `
apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data:
  version: {{ .Capabilities.KubeVersion.Version }}
  apis: "{{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }} {{ .Capabilities.APIVersions.Has "$NS.late.example.com/v1" }}"`)
	w.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS},
	  rules: [{apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}]}`)
	w.grant(w.ns)
	w.install("{}")
	version, err := plane.Discovery.ServerVersion()
	w.must(err)
	w.is("ConfigMap a", ".data.version", version.GitVersion)
	w.is("ConfigMap a", ".data.apis", "true false")
	w.create(crd("$NS.late.example.com", "Gadget"))
	w.becomes("ConfigMap a", ".data.apis", "true true")
	w.history("a", "1 superseded, 2 deployed")
}
