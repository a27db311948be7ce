package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestAnsibleLifecycle(t *testing.T) {
	w := ansibleWorld(t, greet, report(`seen: "{{ service_ips[0].node_port }} {{ _test_opwright_io_web_spec.serviceIPs[0].nodePort }} {{ _test_opwright_io_web.kind }}"`),
		`- {name: Say, debug: {msg: "said {{ greeting }}"}}`)
	w.web("a", "{greeting: one, serviceIPs: [{nodePort: 30000000}]}")
	w.patchAs("other", "Web a", "status", `{status: {conditions: [{type: Theirs, status: "True", observedGeneration: 7}]}}`)
	o := w.start()
	w.ready("a")
	o.ran(1, "the start")
	w.is("ConfigMap a", ".data.greeting", "one")
	w.is("ConfigMap a", ".metadata.ownerReferences", `[{"apiVersion":"$GROUP/v1","kind":"Web","name":"a","uid":"`+w.field("Web a", ".metadata.uid")+`"}]`)
	w.is("Web a", ".status.seen", "30000000 30000000 Web")
	w.is("Web a", ".metadata.finalizers}{.metadata.annotations}{.metadata.labels", "")
	w.is("Web a", ".status.conditions[0]", `{"observedGeneration":7,"status":"True","type":"Theirs"}`)
	w.reports("Web a", "Running=True/Successful", "Awaiting next reconciliation")
	w.reports("Web a", "Successful=True/Successful", "Last reconciliation succeeded")
	w.is("Web a", `.status.conditions[?(@.type=="Running")].ansibleResult['ok','changed','skipped','failures']`, "3 2 0 0")
	w.contains("the Failure condition", w.field("Web a", `.status.conditions[?(@.type=="Failure")]`), `"message":"","reason":"","status":"False"`)
	_, err := time.Parse(time.RFC3339, w.field("Web a", `.status.conditions[?(@.type=="Running")].ansibleResult.completion`))
	w.must(err)
	w.contains("the log", o.Output(), "Web $NS/a | TASK [web : Greet]\nWeb $NS/a |   changed: [localhost]\n", "DEBUG [web : Say] said one")
	_, metrics := o.fetch("/metrics")
	w.contains("the metrics", metrics, "ansible_operator_build_info{", `controller="web-v1-controller"`,
		`ansible_operator_reconcile_result{GVK="$GROUP/v1, Kind=Web",result="succeeded"} 1`)
	w.equal("events", w.events(""), "[]")

	w.change("a", "{greeting: two}")
	w.is("ConfigMap a", ".data.greeting", "two")
	o.ran(2, "a change")
	w.delete("Web a")
	w.goes("Web a", "ConfigMap a")
}

func TestAnsibleFinalizer(t *testing.T) {
	w := ansibleWorld(t, `
- kubernetes.core.k8s:
    state: "{{ state | default('present') }}"
    definition: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: $NS}, value: 1}
- name: Refuse
  fail: {msg: not yet}
  when: state is defined and stubborn
- block: [{fail: {msg: handled}}]
  rescue: [{debug: {msg: rescued}}]`)
	w.watchRole("finalizer: {name: example.com/clean, vars: {state: absent}}")
	w.install("{stubborn: true}")
	w.is("Web a", ".metadata.finalizers[*]", "example.com/clean")
	w.is("PriorityClass $NS", ".metadata.annotations", `{"operator-sdk/primary-resource":"$NS/a","operator-sdk/primary-resource-type":"Web.$GROUP"}`)
	w.delete("Web a")
	w.reports("Web a", "Failure=True/Failed", `task "web : Refuse" at `+w.path("roles/web/tasks/main.yml")+":5: not yet")
	w.reports("Web a", "Running=False/Running", "Running reconciliation")
	w.reports("Web a", "Successful=False")
	w.patch("Web a", "{spec: {stubborn: false}}")
	w.goes("Web a", "PriorityClass $NS")
}

