package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestHelmFailedUpgradeRollsBackAndBacksOff(t *testing.T) {
	w := helmWorld(t, settings, service, "{{ if .Values.extra }}", credentials, "{{ end }}")
	o := w.install("{}", often)
	w.annotate("Web a", "opwright.io/skip-dry-run", `"true"`)
	w.patch("ConfigMap a", "{data: {theirs: x}}")
	same := w.keeps("ConfigMap a", "Service a")
	w.patch("Web a", "{spec: {greeting: two, port: 99999, extra: true}}")
	w.reports("Web a", "ReleaseFailed=True/UpgradeError", "Service $NS/a", "spec.ports[0].port", "must be between 1 and 65535")
	w.reports("Web a", "Ready=False/UpgradeError")
	w.reports("Web a", "Deployed=True")
	w.history("a", "1 superseded, 2 failed, 3 deployed")
	same()
	w.goes("Secret a")
	o.rests()

	w.patch("ConfigMap a", "{data: {greeting: tampered}}")
	w.becomes("ConfigMap a", ".data.greeting", "hello")
	w.change("a", "{port: 81}")
	w.is("ConfigMap a", ".data.greeting", "two")
	w.equal("the failure condition", w.condition("Web a", "ReleaseFailed").Type, "")
}

func TestHelmRetriesAFailedUpgradeByItself(t *testing.T) {
	w := helmWorld(t, settings)
	var attempts atomic.Int32
	w.webhook("configmaps", func(object *unstructured.Unstructured, reply *admissionv1.AdmissionResponse) {
		// The first request is the dry run.
		if greeting, _, _ := unstructured.NestedString(object.Object, "data", "greeting"); greeting == "two" && attempts.Add(1) == 2 {
			reply.Allowed, reply.Result = false, &metav1.Status{Message: "not today", Code: http.StatusBadRequest}
		}
	})
	o := w.install("{}")
	began := time.Now()
	w.patch("Web a", "{spec: {greeting: two}}")
	w.reports("Web a", "ReleaseFailed=True", "not today")
	// The back-off is stored, so a crash loop cannot shorten it.
	o.Kill()
	w.start()
	w.ready("a")
	if waited := time.Since(began); waited < 20*time.Second {
		t.Errorf("the second attempt came after %s", waited)
	}
}

func TestHelmFailedInstallRemovesOnlyWhatItMade(t *testing.T) {
	w := helmWorld(t, random, settings, service)
	w.create("{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 1}]}}")
	theirs := w.keeps("Service a")
	w.start()
	w.web("a", "{}")
	w.reports("Web a", "ReleaseFailed=True/InstallError", "Service $NS/a exists and is not part of the release")
	w.goes("ConfigMap a", "Secret a")
	theirs()
	w.delete("Web a")
	w.goes("Web a")
	theirs()

	w.web("b", "{port: 0}")
	w.reports("Web b", "ReleaseFailed=True/InstallError")
	w.change("b", "{port: 80}")
	w.reports("Web b", "Deployed=True/InstallSuccessful")
	w.history("b", "1 deployed")
}

func TestHelmBadValuesLeaveTheReleaseAlone(t *testing.T) {
	w := helmWorld(t, settings, `{{ if .Values.password }}{{ fail (print "too weak: " .Values.password) }}{{ end }}`)
	w.write("chart/values.schema.json", `{"properties": {"port": {"type": "integer"}}}`)
	w.install("{}")
	w.patch("Web a", "{spec: {port: eighty}}")
	w.reports("Web a", "Irreconcilable=True/ReconcileError", "values.schema.json", "/port")
	w.patch("Web a", "{spec: {port: 80, password: hunter2hunter2}}")
	w.reports("Web a", "Irreconcilable=True/ReconcileError", "templates/all.yaml", "too weak")
	w.hides("Web a", "hunter2hunter2")
	w.delete("ConfigMap a")
	w.appears("ConfigMap a")
	w.history("a", "1 deployed")
	w.change("a", "{password: null}")
	w.equal("the failure condition", w.condition("Web a", "Irreconcilable").Type, "")
}

