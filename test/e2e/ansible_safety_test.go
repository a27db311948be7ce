package e2e

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestAnsibleSpecIsData(t *testing.T) {
	onEachAnsible(t, func(t *testing.T, version string) {
		w := ansibleWorldOn(t, version, `
- set_fact: {copied: "{{ greeting }}", decoded: "{{ encoded | b64decode }}", keys: "{{ labels | list }}"}`, greet,
			report(`texts: "{{ copied }} {{ decoded }} {{ keys[0] }} {{ _test_opwright_io_web.spec.greeting }} {{ ansible_connection }}"`))
		const spec = `{greeting: "{{ 6 * 7 }}", encoded: e3sgNiAqIDcgfX0=, labels: {"{{6*7}}": x}, ansibleConnection: ssh}`
		o := w.install(spec)
		w.is("ConfigMap a", ".data.greeting", "{{ 6 * 7 }}")
		w.is("Web a", ".status.texts", "{{ 6 * 7 }} {{ 6 * 7 }} {{6*7}} {{ 6 * 7 }} local")
		w.contains("the log", o.Output(), "cannot set the variable ansible_connection")

		o.Kill()
		w.watchRole("markUnsafe: false")
		w.role(report(`texts: "is {{ greeting }}"`))
		w.start()
		w.becomes("Web a", ".status.texts", "is 42")
	})
}

func TestAnsibleKeepsSecretsOutOfMessages(t *testing.T) {
	onEachAnsible(t, func(t *testing.T, version string) {
		w := ansibleWorldOn(t, version, `
- kubernetes.core.k8s_info: {kind: Secret, name: source, namespace: $NS}
  register: source
- {debug: {msg: "{{ hidden }}"}, no_log: true}
- {fail: {msg: "{{ item }}"}, loop: ["{{ hidden }}"], no_log: true, when: quiet}
- fail: {msg: "cannot log in with {{ source.resources[0].data.k | b64decode }} or {{ admin_password }}"}`)
		w.create("{apiVersion: v1, kind: Secret, metadata: {name: source}, stringData: {k: from-a-secret}}")
		w.env = append(w.env, "ANSIBLE_DEBUG_LOGS=true")
		w.start("--ansible-verbosity=4")
		w.web("a", "{quiet: true, hidden: under-no-log, adminPassword: from-the-spec}")
		w.reports("Web a", "Failure=True", "main.yml:5", "no_log")
		w.patch("Web a", "{spec: {quiet: false}}")
		w.reports("Web a", "Failure=True", "cannot log in with **** or ****")
		w.hides("Web a", "from-a-secret", "under-no-log", "from-the-spec")
	})
}

// hang leaves a process behind that has a session of its own and no parent, and then waits.
const hang = `
- name: Hang
  shell: (setsid sh -c 'echo $$ > {{ dir }}/{{ ansible_operator_meta.name }}.pid; exec sleep 600' &) >/dev/null 2>&1; sleep 600
  when: hang | default(false) and not leaving | default(false)
`

// hung waits for a run to hang, and returns a check that what it started is gone.
func (w *world) hung(name string) func() {
	w.Helper()
	var pid int
	w.until("the run hangs", func() bool { pid, _ = strconv.Atoi(strings.TrimSpace(w.read(name + ".pid"))); return pid > 0 })
	w.must(os.Remove(w.path(name + ".pid")))
	return func() {
		w.Helper()
		w.until("the run's processes are gone", func() bool { return syscall.Kill(pid, 0) != nil })
	}
}

func TestAnsibleRunsAreCancelledWithTheirProcesses(t *testing.T) {
	for name, flag := range map[string]string{"warm": "--warm-worker", "stock": "--warm-worker=false"} {
		t.Run(name, func(t *testing.T) {
			w := ansibleWorld(t, hang)
			w.watchRole("finalizer: {name: example.com/clean, vars: {leaving: true}}")
			o := w.start(flag, "--max-concurrent-reconciles=2")
			w.web("deleted", "{hang: true}")
			gone := w.hung("deleted")
			w.web("good", "{}")
			w.ready("good")
			w.delete("Web deleted")
			w.goes("Web deleted")
			gone()

			w.web("stopped", "{hang: true}")
			gone = w.hung("stopped")
			w.must(o.Stop())
			gone()
			o = w.start(flag)
			gone = w.hung("stopped")
			o.Kill()
			gone()
		})
	}
}

func TestAnsibleRunsHaveADeadline(t *testing.T) {
	w := ansibleWorld(t, hang)
	w.watchRole("finalizer: {name: example.com/clean, role: web}")
	w.install("{}")
	w.patch("Web a", "{metadata: {annotations: {opwright.io/run-timeout: 4s}}, spec: {hang: true}}")
	gone := w.hung("a")
	w.reports("Web a", "Failure=True", `task "web : Hang"`, "main.yml:2", "timed out after 4s")
	gone()
	w.delete("Web a")
	w.reports("Web a", "Ready=False/AnsibleFailed", "timed out")
	w.is("Web a", ".metadata.finalizers[*]", "example.com/clean")
}

func TestAnsibleRunMayDeleteItsOwnResource(t *testing.T) {
	w := ansibleWorld(t, `
- kubernetes.core.k8s: {api_version: $GROUP/v1, kind: Web, `+own+`, state: absent}
- shell: sleep 0.5; echo finished > {{ dir }}/done`)
	w.start()
	w.web("a", "{}")
	w.until("the run finishes", func() bool { return w.read("done") != "" })
}

func TestAnsibleReplacesADeadWorker(t *testing.T) {
	w := ansibleWorld(t, greet)
	o := w.install("{}")
	// The worker is the operator's only child.
	child, err := exec.Command("pgrep", "-P", strconv.Itoa(o.PID())).Output()
	w.must(err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(child)))
	w.must(err)
	w.must(syscall.Kill(pid, syscall.SIGKILL))
	w.change("a", "{greeting: two}")
	w.is("ConfigMap a", ".data.greeting", "two")
	w.contains("the log", o.Output(), "starting another")
}

func TestAnsibleOneCapOverAllKinds(t *testing.T) {
	w := ansibleWorld(t, "- shell: mkdir {{ dir }}/busy && sleep 0.3 && rmdir {{ dir }}/busy")
	w.write("watches.yaml", w.read("watches.yaml")+"\n"+strings.Replace(w.read("watches.yaml"), "kind: Web", "kind: Site", 1))
	for _, kind := range []string{"Web", "Site"} {
		for _, name := range []string{"a", "b"} {
			w.create("{apiVersion: $GROUP/v1, kind: " + kind + ", metadata: {name: " + name + "}}")
		}
	}
	o := w.start("--max-concurrent-runs=1", "--max-concurrent-reconciles=2")
	o.ran(4, "the start")
	w.equal("runs that met another", o.metric(`ansible_operator_reconcile_result.*"failed"`), 0)
}