func TestAnsiblePlaybooksAndRolesInCollections(t *testing.T) {
	w := ansibleWorld(t)
	w.write("installed/ansible_collections/example/site/roles/hello/tasks/main.yml", `- {copy: {content: "{{ extra }}", dest: "{{ dir }}/from-role"}}`)
	w.write("playbooks/remove.yml", `[{hosts: localhost, tasks: [{copy: {content: "{{ who }} {{ from_inventory }}", dest: "{{ dir }}/from-playbook"}}]}]`)
	w.write("hosts", `localhost ansible_connection=local ansible_python_interpreter="{{ ansible_playbook_python }}" from_inventory=listed`)
	w.write("watches.yaml", `
- group: $GROUP
  version: v1
  kind: Web
  role: example.site.hello
  vars: {dir: "${PROJECT}", who: watch}
  finalizer: {name: example.com/clean, playbook: playbooks/remove.yml, vars: {who: finalizer}}`)
	w.env = append(w.env, "PROJECT="+w.dir, "ANSIBLE_INVENTORY=hosts")
	w.install("{who: spec}", "--ansible-collections-path=installed", `--ansible-args='-e "extra=given"'`, "--leader-elect-resource-lock=leases")
	w.equal("what the role wrote", w.read("from-role"), "given")
	w.delete("Web a")
	w.goes("Web a")
	w.equal("what the playbook wrote", w.read("from-playbook"), "finalizer listed")
}

func TestAnsibleFailuresNameTheirCauseAndDisturbNoOther(t *testing.T) {
	onEachAnsible(t, func(t *testing.T, version string) {
		w := ansibleWorldOn(t, version, `
- {include_tasks: broken.yml, when: fault == "syntax"}
- {include_role: {name: absent}, when: fault == "role"}
- {name: Each, fail: {msg: "no {{ item }}"}, loop: [one, two], when: fault == "loop"}
- {name: Run, shell: echo last words >&2; exit 3, when: fault == "command"}
- {name: Reach, ping: {}, vars: {ansible_remote_tmp: /dev/null/tmp}, when: fault == "unreachable"}
- {fail: {}, ignore_errors: true}`)
		w.write("roles/web/tasks/broken.yml", "- name: x\n   debug: {}\n")
		w.start()
		for fault, parts := range map[string][]string{
			"syntax": {"broken.yml"}, "role": {"absent", "not found"}, "loop": {`"web : Each"`, "main.yml:4", "no one; no two"},
			"command": {"main.yml:5", "last words"}, "unreachable": {"main.yml:6", "temporary directory"},
		} {
			w.web(fault, "{fault: "+fault+"}")
			w.reports("Web "+fault, "Failure=True/Failed", parts...)
			w.reports("Web "+fault, "Ready=False/AnsibleFailed")
			w.delete("Web " + fault)
		}
		w.web("key", `{"": 1}`)
		w.reports("Web key", "Failure=True/Failed", `the key "" in spec`)
		w.web("good", "{fault: none}")
		w.ready("good")

		w.role("- name: x\n   debug: {}\n")
		w.patch("Web good", "{spec: {fault: still none}}")
		w.reports("Web good", "Failure=True/Failed", "main.yml")
		w.reports("Web good", "Running=False")
		w.role("- debug: {}")
		w.ready("good")
	})
}

func TestAnsibleWithoutManagedStatusWritesNone(t *testing.T) {
	w := ansibleWorld(t, "- {fail: {}, when: broken}")
	w.watchRole("manageStatus: false")
	o := w.start()
	w.web("a", "{broken: false}")
	w.web("odd", `{"": 1}`)
	w.until("both runs", func() bool { return o.runs() >= 2 })
	w.equal("the operator's writes", w.writesBesidesEvents(), "[]")
}

func TestAnsibleLeavesAReadyConditionOfTheRole(t *testing.T) {
	w := ansibleWorld(t, `
- operator_sdk.util.k8s_status:
    {api_version: $GROUP/v1, kind: Web, `+own+`, conditions: [{type: Ready, status: "False", reason: Warming, message: "{{ note }}"}]}`)
	o := w.start()
	w.web("a", "{note: first}")
	o.ran(1, "its creation")
	w.reports("Web a", "Ready=False/Warming", "first")
	w.reports("Web a", "Successful=True")
}

func TestAnsibleGoesOnWhenTheCRDRefusesItsAdditions(t *testing.T) {
	w := ansibleWorld(t, greet)
	w.ownGroup()
	w.watchRole("")
	w.create(strings.Replace(crd(w.group, "Web"), anyContent, `{type: object, properties: {status: {type: object, properties: {
	  conditions: {type: array, items: {type: object, properties: {type: {type: string, enum: [Running, Successful, Failure]}, status: {type: string}}}}}}}}`, 1))
	o := w.start()
	w.web("a", "null")
	w.reports("Web a", "Successful=True")
	o.ran(1, "its creation")
}

