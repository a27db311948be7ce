package e2e

import (
	"fmt"
	"testing"
)

// asOperatorSDK leaves a release as Operator SDK does: made client-side, marked as the resource's, with the manifest in status.
func (w *world) asOperatorSDK(spec string, objects []string, helmArgs ...string) {
	w.web("a", spec, "finalizers: ["+finalizer+"]")
	w.helm(append([]string{"install", "a", "chart", "--server-side=false"}, helmArgs...)...)
	owner := fmt.Sprintf("ownerReferences: [{apiVersion: $GROUP/v1, kind: Web, name: a, uid: %s, controller: true, blockOwnerDeletion: true}]",
		w.field("Web a", ".metadata.uid"))
	for _, object := range objects {
		w.patch(object, "{metadata: {labels: {helm.sdk.operatorframework.io/chart: web}, "+owner+"}}")
	}
	w.patch("Secret sh.helm.release.v1.a.v1", "{metadata: {"+owner+"}}")
	w.patchAs("helm-operator", "Web a", "status", `{status: {deployedRelease: {name: a, manifest: "token: not-for-status"}, conditions: [
	  {type: Initialized, status: "True"}, {type: Deployed, status: "True", reason: InstallSuccessful, message: "Log in with not-for-status"}]}}`)
}

func TestHelmTakesOverFromOperatorSDK(t *testing.T) {
	w := helmWorld(t, random, settings, service, rolling, job("migrate", "post-install,pre-upgrade,post-upgrade"),
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: flag}, data: {flag: "{{ if .Values.flag }}on{{ end }}"}}`)
	// Operator SDK passed every override as a string, so this one was true.
	w.watch("overrideValues: {flag: false}")
	objects := []string{"Secret a", "ConfigMap a", "ConfigMap flag", "Service a", "Deployment a"}
	w.asOperatorSDK("{greeting: one}", objects, "--set=greeting=one", "--set-string=flag=false")
	same := w.keeps(append(objects, "Job a-migrate")...)
	o := w.start(often)
	w.ready("a")
	o.rests()
	same()
	w.history("a", "1 deployed")
	w.hides("Web a", "not-for-status")
	o.restart()

	password, ca := w.secret("a", "password"), w.secret("a", "ca.crt")
	digest := w.secret("a", "digest")
	w.change("a", "{greeting: two}")
	w.history("a", "1 superseded, 2 deployed")
	w.equal("the password", w.secret("a", "password"), password)
	w.equal("the transformed value", w.secret("a", "digest"), digest)
	w.equal("the CA", w.secret("a", "ca.crt"), ca)
	w.checkGenerated("a")
	w.delete("Web a")
	w.goes(append(objects, "Web a")...)
}

func TestHelmReleasesAnEditThatOperatorSDKNeverSaw(t *testing.T) {
	w := helmWorld(t, random, settings)
	w.asOperatorSDK("{greeting: two}", []string{"Secret a", "ConfigMap a"}, "--set=greeting=one")
	password := w.secret("a", "password")
	w.start()
	w.becomes("ConfigMap a", ".data.greeting", "two")
	w.history("a", "1 superseded, 2 deployed")
	w.equal("the password", w.secret("a", "password"), password)
}

func TestHelmAdoptsAReleaseOfTheCLI(t *testing.T) {
	w := helmWorld(t, random, settings, rolling, outside)
	w.helm("install", "a", "chart")
	w.helm("upgrade", "a", "chart", "--set=greeting=one")
	same := w.keeps(append(outsideObjects, "Secret a", "ConfigMap a")...)
	template := w.field("Deployment a", ".spec.template")
	w.install("{greeting: one}", often).rests()
	same()
	w.is("Deployment a", ".spec.template", template)
	w.history("a", "1 superseded, 2 deployed")
	w.is("ConfigMap a", ".metadata.ownerReferences[*].name", "a")
	w.delete("Web a")
	w.goes(append(outsideObjects, "Web a", "Deployment a")...)
	w.equal("the history", w.revisions("a"), "")
}

func TestHelmRefusesAReleaseOfAnotherChart(t *testing.T) {
	w := helmWorld(t, settings)
	w.write("other/Chart.yaml", "{apiVersion: v2, name: other, version: 1.0.0}")
	w.write("other/templates/all.yaml", settings)
	w.helm("install", "a", "other")
	same := w.keeps("ConfigMap a", "Secret sh.helm.release.v1.a.v1")
	w.start()
	w.web("a", "{}")
	w.reports("Web a", "Ready=False", "duplicate release name", "the chart other")
	w.delete("Web a")
	w.goes("Web a")
	same()
}

func TestHelmRefusesAReleaseOfAnotherResource(t *testing.T) {
	w := helmWorld(t, settings)
	w.write("watches.yaml", "- {group: $GROUP, version: v1, kind: Web, chart: chart}\n- {group: $GROUP, version: v1, kind: Site, chart: chart}")
	w.install("{}")
	same := w.keeps("ConfigMap a", "Secret sh.helm.release.v1.a.v1")
	const site = "{apiVersion: $GROUP/v1, kind: Site, metadata: {name: a}, spec: {greeting: mine}}"
	w.create(site)
	w.reports("Site a", "Ready=False", "duplicate release name", "Web.$GROUP $NS/a")
	w.delete("Site a")
	w.goes("Site a")
	same()

	w.create(site)
	w.reports("Site a", "Ready=False")
	w.delete("Web a")
	w.reports("Site a", "Ready=True")
	w.is("ConfigMap a", ".data.greeting", "mine")
}

func TestHelmCLIRollbackHoldsWhilePaused(t *testing.T) {
	w := helmWorld(t, random, settings)
	w.install("{greeting: one}")
	password := w.secret("a", "password")
	w.change("a", "{greeting: two}")
	w.annotate("Web a", "opwright.io/paused", `"true"`)
	w.reports("Web a", "Paused=True")
	w.helm("rollback", "a", "1")
	w.settles()
	w.is("ConfigMap a", ".data.greeting", "one")
	w.annotate("Web a", "opwright.io/paused", "null")
	w.history("a", "1 superseded, 2 superseded, 3 superseded, 4 deployed")
	w.is("ConfigMap a", ".data.greeting", "two")
	w.is("ConfigMap a", ".metadata.ownerReferences[*].name", "a")
	w.equal("the password", w.secret("a", "password"), password)
}

func TestHelmLeavesARunningHelmCommandAlone(t *testing.T) {
	w := helmWorld(t, settings, job("migrate", "pre-upgrade"))
	w.install("{}")
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.helm("upgrade", "a", "chart", "--set=hook=hold,greeting=theirs", "--timeout=1m")
	}()
	w.reports("Web a", "Ready=False/ReleaseBusy", "revision 2")
	w.appears("Job a-migrate")
	w.equal("the history", w.revisions("a"), "1 deployed, 2 pending-upgrade")
	w.finishJob("a-migrate")
	<-done
	w.history("a", "1 superseded, 2 superseded, 3 deployed")
	w.is("ConfigMap a", ".data.greeting", "hello")
}

func TestHelmCLICanRollBackToItsOwnServerSideRevision(t *testing.T) {
	w := helmWorld(t, settings)
	w.helm("install", "a", "chart", "--set=greeting=one")
	w.helm("upgrade", "a", "chart", "--set=greeting=two")
	w.install("{greeting: three}")
	w.annotate("Web a", "opwright.io/paused", `"true"`)
	w.reports("Web a", "Paused=True")
	w.helm("rollback", "a", "1")
	w.is("ConfigMap a", ".data.greeting", "one")
}

func TestHelmAdoptionWithAnEditWaitingMovesNoPassword(t *testing.T) {
	w := helmWorld(t, `
apiVersion: v1
kind: Secret
metadata: {name: a}
stringData:
{{- range $i, $user := .Values.users }}
  user-{{ $i }}: {{ $user }}
  password-{{ $i }}: {{ randAlphaNum 16 }}
{{- end }}`)
	w.helm("install", "a", "chart", "--set=users={admin}")
	admins := w.secret("a", "password-0")
	w.install("{users: [guest, admin]}")
	w.equal("the admin's password", w.secret("a", "password-1"), admins)
	w.equal("whether the guest has it too", w.secret("a", "password-0") == admins, false)
}
