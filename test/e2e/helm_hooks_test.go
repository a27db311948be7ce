package e2e

import (
	"strings"
	"testing"
)

func TestHelmRunsHooksInOrder(t *testing.T) {
	w := helmWorld(t, settings,
		job("second", "pre-install", `helm.sh/hook-weight: "5"`, "helm.sh/hook-delete-policy: hook-succeeded"),
		job("first", "pre-install", `helm.sh/hook-weight: "-1"`), job("after", "post-install"), job("test", "test"),
		job("upgraded", "post-upgrade"), job("leaving", "pre-delete"), job("left", "post-delete"))
	w.install("{}")
	w.goes("Job a-second")
	w.is("Job a-first", ".metadata.ownerReferences[*].name", "a")
	w.change("a", "{greeting: two}")
	w.delete("Web a")
	w.goes("Web a")
	var order []string
	for _, r := range w.writes() {
		if r.Resource == "jobs" && r.Verb == "create" || r.Resource == "configmaps" {
			order = append(order, r.Verb+" "+r.Name)
		}
	}
	w.equal("the order", strings.Join(order, ", "),
		"create a-first, create a-second, create a, create a-after, patch a, create a-upgraded, create a-leaving, delete a, create a-left")
	w.equal("Jobs left", len(w.list("Job", "")), 0)
}

func TestHelmHungHookHoldsNoWorkerAndTimesOut(t *testing.T) {
	w := helmWorld(t, settings, job("migrate", "pre-upgrade"))
	w.install("{}", "--max-concurrent-reconciles=1")
	w.patch("Web a", "{spec: {greeting: two, hook: hold}}")
	w.reports("Web a", "Ready=False/WaitingForHook", "pre-upgrade hook Job $NS/a-migrate")
	w.web("b", "{}")
	w.ready("b")
	w.annotate("Web a", "opwright.io/hook-timeout", "2s")
	w.reports("Web a", "ReleaseFailed=True/UpgradeError", "timed out after 2s", "a-migrate")
	w.is("ConfigMap a", ".data.greeting", "hello")
	w.history("a", "1 deployed, 2 failed")
	w.change("a", "{hook: run}")
	w.is("ConfigMap a", ".data.greeting", "two")
}

func TestHelmResumesAHookAfterAKill(t *testing.T) {
	w := helmWorld(t, settings, job("migrate", "pre-upgrade"))
	o := w.install("{}")
	w.patch("Web a", "{spec: {greeting: two, hook: hold}}")
	w.reports("Web a", "Ready=False/WaitingForHook")
	o.Kill()
	w.start()
	w.settles()
	w.finishJob("a-migrate")
	w.ready("a")
	w.equal("runs of the hook", w.created("jobs", "a-migrate"), 1)
	w.history("a", "1 superseded, 2 deployed")
}

func TestHelmFailedHookIsNamed(t *testing.T) {
	w := helmWorld(t, settings, job("check", "post-upgrade"))
	w.install("{}")
	w.patch("Web a", "{spec: {greeting: two, hook: fail}}")
	w.reports("Web a", "ReleaseFailed=True/UpgradeError", "post-upgrade hook Job $NS/a-check failed")
	w.is("ConfigMap a", ".data.greeting", "hello")
}

func TestHelmWaitsForAnOldHookToGo(t *testing.T) {
	w := helmWorld(t, settings, job("migrate", "post-install,pre-upgrade"))
	w.install("{}")
	w.patch("Job a-migrate", "{metadata: {finalizers: [example.com/hold]}}")
	w.patch("Web a", "{spec: {greeting: two}}")
	w.reports("Web a", "Ready=False/WaitingForHook", "be deleted")
	w.patch("Job a-migrate", "{metadata: {finalizers: null}}")
	w.ready("a")
	w.equal("runs of the hook", w.created("jobs", "a-migrate"), 2)
}

func TestHelmCopiesAHooksLogByItsPolicy(t *testing.T) {
	w := helmWorld(t, `
apiVersion: v1
kind: Pod
metadata:
  name: check
  annotations: {helm.sh/hook: post-upgrade, helm.sh/hook-output-log-policy: hook-failed, sandbox.opwright.io/simulate: {{ .Values.hook }}}
spec: {restartPolicy: Never, containers: [{name: work, image: example.com/work:1}]}`)
	w.grant("tasks")
	o := w.install("{}")
	w.change("a", "{greeting: two}")
	w.equal("whether a hook that succeeded was logged", strings.Contains(o.Output(), "Hook output"), false)
	w.patch("Web a", "{spec: {hook: fail}}")
	w.reports("Web a", "ReleaseFailed=True", "Pod $NS/check failed")
	// No container runs on the sandbox, so the log that it serves is empty.
	w.contains("the log", o.Output(), `"msg":"Hook output"`, `"pod":"check","container":"work"`)
}

func TestHelmForgetsHooksOutsideTheNamespaceOnceTheyAreGone(t *testing.T) {
	w := helmWorld(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: "$NS-{{ .Release.Revision }}", namespace: default,
	  annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-succeeded}}}`)
	w.install("{}")
	w.change("a", "{greeting: two}")
	w.change("a", "{greeting: three}")
	w.is("Web a", `.metadata.annotations.opwright\.io/outside-v1`, `[{"apiVersion":"v1","kind":"ConfigMap","namespace":"default","name":"$NS-3"}]`)
}

func TestHelmUpdatesAHookObjectThatTheCLILeft(t *testing.T) {
	w := helmWorld(t, `{apiVersion: v1, kind: ConfigMap, data: { {{ .Values.greeting }}: x },
	  metadata: {name: hook, annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-delete-policy: hook-failed}}}`)
	w.helm("install", "a", "chart")
	w.install("{}")
	w.change("a", "{greeting: two}")
	w.is("ConfigMap hook", ".data", `{"two":"x"}`)

	// This is how a restore leaves it.
	w.patch("ConfigMap hook", "{metadata: {ownerReferences: null}}")
	w.delete("Web a")
	w.goes("Web a", "ConfigMap hook")
}
