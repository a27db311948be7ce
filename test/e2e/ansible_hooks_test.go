package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// processTasks report whether two tasks ran in one process, and whether a module ran in it too.
var processTasks = `
- set_fact: {first: "{{ lookup('pipe', 'echo $PPID') }}"}
- {command: sh -c 'echo $PPID', register: module}
- set_fact: {second: "{{ lookup('pipe', 'echo $PPID') }}"}` +
	report(`tasks: "{{ 'together' if first == second else 'apart' }}",
  module: "{{ 'together' if module.stdout == first else 'apart' }}"`)

// copyAnsible puts a copy of ansible-core ahead of the installed one. The function that it returns edits a file of the copy.
func (w *world) copyAnsible(version string) (edit func(file, old, replacement string)) {
	installed, err := filepath.Glob(filepath.Join(root, ".tools", "ansible-"+version, "lib/python*/site-packages/ansible"))
	w.must(err)
	w.must(os.CopyFS(w.path("python/ansible"), os.DirFS(installed[0])))
	w.env = append(w.env, "PYTHONPATH="+w.path("python"))
	return func(file, old, replacement string) {
		source := w.read("python/ansible/" + file)
		w.contains(file, source, old)
		w.must(os.WriteFile(w.path("python/ansible/"+file), []byte(strings.ReplaceAll(source, old, replacement)), 0o600))
	}
}

func TestAnsibleOfUnknownVersionLosesOnlyWhatDiffers(t *testing.T) {
	w := ansibleWorldOn(t, "2.20", processTasks)
	edit := w.copyAnsible("2.20")
	edit("release.py", "__version__ = '2.20", "__version__ = '2.99")
	edit("parsing/dataloader.py", "file_name: str | None = None,", "file_name: str | None = None, unused: int = 0,")
	edit("plugins/callback/__init__.py", "def _get_item_label(self, ", "def _get_item_label(self, /, ")
	edit("executor/process/worker.py", "global current_worker\n", "global current_worker\n# A comment changes nothing.\n")
	o := w.install("{}")
	w.contains("the log", o.Output(), `"warm":true`, "shortcut caches is off", "ansible-core 2.99", "DataLoader.load")
	w.contains("the log", o.Output(), "guard secrets stays on")
	w.equal("the mismatches", o.metric("opwright_ansible_hook_mismatch"), 2)
	w.equal("those of the edited functions", o.metric(`opwright_ansible_hook_mismatch\{name="(?:caches|secrets)"`), 2)
	w.is("Web a", ".status.tasks}, {.status.module", "together, together")
	w.must(o.Stop())

	// Without this function, the worker could not tell that a foreign plugin is loaded.
	edit("plugins/loader.py", "_load_module_source", "_load_source")
	o = w.startAndWait()
	o.ran(1, "the start")
	w.contains("the log", o.Output(), `"warm":true`, "shortcut preload is off", "shortcut modules is off", "shortcut tasks is off")
	w.is("Web a", ".status.tasks}, {.status.module", "apart, apart")
	w.must(o.Stop())

	edit("plugins/callback/__init__.py", "_dump_results", "_print_results")
	w.refuses([]string{"the guard secrets cannot be set", "CallbackBase._dump_results"}, "--warm-worker=false")
}

func TestAnsibleEachHookIsInTheTable(t *testing.T) {
	onEachAnsible(t, func(t *testing.T, version string) {
		if !hasDigests(version) {
			t.Skip("this version gets only some shortcuts")
		}
		w := differentialWorld(t, version)
		w.write("watches.yaml", "- {group: $GROUP, version: v1, kind: Web, role: "+w.path("roles/web")+"}")
		w.role(processTasks, "- include_role: {name: hooked}",
			report(`hooks: "{{ hooks.all | length > 15 }}", unlisted: "{{ hooks.unlisted }}"`))
		w.startWarm(version)
		w.web("a", "{}")
		w.ready("a")
		// The differential tests have the same callback, and would prove little if it made every task fork.
		w.is("Web a", ".status.tasks}, {.status.module", "together, together")
		w.equal("whether hooks were found", strings.ToLower(w.field("Web a", ".status.hooks")), "true")
		w.is("Web a", ".status.unlisted", "[]")
	})
}

func TestAnsibleRunSeesThatAKindIsGone(t *testing.T) {
	const optional = "api_version: $NS.$GROUP/v1, kind: Option"
	w := ansibleWorld(t, `
- {kubernetes.core.k8s_info: {`+optional+`, namespace: $NS}, register: before}
- when: not before.api_found
  kubernetes.core.k8s: {src: "{{ dir }}/crd.yaml", wait: true, wait_sleep: 1, wait_condition: {type: Established}}
- {kubernetes.core.k8s_info: {`+optional+`, namespace: $NS}, register: after, until: after.api_found, retries: 30, delay: 1}`,
		report(`found: "{{ 'before' if before.api_found else 'after' }}"`))
	w.write("crd.yaml", crd("$NS.$GROUP", "Option"))
	w.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS-options},
	  rules: [{apiGroups: [$NS.$GROUP], resources: [options], verbs: [get, list, watch]}]}`)
	w.grant(w.ns + "-options")
	o := w.install("{}", "--inject-owner-ref=false")
	definition := w.expand("CustomResourceDefinition options.$NS.$GROUP")
	w.delete(definition)
	w.goes(definition)
	w.until("the API is gone", func() bool {
		_, err := plane.Discovery.ServerResourcesForGroupVersion(w.expand("$NS.$GROUP/v1"))
		return err != nil
	})
	w.change("a", "{again: true}")
	w.is("Web a", ".status.found", "after")
	w.equal("failed runs", o.metric(`ansible_operator_reconcile_result.*"failed"`), 0)
}
