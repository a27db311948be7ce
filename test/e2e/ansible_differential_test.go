package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/opwright/opwright/internal/kit/sandbox"
)

var (
	differential = filepath.Join(root, "test/e2e/testdata/differential")

	// Fields that differ between any two runs, whoever makes them. From ansible_date_time on they are facts.
	incidental = strings.Fields(`start end delta stop duration atime mtime ctime inode version uid resourceVersion
		creationTimestamp time ansible_job_id results_file attempts _original_basename exception module_stderr deprecations
		ansible_date_time ansible_uptime_seconds ansible_loadavg ansible_memfree_mb ansible_memory_mb ansible_swapfree_mb
		size_available block_available block_used inode_available inode_used OPWRIGHT_TOKEN OPWRIGHT_METRICS_URL`)
	// Threads gather the first of these facts, and the others are sets.
	unordered = strings.Fields("ansible_mounts ansible_interfaces ansible_virtualization_tech_guest ansible_virtualization_tech_host")

	incidentalText = regexp.MustCompile(`/tmp/[^"' ]*/ansible-operator/[^"' ]*|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|` +
		`0x[0-9a-f]+|Paused for [\d.]+|'([Dd]ate|Audit-Id)': '[^']*'|<frame at[^"]*|127\.0\.0\.1:\d+`)
)

func withoutIncidental(value any) any {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			withoutIncidental(item)
		}
	case map[string]any:
		for _, key := range incidental {
			delete(value, key)
		}
		for _, item := range value {
			withoutIncidental(item)
		}
		for _, key := range unordered {
			items, _ := value[key].([]any)
			slices.SortFunc(items, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		}
	}
	return value
}

// differentialWorld watches Web with a playbook, whose results are recorded.
func differentialWorld(t *testing.T, version string) *world {
	w := ansibleWorldOn(t, version)
	w.env = append(w.env, "RECORD="+w.path("record"), "ANSIBLE_CALLBACKS_ENABLED=opwright.testing.record",
		"ANSIBLE_COLLECTIONS_PATH="+filepath.Join(root, ".tools/collections")+":"+filepath.Join(differential, "installed"),
		"ANSIBLE_ROLES_PATH="+filepath.Join(differential, "roles"), "ANSIBLE_GATHERING=implicit", "PYTHONDONTWRITEBYTECODE=1")
	return w
}

func (w *world) watchPlaybook(path, otherServer string) {
	const entry = "- {group: $GROUP, version: v1, kind: Web, playbook: %q, vars: {dir: %q, group: $GROUP, other_server: %q}}"
	w.write("watches.yaml", fmt.Sprintf(entry, path, w.path("work"), otherServer))
}

// play runs the playbook once for a new resource. It returns each task's result, host by host, and then the objects.
func (w *world) play() (lines []string) {
	w.Helper()
	w.write("record", "")
	w.must(os.RemoveAll(w.path("work")))
	w.write("work/.keep", "")
	w.web("a", `{settings: {port: 80, text: "it's {{ text }} \\ \"é\"", ratio: 0.5, none: [], flag: true}}`)
	// Plain Ansible starts a Python for every task.
	w.must(sandbox.Until(w.Context(), 10*patience, func() (bool, error) { return w.condition("Web a", "Ready").Type != "", nil }))
	w.reports("Web a", "Ready=True")
	var values []map[string]any
	for line := range strings.Lines(w.read("record")) {
		var entry map[string]any
		w.must(json.Unmarshal([]byte(line), &entry))
		// How often a task had to wait for something else depends on the moment.
		if entry["outcome"] != "retry" || !strings.Contains(line, "censored") {
			values = append(values, entry)
		}
	}
	slices.SortStableFunc(values, func(a, b map[string]any) int {
		return strings.Compare(fmt.Sprint(a["host"]), fmt.Sprint(b["host"]))
	})
	for _, object := range w.list("ConfigMap", "") {
		values = append(values, object.Object)
	}
	for _, value := range values {
		text, err := json.Marshal(withoutIncidental(value))
		w.must(err)
		lines = append(lines, incidentalText.ReplaceAllString(string(text), "*"))
	}
	w.delete("Web a")
	w.goes("Web a", "ConfigMap web")
	return lines
}

// playCold plays with ansible-playbook itself.
func (w *world) playCold(leastResults int) []string {
	w.Helper()
	plain := w.start("--warm-worker=false")
	results := w.play()
	w.must(plain.Stop())
	if len(results) < leastResults {
		w.Fatalf("plain Ansible recorded only %d results", len(results))
	}
	return results
}

