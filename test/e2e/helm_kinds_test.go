package e2e

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kube"
)

const monitor = `{{ if .Values.monitor }}{apiVersion: $NS.example.com/v1, kind: Gadget, metadata: {name: a}}{{ end }}`

func TestHelmOutlivesACRD(t *testing.T) {
	w := helmWorld(t, service, monitor, job("verify", "post-upgrade"))
	const definition = "CustomResourceDefinition gadgets.$NS.example.com"
	w.mayBeRefused = true
	w.create(crd("$NS.example.com", "Gadget"))
	w.install("{monitor: true}")
	w.delete(definition)
	w.reports("Web a", "Ready=False", "Gadget")
	w.goes(definition)
	w.create(crd("$NS.example.com", "Gadget"))
	w.ready("a")

	w.delete(definition)
	w.goes(definition)
	w.patch("Web a", "{spec: {monitor: false, port: 81, hook: fail}}")
	w.history("a", "1 superseded, 2 failed, 3 deployed")
	w.is("Service a", ".spec.ports[0].port", "80")
	w.change("a", "{hook: run}")
}

func TestHelmFollowsAnObjectWhoseVersionIsDropped(t *testing.T) {
	w := helmWorld(t, `{apiVersion: $NS.example.com/v1beta1, kind: Gadget, metadata: {name: a}, spec: {size: 1}}`)
	old := "    - {name: v1beta1, served: true, storage: false, schema: {openAPIV3Schema: " + anyContent + "}}\n"
	w.create(strings.Replace(crd("$NS.example.com", "Gadget"), "Namespaced", "Cluster", 1) + old)
	w.install("{}")
	w.patch("CustomResourceDefinition gadgets.$NS.example.com",
		"{spec: {versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: "+anyContent+"}}]}}")
	gadget := kube.Ref{APIVersion: w.ns + ".example.com/v1", Kind: "Gadget", Name: "a"}
	_, err := plane.Patch(t.Context(), gadget, types.MergePatchType, []byte(`{"spec":{"size":2}}`))
	w.must(err)
	w.until("the edit is undone", func() bool {
		live, _ := plane.Find(t.Context(), gadget)
		return fmt.Sprint(live.Object["spec"]) == "map[size:1]"
	})
	w.delete("Web a")
	w.goes("Web a")
	left, err := plane.Find(t.Context(), gadget)
	w.must(err)
	w.equal("whether the object is left", left != nil, false)
}

func TestHelmLeavesACRDOfAnotherVersion(t *testing.T) {
	w := helmWorld(t, settings)
	w.create(crd("$NS.example.com", "Gadget"))
	w.write("chart/crds/gadget.yaml", strings.Replace(crd("$NS.example.com", "Gadget"), "name: v1,", "name: v2,", 1))
	w.install("{}")
	w.is("CustomResourceDefinition gadgets.$NS.example.com", ".spec.versions[*].name", "v1")
}

func TestHelmFindsNothingOfAKindThatAServedVersionLacks(t *testing.T) {
	w := helmWorld(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {found: "{{ len (lookup .Values.api "Absent" "" "x") }}"}}`)
	w.install("{api: $GROUP/v1}")
	w.is("ConfigMap a", ".data.found", "0")
	w.patch("Web a", "{spec: {api: nowhere.example.com/v1}}")
	w.reports("Web a", "Irreconcilable=True", "does not serve Absent")
}

func TestHelmTriesARefusedWatchAgain(t *testing.T) {
	w := helmWorld(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a},
	  data: {found: "{{ len (lookup "v1" "Endpoints" .Release.Namespace "db") | min 1 }}"}}`)
	w.mayBeRefused = true
	allow := func(name, verbs string) {
		w.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS-` + name + `},
		  rules: [{apiGroups: [""], resources: [endpoints], verbs: [` + verbs + `]}]}`)
		w.grant(w.ns + "-" + name)
	}
	allow("read", "get")
	o := w.install("{}")
	w.until("the refusal is logged", func() bool { return strings.Contains(o.Output(), "only at periodic passes") })
	allow("follow", "list, watch")
	w.create("{apiVersion: v1, kind: Endpoints, metadata: {name: db}}")
	w.becomes("ConfigMap a", ".data.found", "1")
}

func TestOnlyOneEntryFinalizesAResourceOfSeveralVersions(t *testing.T) {
	w := newWorld(t)
	w.ownGroup()
	w.create(crd(w.group, "Web") + "    - {name: v2, served: true, storage: false, subresources: {status: {}}, schema: {openAPIV3Schema: " + anyContent + "}}")
	w.chart(settings)
	w.write("watches.yaml", "- {group: $GROUP, version: v1, kind: Web, chart: chart}\n- {group: $GROUP, version: v2, kind: Web, chart: chart}")
	o := w.start()
	w.web("a", "{}", "finalizers: [example.com/hold]")
	w.ready("a")
	w.delete("Web a")
	w.becomes("Web a", ".metadata.finalizers[*]", "example.com/hold")
	w.settles()
	w.equal("passes of the second entry", o.metric(`opwright_passes_total\{.*controller="web.v2`), 0)
}
