package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var outsideObjects = []string{"PriorityClass $NS-a", "ConfigMap default/$NS-a"}

func TestHelmDeletionSparesOnlyWhatIsKept(t *testing.T) {
	w := helmWorld(t, settings, service, outside, kept)
	w.install("{}")
	w.annotate("Service a", "helm.sh/resource-policy", "keep")
	w.is("ConfigMap a-kept", ".metadata.ownerReferences", "")
	spared := w.keeps("ConfigMap a-kept", "Service a")
	w.delete("Web a")
	w.goes(append(outsideObjects, "Web a", "ConfigMap a")...)
	w.is("Service a", ".metadata.ownerReferences", "")
	spared()
	w.web("a", "{}")
	w.ready("a")
	spared()
}

func TestHelmForegroundDeletionWhileTheOperatorIsDown(t *testing.T) {
	w := helmWorld(t, settings, outside, job("bye", "pre-delete"))
	w.install("{}").Kill()
	// The collector learns of a new kind by polling, and until then leaves the finalizer.
	w.deleteWith(metav1.DeletePropagationForeground, "Web a")
	w.goes("Secret sh.helm.release.v1.a.v1")
	// Even a chart that no longer names them must not orphan the objects.
	w.chart(settings, job("bye", "pre-delete"))
	w.start()
	w.goes(append(outsideObjects, "Web a", "Job a-bye")...)
	w.equal("runs of the delete hook", w.created("jobs", "a-bye"), 1)
}

func TestHelmDeletionDuringTheInstallOrphansNothing(t *testing.T) {
	w := helmWorld(t, settings, outside, job("seed", "post-install"))
	var deleted atomic.Bool
	w.intercept(func(request *http.Request) {
		if strings.HasSuffix(request.URL.Path, "/priorityclasses") && !deleted.Swap(true) {
			w.deleteWith(metav1.DeletePropagationForeground, "Web a")
		}
	})
	w.start()
	w.web("a", "{hook: hold}")
	w.goes(append([]string{"Web a", "Job a-seed"}, outsideObjects...)...)
	w.equal("whether the install got that far", deleted.Load(), true)
}

func TestHelmNamespaceDeletionCompletes(t *testing.T) {
	w := helmWorld(t, settings, outside, job("bye", "pre-delete"))
	doomed := w.ns + "-doomed"
	w.env, w.mayBeRefused = []string{"WATCH_NAMESPACE=" + doomed}, true
	w.create("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-doomed}}")
	w.start()
	w.web("a", "{}", "namespace: "+doomed)
	w.ready(doomed + "/a")
	w.delete("Namespace " + doomed)
	w.goes(append(outsideObjects, "Web "+doomed+"/a")...)
}

func TestHelmUninstallWait(t *testing.T) {
	w := helmWorld(t, settings)
	w.install("{}")
	w.patch("ConfigMap a", "{metadata: {finalizers: [example.com/hold]}}")
	w.annotate("Web a", "helm.sdk.operatorframework.io/uninstall-wait", `"true"`)
	w.delete("Web a")
	w.reports("Web a", "Deployed=False/UninstallSuccessful", "ConfigMap $NS/a")
	w.is("Web a", ".status.deployedRelease.name", "a")
	w.patch("ConfigMap a", "{metadata: {finalizers: null}}")
	w.goes("Web a")
}

func TestHelmFinishesBesideOtherFinalizers(t *testing.T) {
	w := helmWorld(t, settings)
	o := w.start(often)
	w.web("a", "{}", "finalizers: [example.com/hold, uninstall-helm-release]")
	w.ready("a")
	w.delete("Web a")
	w.becomes("Web a", ".metadata.finalizers[*]", "example.com/hold")
	w.reports("Web a", "Deployed=False/UninstallSuccessful")
	w.goes("ConfigMap a")
	o.rests()
	w.equal("errors", o.metric("controller_runtime_reconcile_errors_total"), 0)
}

func TestHelmFailingDeleteHookCanBeSkipped(t *testing.T) {
	w := helmWorld(t, settings, job("bye", "pre-delete"))
	w.install("{hook: fail}")
	w.delete("Web a")
	w.reports("Web a", "ReleaseFailed=True/UninstallError", "a-bye", skipHooks)
	w.is("ConfigMap a", ".data.greeting", "hello")
	w.annotate("Web a", skipHooks, `"true"`)
	w.goes("Web a", "ConfigMap a")
}

func TestHelmDamagedRecordDoesNotBlockDeletion(t *testing.T) {
	w := helmWorld(t, settings, outside)
	w.install("{}").Kill()
	w.patch("Secret sh.helm.release.v1.a.v1", "{data: {release: AAAA}}")
	w.start()
	w.reports("Web a", "Irreconcilable=True", "sh.helm.release.v1.a.v1", "cannot be read")
	w.delete("Web a")
	w.goes(append(outsideObjects, "Web a", "ConfigMap a")...)
}

func TestHelmSelector(t *testing.T) {
	w := helmWorld(t, settings)
	w.watch("selector: {matchExpressions: [{key: shard, operator: In, values: [one]}]}")
	o := w.start()
	w.web("other", "{}")
	w.web("a", "{}")
	w.patch("Web a", "{metadata: {labels: {shard: one}}}")
	w.ready("a")
	w.is("Web other", ".metadata.finalizers}{.status", "")

	w.patch("Web a", "{metadata: {labels: {shard: two}}, spec: {greeting: two}}")
	w.settles()
	w.is("ConfigMap a", ".data.greeting", "hello")
	o.Kill()
	w.start()
	w.delete("Web a")
	w.goes("Web a", "ConfigMap a")
}