// hasDigests tells whether a version of ansible-core is to get every shortcut.
func hasDigests(version string) bool { return version >= "2.16" && version <= "2.20" }

// startWarm starts an operator that takes all the shortcuts that the version is to get.
func (w *world) startWarm(version string) {
	w.Helper()
	o := w.startAndWait()
	w.contains("the log", o.Output(), `"warm":true`)
	if hasDigests(version) && o.metric("opwright_ansible_hook_mismatch") > 0 {
		w.Fatalf("a shortcut is off, and so would not be tested: run `make digests`\n%s", o.Output())
	}
}

func (w *world) agrees(run string, got, want []string) {
	w.Helper()
	w.equal("the number of results in the "+run+" run", len(got), len(want))
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			w.Errorf("the %s warm run gives\n%s\nand plain Ansible\n%s", run, got[i], want[i])
			if len(got) != len(want) {
				return
			}
		}
	}
}

func TestAnsibleWarmWorkerEqualsPlainAnsible(t *testing.T) {
	onEachAnsible(t, func(t *testing.T, version string) {
		t.Parallel()
		for playbook, tasks := range map[string]int{"control.yml": 48, "host.yml": 38, "kubernetes.yml": 22, "state.yml": 30} {
			t.Run(playbook, func(t *testing.T) {
				w := differentialWorld(t, version)
				other, credentials := otherServer(w)
				w.watchPlaybook(filepath.Join(differential, playbook), other)
				want, sent := w.playCold(tasks), credentials()
				w.startWarm(version)
				// The second run has what the first left in the caches.
				for _, run := range []string{"first", "second"} {
					w.agrees(run, w.play(), want)
					w.equal("the credentials that the other server got", credentials(), sent)
				}
			})
		}
	})
}

func (w *world) startAndWait(flags ...string) *operator {
	o := w.start(flags...)
	o.probed(http.StatusOK)
	return o
}

// otherServer stands for a second cluster. It refuses everything, and tells which credentials it has got since it was last asked.
func otherServer(w *world) (url string, credentials func() []string) {
	var mu sync.Mutex
	var got []string
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		got = append(got, request.Header.Get("Authorization"))
		reply.WriteHeader(http.StatusTeapot)
	}))
	w.Cleanup(server.Close)
	w.write("other.kubeconfig", `{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: c}}],
	  clusters: [{name: c, cluster: {server: "`+server.URL+`"}}], users: [{name: c, user: {token: other-token}}]}`)
	return server.URL, func() []string {
		mu.Lock()
		defer mu.Unlock()
		defer func() { got = nil }()
		return slices.Compact(got)
	}
}

func TestAnsibleRunsShareNothing(t *testing.T) {
	onEachAnsible(t, func(t *testing.T, version string) {
		w := ansibleWorldOn(t, version, `
- assert: {that: [remembered is not defined, "ansible_facts == {}", "not (lookup('env', 'TMPDIR') + '/left') is exists"]}
- set_fact: {remembered: x, cacheable: true}
- copy: {content: x, dest: "{{ lookup('env', 'TMPDIR') }}/left"}
- template: {src: drawn.j2, dest: "{{ lookup('env', 'TMPDIR') }}/drawn"}`, report(`drawn: [
  "{{ 1000000000 | random }}", "{{ 'abcdefghijklmnop' | list | shuffle | join }}", "{{ lookup('password', '/dev/null') }}",
  "{{ now().isoformat() }}", "{{ lookup('file', lookup('env', 'TMPDIR') + '/drawn') }}", "{{ 0 | task_ids }}", "{{ lookup('file', lookup('env', 'KUBECONFIG')) | hash('sha1') }}"],
  greeting: "{{ greeting }}", in_parent: "{{ 0 | parent_cache | select('search', 'pri' ~ 'vate') | list | length }}",
  cached: "{{ 0 | parent_cache | select('search', 'is exists') | list | length > 1 }}"`))
		w.write("roles/web/templates/drawn.j2", "{{ 1000000000 | random }}")
		w.write("roles/web/filter_plugins/peek.py", `import sys
import ansible.utils.vars
def cache():
    frame = sys._getframe()
    while "shortcuts" not in getattr(frame.f_locals.get("self"), "__dict__", {}):
        frame = frame.f_back
    return frame.f_locals["self"].shortcuts["caches"].cache
class FilterModule:
    def filters(self):
        return {"parent_cache": lambda _: [key[0] for key in cache()], "task_ids": lambda _: ansible.utils.vars.random_int}
`)
		w.watchRole("markUnsafe: false")
		w.start()
		seen := map[string]bool{}
		for _, name := range []string{"a", "b", "c"} {
			w.web(name, `{greeting: "{{ 'private' }} private"}`)
			w.ready(name)
			for _, value := range strings.Fields(w.field("Web "+name, ".status.drawn[*]")) {
				seen[value] = true
			}
		}
		w.equal("different values", len(seen), 21)
		w.is("Web c", ".status.greeting", "private private")
		w.equal("whether the role's text is cached", strings.ToLower(w.field("Web c", ".status.cached")), "true")
		w.is("Web c", ".status.in_parent", "0")

		w.role(report("greeting: edited"))
		w.change("c", "{greeting: x}")
		w.is("Web c", ".status.greeting", "edited")
	})
}

