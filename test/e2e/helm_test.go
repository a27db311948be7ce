package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const (
	settings = `
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data: {greeting: {{ .Values.greeting | quote }}}
`
	credentials = `
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}}
stringData: {token: {{ .Values.token | quote }}}
`
	service = `
apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {app: {{ .Release.Name }}}
  ports: [{name: http, port: {{ .Values.port }}}]
`
	workload = `
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  annotations: {sandbox.opwright.io/simulate: {{ .Values.simulate | quote }}}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec:
      hostNetwork: false
      containers:
        - {name: web, image: example.com/web:1, resources: {requests: {cpu: "0.5", memory: 1024Mi}}}
`
	// outside has the two sorts of object that cannot have an owner reference.
	outside = `
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: $NS-{{ .Release.Name }}}
value: 7
description: {{ .Values.greeting }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: $NS-{{ .Release.Name }}, namespace: default}
data: {greeting: {{ .Values.greeting }}}
`
	defaults = "{greeting: hello, token: not-for-status, port: 80, replicas: 1, simulate: run, hook: run}"

	skipHooks = "opwright.io/skip-delete-hooks"
	finalizer = "helm.sdk.operatorframework.io/uninstall-release"
)

// job is a hook whose fate .Values.hook decides: run, hold or fail.
func job(name, events string, annotations ...string) string {
	return fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-%s
  annotations: {helm.sh/hook: %q, sandbox.opwright.io/simulate: {{ .Values.hook }}, %s}
spec:
  template: {spec: {restartPolicy: Never, containers: [{name: work, image: example.com/work:1}]}}
`, name, events, strings.Join(annotations, ", "))
}

// helmWorld has a chart of these templates, watched as Web.
func helmWorld(t *testing.T, templates ...string) *world {
	w := newWorld(t)
	w.chart(templates...)
	w.watch("")
	return w
}

func (w *world) chart(templates ...string) {
	w.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
	w.write("chart/values.yaml", defaults)
	w.write("chart/templates/all.yaml", strings.Join(templates, "\n---\n"))
}

func (w *world) watch(keys string) {
	w.write("watches.yaml", "- {group: $GROUP, version: v1, kind: Web, chart: chart, "+keys+"}")
}

// install starts the operator and waits for one resource, named a.
func (w *world) install(spec string, flags ...string) *operator {
	w.Helper()
	o := w.start(flags...)
	w.web("a", spec)
	w.ready("a")
	return o
}

// helm runs the real CLI as an administrator.
func (w *world) helm(args ...string) string {
	w.Helper()
	cmd := exec.Command(filepath.Join(root, ".tools", "helm"), append(args, "--namespace", w.ns)...)
	cmd.Dir, cmd.Env = w.dir, append(os.Environ(), "KUBECONFIG="+plane.Kubeconfig, "HOME="+w.TempDir())
	var problems strings.Builder
	cmd.Stderr = &problems
	output, err := cmd.Output()
	if err != nil {
		w.Fatalf("helm %s: %v: %s", args, err, &problems)
	}
	return string(output)
}

// history waits until the records are as given, like "1 superseded, 2 deployed".
func (w *world) history(name, want string) {
	w.Helper()
	w.until("the history of "+name+" is "+want, func() bool { return w.revisions(name) == want })
}

func (w *world) revisions(name string) string {
	byNumber, last := map[int]string{}, 0
	for _, record := range w.list("Secret", "owner=helm,name="+name) {
		var number int
		w.must(json.Unmarshal([]byte(record.GetLabels()["version"]), &number))
		byNumber[number], last = record.GetLabels()["status"], max(last, number)
	}
	var revisions []string
	for number := 1; number <= last; number++ {
		if byNumber[number] != "" {
			revisions = append(revisions, fmt.Sprint(number, " ", byNumber[number]))
		}
	}
	return strings.Join(revisions, ", ")
}

// created counts how often the operator has created an object of this name.
func (w *world) created(resource, name string) (count int) {
	for _, request := range w.writes() {
		if request.Verb == "create" && request.Resource == resource && request.Name == name && request.Code < 300 {
			count++
		}
	}
	return count
}

// finishJob lets the stand-in take over a Job that was held.
func (w *world) finishJob(name string) {
	w.Helper()
	w.annotate("Job "+name, "sandbox.opwright.io/simulate", "run")
}
