package e2e

import (
	"net/http"
	"os"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	namedClaim = `
{{- range .Values.claims }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ . }}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
{{- end }}
`
	database = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: {{ .Release.Name }}}
spec:
  serviceName: {{ .Values.serviceName | default "one" }}
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: example.com/db:1}]}}
`
)

// claimForAdoption makes a claim as the operator's own message advises for one that is to join the release.
func (w *world) claimForAdoption(name string) {
	w.create(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: ` + name + `, labels: {app.kubernetes.io/managed-by: Helm},
	  annotations: {meta.helm.sh/release-name: a, meta.helm.sh/release-namespace: $NS}},
	  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
}

func TestHelmFailedUpgradeDeletesOnlyWhatItCreated(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		t.Run(map[bool]string{false: "in one process", true: "with a kill after each write"}[restarts], func(t *testing.T) {
			w := helmWorld(t, namedClaim, job("verify", "post-upgrade"))
			o := w.install("{claims: [old]}")
			w.claimForAdoption("theirs")
			intact := w.keeps("PersistentVolumeClaim old", "PersistentVolumeClaim theirs")
			await := w.until
			if restarts {
				o.Kill()
				await = w.killAfterEachWrite()
			}
			w.patch("Web a", "{spec: {claims: [new, theirs], hook: fail}}")
			await("the rollback", func() bool { return w.condition("Web a", "ReleaseFailed").Status == "True" })
			w.goes("PersistentVolumeClaim new")
			intact()

			// Neither a later upgrade nor the uninstall may finish what the failure did not.
			w.patch("Web a", "{spec: {claims: [old], hook: run, greeting: two}}")
			await("the next upgrade", func() bool { return w.condition("Web a", "Ready").Status == "True" })
			intact()
			w.delete("Web a")
			await("the uninstall", func() bool { return w.get("Web a") == nil })
			w.goes("PersistentVolumeClaim old")
			w.is("PersistentVolumeClaim theirs", ".metadata.name}{.metadata.ownerReferences", "theirs")
		})
	}
}

func TestHelmFailedInstallLeavesAClaimThatWasThere(t *testing.T) {
	w := helmWorld(t, namedClaim, service)
	w.claimForAdoption("theirs")
	w.start()
	w.web("a", "{claims: [new, theirs], port: 99999}")
	w.reports("Web a", "ReleaseFailed=True/InstallError")
	w.goes("PersistentVolumeClaim new")
	w.delete("Web a")
	w.goes("Web a")
	w.is("PersistentVolumeClaim theirs", ".metadata.name}{.metadata.ownerReferences", "theirs")
}

func TestHelmPrunesAfterThePostHooks(t *testing.T) {
	w := helmWorld(t, namedClaim, job("copy", "post-upgrade"))
	w.install("{claims: [old]}")
	w.patch("Web a", "{spec: {claims: [new], hook: hold}}")
	w.reports("Web a", "Ready=False/WaitingForHook")
	w.is("PersistentVolumeClaim old", ".metadata.name", "old")
	w.finishJob("a-copy")
	w.ready("a")
	w.is("PersistentVolumeClaim old", ".metadata.name", "")
}

func TestHelmRefusesAChartThatLostASubchart(t *testing.T) {
	w := helmWorld(t, settings)
	w.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0, dependencies: [{name: db, version: 1.0.0}]}")
	w.write("chart/charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}")
	w.write("chart/charts/db/templates/claim.yaml", namedClaim)
	w.install("{db: {claims: [data]}}").Kill()
	w.must(os.RemoveAll(w.path("chart/charts")))
	w.start()
	w.reports("Web a", "Irreconcilable=True", "depends on db", "helm dependency build")
	w.is("PersistentVolumeClaim data", ".metadata.name", "data")
}

func TestHelmImmutableChangeTouchesNothingUntilTheWayIsClear(t *testing.T) {
	w := helmWorld(t, settings, database, job("migrate", "pre-upgrade"))
	w.install("{}")
	w.patch("Web a", "{spec: {greeting: two, serviceName: two}}")
	w.reports("Web a", "ReleaseFailed=True/UpgradeError", "StatefulSet $NS/a", "opwright.io/skip-dry-run")
	w.is("ConfigMap a", ".data.greeting", "hello")
	w.equal("runs of the hook", w.created("jobs", "a-migrate"), 0)
	w.equal("the history", w.revisions("a"), "1 deployed")

	w.deleteWith(metav1.DeletePropagationOrphan, "StatefulSet a")
	w.becomes("StatefulSet a", ".spec.serviceName", "two")
	w.ready("a")
	w.equal("StatefulSets made", w.created("statefulsets", "a"), 2)
}

func TestHelmKeepPolicySetByHandOutlastsAnyDeletion(t *testing.T) {
	w := helmWorld(t, settings, namedClaim)
	o := w.install("{claims: [data]}")
	w.annotate("PersistentVolumeClaim data", "helm.sh/resource-policy", "keep")
	w.becomes("PersistentVolumeClaim data", ".metadata.ownerReferences", "")
	o.restart()
	w.annotate("Web a", "helm.sdk.operatorframework.io/upgrade-force", `"true"`)
	w.change("a", "{greeting: two}")
	kept := w.keeps("PersistentVolumeClaim data")
	w.deleteWith(metav1.DeletePropagationForeground, "Web a")
	w.goes("Web a", "ConfigMap a")
	kept()
}

func TestHelmOrphanDeletionDeletesNothing(t *testing.T) {
	for _, down := range []bool{false, true} {
		t.Run(map[bool]string{false: "at once", true: "after the collector has been"}[down], func(t *testing.T) {
			w := helmWorld(t, random, namedClaim, outside, job("bye", "pre-delete"))
			o := w.install("{claims: [data]}")
			same := w.keeps(append(outsideObjects, "Secret a", "PersistentVolumeClaim data")...)
			if down {
				o.Kill()
			}
			w.deleteWith(metav1.DeletePropagationOrphan, "Web a")
			if down {
				w.becomes("Web a", ".metadata.finalizers[*]", finalizer)
				w.start()
			}
			w.goes("Web a")
			same()
			w.equal("runs of the delete hook", w.created("jobs", "a-bye"), 0)

			// The same state is what a restore from a backup leaves: all is there, and nothing refers to the resource.
			w.web("a", "{claims: [data]}")
			w.ready("a")
			same()
			w.history("a", "1 deployed")
			w.is("PersistentVolumeClaim data", ".metadata.ownerReferences[*].uid", w.field("Web a", ".metadata.uid"))
			w.delete("Web a")
			w.goes(append(outsideObjects, "Web a", "PersistentVolumeClaim data", "Secret opwright.generated.v1.a")...)
		})
	}
}

func TestHelmReadsACorrectedSpecWhateverIsPending(t *testing.T) {
	w := helmWorld(t, settings)
	w.webhook("configmaps", func(object *unstructured.Unstructured, reply *admissionv1.AdmissionResponse) {
		if greeting, _, _ := unstructured.NestedString(object.Object, "data", "greeting"); greeting == "taken" {
			reply.Allowed, reply.Result = false, &metav1.Status{Message: "that is taken", Reason: metav1.StatusReasonConflict, Code: http.StatusConflict}
		}
	})
	w.install("{}")
	w.patch("Web a", `{metadata: {annotations: {opwright.io/skip-dry-run: "true"}}, spec: {greeting: taken}}`)
	w.reports("Web a", "ReleaseFailed=True", "that is taken")
	w.change("a", "{greeting: free}")
}

func TestHelmGoesOnAfterARollbackFails(t *testing.T) {
	w := helmWorld(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: { {{ .Values.greeting }}: x }}`, job("verify", "post-upgrade"))
	var oneWay atomic.Bool
	w.webhook("configmaps", func(object *unstructured.Unstructured, reply *admissionv1.AdmissionResponse) {
		if _, old, _ := unstructured.NestedString(object.Object, "data", "hello"); old && oneWay.Load() {
			reply.Allowed, reply.Result = false, &metav1.Status{Message: "no way back", Code: http.StatusBadRequest}
		}
	})
	w.install("{}")
	oneWay.Store(true)
	w.patch("Web a", "{spec: {greeting: two, hook: fail}}")
	w.reports("Web a", "ReleaseFailed=True", "rolling back failed too", "no way back")
	w.change("a", "{greeting: three, hook: run}")
	w.is("ConfigMap a", ".data", `{"three":"x"}`)
}

// killAfterEachWrite starts an operator that is killed before it hears the answer to any write.
// It returns a way to wait that starts the next one each time.
func (w *world) killAfterEachWrite() func(what string, done func() bool) {
	var current atomic.Pointer[operator]
	w.intercept(func(*http.Request) { current.Load().Kill() })
	// As in a pod, the operator has a namespace, where the key of its seals outlasts it.
	const home = "--leader-election-namespace=default"
	current.Store(w.start(home))
	return func(what string, done func() bool) {
		w.Helper()
		// Each write may take the usual time, and there are many.
		for writes := 0; !done(); writes++ {
			if writes > 60 {
				w.Fatalf("%s: not after %d operators, whose last writes were %v", what, writes, w.writes()[max(0, len(w.writes())-3):])
			}
			w.until(what, func() bool {
				select {
				case <-current.Load().Exited():
					current.Store(w.start(home))
					return true
				default:
					return done()
				}
			})
		}
	}
}