func TestAnsibleEachShortcutCanBeTurnedOff(t *testing.T) {
	w := ansibleWorld(t, "- command: 'true'", greet)
	w.refuses([]string{"preload, modules"}, "--warm-worker-skip=all")
	w.web("a", "{}")
	// A Deployment may still name these shortcuts, which are gone.
	const former = "waits,discovery,keywords,facts,machine"
	for _, skip := range []string{"modules", "imports,preload,tasks", "calls,tempdirs,caches,copies,plugins," + former} {
		o := w.start("--warm-worker-skip=" + skip)
		o.ran(1, "the start")
		w.ready("a")
		o.Kill()
	}
}

func TestAnsibleProjectMayBringItsOwnUtilCollection(t *testing.T) {
	w := ansibleWorld(t, "- operator_sdk.util.osdk_metric: {}", `
- uri: {url: "{{ sidecar }}", headers: {Authorization: Bearer own}, status_code: 418}`)
	sidecar, credentials := otherServer(w)
	// Like the real one, it posts to a fixed port with requests, and sends no credential of its own.
	w.write("installed/ansible_collections/operator_sdk/util/plugins/modules/osdk_metric.py", `
from ansible.module_utils.basic import AnsibleModule
import requests
def main():
    reply = requests.post("http://localhost:5050/metrics", json={"name": "theirs", "description": "x", "gauge": {"set": 3, "add": None}})
    AnsibleModule({}).exit_json(failed=not reply.ok)
if __name__ == "__main__":
    main()`)
	o := w.install("{sidecar: "+strings.Replace(sidecar, "127.0.0.1", "localhost", 1)+"}", "--ansible-collections-path=installed")
	w.equal("the metric", o.metric("theirs"), 3)
	w.equal("what another service on localhost got", credentials(), "[Bearer own]")
	reply, err := http.Post("http://127.0.0.1:5050/metrics", "application/json", strings.NewReader("{}"))
	w.must(err)
	defer reply.Body.Close()
	w.equal("the answer to no credential", reply.StatusCode, http.StatusUnauthorized)
}

func TestAnsibleSetupSeesAChangedNetwork(t *testing.T) {
	onEachAnsible(t, func(t *testing.T, version string) {
		w := ansibleWorldOn(t, version, `
- set_fact: {before: "{{ ansible_facts.default_ipv4.gateway }}"}
- copy: {content: "{{ greeting }}", dest: "{{ dir }}/gateway"}
- set_fact: {first: "{{ ansible_facts | dict2items | selectattr('key', 'in', ['lo', 'device_links']) | items2dict }}", gathered: "{{ ansible_facts.keys() | list }}"}
- setup: {}
- assert: {that: ["'mounts' in gathered", first.lo == ansible_facts.lo, first.device_links == ansible_facts.device_links]}`, report(`before: "{{ before }}", after: "{{ ansible_facts.default_ipv4.gateway }}"`))
		w.write("gateway", "first")
		w.write("tools/ip", "#!/bin/sh\n"+`[ "$1" != -4 ] || echo "$4 via $(cat `+w.path("gateway")+`) dev lo"`)
		w.must(os.Chmod(w.path("tools/ip"), 0o755))
		w.env = append(w.env, "ANSIBLE_GATHERING=implicit", strings.Replace(w.env[0], "PATH=", "PATH="+w.path("tools")+":", 1))
		w.install("{greeting: second}")
		w.is("Web a", ".status.before}, {.status.after", "first, second")
		w.change("a", "{greeting: third}")
		w.is("Web a", ".status.before}, {.status.after", "second, third")
	})
}