func TestAnsibleUtilCollection(t *testing.T) {
	onEachAnsible(t, func(t *testing.T, version string) {
		w := ansibleWorldOn(t, version, report("list: [1, 2], gone: x"), report("list: [2], gone: null"), `
- operator_sdk.util.k8s_event:
    {`+own+`, reason: Checked, message: all is well, type: Normal, involvedObject: {apiVersion: $GROUP/v1, kind: Web, `+own+`}}
  loop: [1, 2]
- operator_sdk.util.osdk_metric: {name: my_counter, description: Counts, counter: {add: 2}}
- operator_sdk.util.osdk_metric: {name: my_gauge, description: Shows, gauge: {set: "{{ item }}"}}
  loop: [5, 0]
- operator_sdk.util.osdk_metric: {name: my_times, description: Times, histogram: {observe: 0.5}}
- operator_sdk.util.osdk_metric: {name: my_counter, description: Counts, gauge: {set: 1}}
  register: changed_type
  ignore_errors: true`, report(`refusal: "{{ changed_type.msg }}", list: [1]`))
		o := w.install("{}")
		o.ran(1, "its creation")
		w.is("Web a", ".status['list','gone','refusal']", "[1] my_counter is a counter, and cannot become a gauge")
		w.is("Event a", ".count}{.involvedObject.uid", "2"+w.field("Web a", ".metadata.uid"))
		_, metrics := o.fetch("/metrics")
		w.contains("the metrics", metrics, "\nmy_counter 2\n", "\nmy_gauge 0\n", "\nmy_times_sum 0.5\n")
		w.delete("Event a")
		o.ran(1, "the event expired")
	})
}

func TestAnsibleRequeueAfter(t *testing.T) {
	w := ansibleWorld(t, `
- operator_sdk.util.requeue_after: {time: "{{ time }}"}
  no_log: true
  when: time != ""`, greet)
	w.watchRole("finalizer: {name: example.com/clean, role: web}")
	o := w.install("{time: 1s}")
	w.appears("ConfigMap a")
	w.until("more runs", func() bool { return o.runs() >= 3 })
	w.patch("Web a", "{spec: {time: soon}}")
	w.reports("Web a", "Failure=True", "no_log")
	w.change("a", "{time: 1h}")
	w.delete("Web a")
	w.reports("Web a", "Ready=False/AnsibleRequeued")
	w.patch("Web a", `{spec: {time: ""}}`)
	w.goes("Web a")
}

func TestAnsibleRunFiles(t *testing.T) {
	w := ansibleWorld(t, greet)
	w.watchRole("maxRunnerArtifacts: 2")
	o := w.install("{}")
	for i := range 3 {
		w.change("a", fmt.Sprintf("{greeting: g%d}", i))
	}
	folder := w.expand("tmp/ansible-operator/runner/$GROUP/v1/Web/$NS/a")
	w.contains("the last output", w.read(folder+"/artifacts/latest/stdout"), "PLAY RECAP", "g2")
	kept, _ := filepath.Glob(w.path(folder + "/artifacts/[0-9]*"))
	w.equal("runs kept", len(kept), 2)
	info, err := os.Stat(w.path("tmp/ansible-operator"))
	w.must(err)
	w.equal("the mode of the folder", info.Mode().Perm(), fs.FileMode(0o700))
	scratch, _ := filepath.Glob(w.path("tmp/ansible-operator/worker-*/run-*"))
	w.equal("the folders of finished runs", scratch, "[]")

	w.delete("Web a")
	w.until("its files go", func() bool { _, err := os.Stat(w.path(folder)); return err != nil })
	w.must(o.Stop())
	left, _ := filepath.Glob(w.path("tmp/ansible-operator/worker-*"))
	w.equal("what the operator left", left, "[]")
}

func TestAnsibleLogLevels(t *testing.T) {
	w := ansibleWorld(t, "- {name: Say, debug: {msg: said}}")
	if output := w.install("{}", "--ansible-log-events=NOTHING").Output(); strings.Contains(output, "said") {
		t.Errorf("it printed tasks: %s", output)
	}
	w.operators[0].Kill()
	w.annotate("Web a", "ansible.sdk.operatorframework.io/verbosity", `"3"`)
	o := w.start("--max-ansible-verbosity=3")
	o.ran(1, "the start")
	w.contains("the log", o.Output(), "Web $NS/a | PLAY RECAP", "Parsed ")
}

func TestAnsibleSaysWhatToInstall(t *testing.T) {
	w := ansibleWorldOn(t, "2.17", "- debug: {}")
	w.env = append(w.env, "ANSIBLE_COLLECTIONS_PATH="+w.dir)
	w.contains("the log", w.install("{}").Output(), "ansible-galaxy collection install kubernetes.core")
	w.env = append(w.env, "PATH="+w.dir)
	w.refuses([]string{"pip install ansible-core"})
}
