package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/opwright/opwright/internal/kit/sandbox"
)

// The versions of ansible-core that `make test` provides. The first is the one for most tests.
var ansibleVersions = strings.Fields(cmp.Or(os.Getenv("TEST_ANSIBLE_VERSIONS"), "2.20 2.17"))

const (
	own = `name: "{{ ansible_operator_meta.name }}", namespace: "{{ ansible_operator_meta.namespace }}"`

	greet = `
- name: Greet
  kubernetes.core.k8s:
    definition: {apiVersion: v1, kind: ConfigMap, metadata: {` + own + `, labels: {mine: x}}, data: {greeting: "{{ greeting | default('hello') }}"}}
`
	deploy = `
- name: Deploy
  kubernetes.core.k8s:
    definition:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {` + own + `}
      spec:
        replicas: 1
        selector: {matchLabels: {app: web}}
        template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: example.com/web:1}]}}
`
)

// report is a task that puts fields into the resource's status.
func report(fields string) string {
	return "\n- operator_sdk.util.k8s_status: {api_version: $GROUP/v1, kind: Web, " + own + ", status: {" + fields + "}}\n"
}

// ansibleWorld has a role of these tasks, watched as Web.
func ansibleWorld(t *testing.T, tasks ...string) *world {
	return ansibleWorldOn(t, ansibleVersions[0], tasks...)
}

func ansibleWorldOn(t *testing.T, version string, tasks ...string) *world {
	w := newWorld(t)
	w.grant("tasks")
	bin := filepath.Join(root, ".tools", "ansible-"+version, "bin")
	if _, err := os.Stat(bin); err != nil {
		t.Fatalf("run `make test`, which installs Ansible: %v", err)
	}
	w.write("tmp/.keep", "")
	w.runtime, w.env = "ansible-operator", []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"), "TMPDIR=" + w.path("tmp"), "HOME=" + w.dir, "VIRTUAL_ENV=", "LC_ALL=C.UTF-8",
		"ANSIBLE_COLLECTIONS_PATH=" + filepath.Join(root, ".tools", "collections"), "ANSIBLE_GATHERING=explicit",
	}
	w.role(tasks...)
	w.watchRole("")
	return w
}

func onEachAnsible(t *testing.T, test func(t *testing.T, version string)) {
	t.Parallel()
	for _, version := range ansibleVersions {
		t.Run(version, func(t *testing.T) { test(t, version) })
	}
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

func (w *world) read(name string) string {
	text, _ := os.ReadFile(w.path(name))
	return string(text)
}

func (w *world) role(tasks ...string) { w.write("roles/web/tasks/main.yml", strings.Join(tasks, "")) }

func (w *world) watchRole(keys string) {
	w.write("watches.yaml", fmt.Sprintf("- {group: $GROUP, version: v1, kind: Web, role: web, vars: {dir: %q}, %s}", w.dir, keys))
}

func (w *world) writesBesidesEvents() []sandbox.Request {
	return slices.DeleteFunc(w.writes(), func(r sandbox.Request) bool { return r.Resource == "events" })
}

func (o *operator) runs() int { return int(o.metric("ansible_operator_reconciles_count")) }

// ran waits for a number of runs in all, and checks that no further one follows.
func (o *operator) ran(want int, why string) {
	o.w.Helper()
	o.w.until(fmt.Sprintf("%d runs after %s", want, why), func() bool { return o.runs() >= want })
	o.w.settles()
	o.w.until("no pass is under way", func() bool { return o.metric("controller_runtime_active_workers") == 0 })
	if got := o.runs(); got != want {
		o.w.Fatalf("%d runs after %s, want %d", got, why, want)
	}
}