func TestHelmKeepsSecretsOutOfErrors(t *testing.T) {
	w := helmWorld(t, credentials, `
apiVersion: v1
kind: ConfigMap
metadata: {name: a, labels: {copy: {{ .Values.token | quote }}}}`)
	w.install("{}", "--zap-log-level=10")
	w.patch("Web a", `{spec: {token: "no label can hold this!"}}`)
	w.reports("Web a", "ReleaseFailed=True", "metadata.labels")
	w.hides("Web a", "no label can hold this!", "not-for-status")
}

func TestHelmSurvivesABrokenChart(t *testing.T) {
	w := helmWorld(t, settings)
	w.install("{}")
	w.write("chart/Chart.yaml", "name: [")
	w.reports("Web a", "Irreconcilable=True", "Chart.yaml")
	w.delete("ConfigMap a")
	w.appears("ConfigMap a")
	w.chart(settings)
	w.ready("a")
	w.history("a", "1 deployed")
}

func TestHelmBadResourcesBlockNothing(t *testing.T) {
	w := helmWorld(t, settings)
	w.start("--max-concurrent-reconciles=1")
	long := strings.Repeat("n", 54)
	w.web(long, "{}")
	w.web("scalar", "text")
	w.web("period", "{}", "annotations: {helm.sdk.operatorframework.io/reconcile-period: soon}")
	w.web("good", "{}")
	w.reports("Web "+long, "Ready=False", "at most 53 characters")
	w.reports("Web scalar", "Ready=False", "spec must be a map")
	w.reports("Web period", "InvalidAnnotation=True", `"soon"`)
	w.ready("period")
	w.ready("good")
	for _, name := range []string{long, "scalar", "period"} {
		w.delete("Web " + name)
		w.goes("Web " + name)
	}
}

func TestHelmForcedUpgradeReplaces(t *testing.T) {
	w := helmWorld(t, settings, service)
	w.install("{}")
	w.patch("ConfigMap a", "{data: {theirs: x}}")
	w.annotate("Web a", "helm.sdk.operatorframework.io/upgrade-force", `"T"`)
	w.change("a", "{greeting: two}")
	w.is("ConfigMap a", ".data", `{"greeting":"two"}`)
}

// Each operator gets to make one write, and is killed before it hears the answer.
func TestHelmSurvivesAKillAfterEveryWrite(t *testing.T) {
	w := helmWorld(t, random, settings, service, outside, job("migrate", "post-install,pre-upgrade"), job("bye", "pre-delete"))
	limp := w.killAfterEachWrite()
	w.web("a", "{}")
	limp("the Secret", func() bool { return w.get("Secret a") != nil })
	password := w.keeps("Secret a")
	limp("the install", func() bool { return w.condition("Web a", "Ready").Status == "True" })
	uids := w.field("ConfigMap a", ".metadata.uid") + w.field("Service a", ".metadata.uid")

	w.patch("Web a", "{spec: {greeting: two}}")
	limp("the upgrade", func() bool { return w.revisions("a") == "1 superseded, 2 deployed" })
	w.equal("runs of the hook", w.created("jobs", "a-migrate"), 2)
	w.patch("Web a", `{metadata: {annotations: {opwright.io/skip-dry-run: "true"}}, spec: {greeting: three, port: 99999}}`)
	limp("the rollback", func() bool { return w.condition("Web a", "ReleaseFailed").Status == "True" })
	w.is("ConfigMap a", ".data.greeting", "two")
	w.equal("the objects", w.field("ConfigMap a", ".metadata.uid")+w.field("Service a", ".metadata.uid"), uids)
	password()

	w.delete("Web a")
	limp("the uninstall", func() bool { return w.get("Web a") == nil })
	w.goes("PriorityClass $NS-a", "ConfigMap default/$NS-a", "ConfigMap a", "Job a-migrate", "Job a-bye")
	w.equal("runs of the delete hook", w.created("jobs", "a-bye"), 1)
}

func TestHelmLosesNoEditMadeDuringAPass(t *testing.T) {
	w := helmWorld(t, settings, service)
	var edited atomic.Bool
	w.intercept(func(request *http.Request) {
		if strings.HasSuffix(request.URL.Path, "/services") && !edited.Swap(true) {
			w.patch("Web a", "{spec: {port: 81}}")
			w.patch("ConfigMap a", "{data: {greeting: tampered}}")
		}
	})
	w.install("{}")
	w.becomes("Service a", ".spec.ports[0].port", "81")
	w.becomes("ConfigMap a", ".data.greeting", "hello")
}
