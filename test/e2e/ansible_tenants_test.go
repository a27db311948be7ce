package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

// jinjaProgram leaves a file behind if anything evaluates it.
func (w *world) jinjaProgram() string {
	return "{{ lookup('pipe', 'touch " + w.path("evaluated") + "') }}"
}

func (w *world) evaluatedNothing() {
	w.Helper()
	if _, err := os.Stat(w.path("evaluated")); err == nil {
		w.Error("a template from a tenant was evaluated")
	}
}

func TestAnsibleEvaluatesNoTextOfATenant(t *testing.T) {
	onEachAnsible(t, func(t *testing.T, version string) {
		// Each way in which a role can come by the text is followed by a second use, which is where a lost mark shows.
		w := ansibleWorldOn(t, version, `
- {kubernetes.core.k8s_info: {kind: ConfigMap, name: hers, namespace: $NS}, register: read}
- set_fact:
    found:
      - "{{ greeting }}"
      - "{{ '' ~ hostvars.localhost.greeting }}"
      - "{{ '' ~ vars.greeting }}"
      - "{{ lookup('vars', 'greeting') }}"
      - "{{ lookup('template', 'greeting.j2') }}"
      - "{{ (greeting | to_json | from_json) }}"
      - "{{ labels | list | first }}"
      - "{{ hostvars.localhost.labels | list | first }}"
      - "{{ _test_opwright_io_web_spec.labels | list | first }}"
      - "{{ _test_opwright_io_web.metadata.annotations.note }}"
      - "{{ _test_opwright_io_web.status.note }}"
      - "{{ read.resources[0].data.note }}"
      - "{{ lookup('kubernetes.core.k8s', kind='ConfigMap', resource_name='hers', namespace='$NS').data.note }}"
- {include_tasks: again.yml, loop: ["{{ greeting }}"]}
- {debug: {var: found}, when: "found | length > 0"}`, report(`found: "{{ found | unique }}", again: "{{ again }}", tagged: "{{ tagged }}"`))
		w.write("roles/web/templates/greeting.j2", "{{ greeting }}")
		w.write("roles/web/tasks/again.yml", `- {name: "{{ item }}", set_fact: {again: "{{ item }}"}}`)
		w.watchRole("snakeCaseParameters: false")
		text := strconv.Quote(w.jinjaProgram())
		w.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: hers}, data: {note: " + text + "}}")
		w.web("a", fmt.Sprintf(`{greeting: %s, labels: {%[1]s: x}, tagged: "!vault x"}`, text), "annotations: {note: "+text+"}")
		w.patchAs("tenant", "Web a", "status", "{status: {note: "+text+"}}")
		w.start()
		w.ready("a")
		w.is("Web a", ".status.found[*]}, {.status.again}, {.status.tagged", w.jinjaProgram()+", "+w.jinjaProgram()+", !vault x")
		w.evaluatedNothing()

		header := "#jinja2:variable_start_string:'<<',variable_end_string:'>>'\n<<" + strings.Trim(w.jinjaProgram(), "{}") + ">>"
		// Ansible takes JSON that is too deep for YAML, in which the marks mean nothing.
		deep := strings.Repeat("[", 600) + strings.Repeat("]", 600)
		for _, refused := range []struct{ name, spec, why string }{
			{"key", "{sizes: {" + text + ": 1}}", "more than text"},
			{"header", "{sizes: {" + strconv.Quote(header) + ": 1}}", "more than text"},
			{"wrapper", "{greeting: {__ansible_vault: x}}", "more than text"},
			{"deep", "{greeting: " + text + "}, beside: " + deep, "levels deep"},
		} {
			w.web(refused.name, refused.spec)
			w.reports("Web "+refused.name, "Failure=True", refused.why)
		}
		w.evaluatedNothing()
	})
}

func TestAnsibleSpecSetsNoReservedVariable(t *testing.T) {
	onEachAnsible(t, func(t *testing.T, version string) {
		w := ansibleWorldOn(t, version, `
- {include_tasks: each.yml, loop: [looped]}
- command: "true"`, report(`seen: "{{ looped }} {{ inventory_hostname }} {{ group_names | join }} {{ role_path | basename }}
  {{ lookup('env', 'LC_ALL') }} {{ _test_opwright_io_web.kind }} {{ _test_opwright_io_site is defined }} {{ from_flag }} {{ state }}",
  omitted: "{{ omit }}"`), `
- copy: {content: "{{ state }}", dest: "{{ dir }}/state"}`)
		w.write("roles/web/tasks/each.yml", `- set_fact: {looped: "{{ item }}"}`)
		w.watchRole("specOverrides: true, finalizer: {name: example.com/clean, vars: {state: absent}}")
		w.write("watches.yaml", w.read("watches.yaml")+"\n- {group: $GROUP, version: v1, kind: Site, role: web}")
		w.install(`{ansiblePythonInterpreter: /bin/false, ansible-connection: ssh, ansible_become: true, AnsibleHost: x,
		  ansibleOperatorMeta: {name: x, namespace: x}, _test_opwright_io_web: {kind: x}, _test_opwright_io_site: {}, item: x, omit: x,
		  inventoryHostname: x, groupNames: [x], rolePath: x, playbookDir: x, hostvars: x, lookup: x, dir: x, fromFlag: x, state: present}`,
			"--ansible-args=-e from_flag=owner")
		w.is("Web a", ".status.seen}{.status.omitted", "looped localhost ungrouped web C.UTF-8 Web False owner present")
		w.delete("Web a")
		w.goes("Web a")
		w.equal("the state in the finalizer's run", w.read("state"), "absent")
	})
}

func TestAnsibleSpecReplacesOnlyVariablesThatAreOffered(t *testing.T) {
	onEachAnsible(t, func(t *testing.T, version string) {
		w := ansibleWorldOn(t, version, `
- {set_fact: {fact: "own{{ suffix | default('') }}"}, no_log: true}
- {debug: {msg: own}, register: result}
- {include_vars: more.yml}
- set_fact: {defaulted: "{{ defaulted | default('own') | upper }}", offered: own}
- {set_fact: {fallback: own}, when: fallback is not defined}
- {include_tasks: each.yml, loop: [own], loop_control: {loop_var: each}}`)
		w.ownGroup()
		w.write("roles/web/tasks/each.yml", report(`seen: "{{ target }} {{ fact }} {{ result.msg }} {{ included }} {{ each }} {{ played }},
  {{ declared_key }} {{ offered }} {{ defaulted }} {{ fallback }} {{ free | default('') }} {{ documented }}"`))
		w.write("roles/web/vars/main.yml", `{target: "{{ ansible_operator_meta.namespace }}", declared_key: own, documented: own}`)
		w.write("roles/web/README.md", "Set it:\n```\ndocumented: x\n```\nIt gives:\n```\nstatus:\n  target: x\n```")
		w.write("roles/web/vars/more.yml", "included: own")
		w.write("roles/web/defaults/main.yml", "offered: own")
		w.write("play.yml", "[{hosts: localhost, vars: {played: own}, roles: [web]}]")
		w.create(strings.Replace(crd(w.group, "Web"), anyContent, `{type: object, x-kubernetes-preserve-unknown-fields: true, properties: {
		  spec: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {declaredKey: {type: string}}}}}`, 1))
		const entry = "- {group: $GROUP, version: v1, kind: Web, playbook: play.yml, specOverrides: %t}"
		w.write("watches.yaml", fmt.Sprintf(entry, false))
		o := w.install("{declaredKey: hers, offered: hers, defaulted: hers, fallback: hers, free: hers, environment: hers," +
			" documented: hers}")
		w.is("Web a", ".status.seen", "$NS own own own own own, hers hers hers hers hers hers")
		for _, key := range []string{"played", "fact", "result", "included", "each", "target"} {
			w.delete("Web a")
			w.web("a", "{"+key+`: kube-system, suffix: "{{ fact }}"}`)
			w.reports("Web a", "Failure=True", `the key "`+key+`" in spec would replace`, "specOverrides")
			w.is("Web a", ".status.seen", "")
		}

		o.Kill()
		o = w.start("--warm-worker=false")
		w.patch("Web a", "{spec: {free: again, suffix: null}}")
		w.until("stock Ansible has run", func() bool { return o.runs() > 0 })
		w.reports("Web a", "Failure=True", `the key "target" in spec would replace`)
		o.Kill()
		w.write("watches.yaml", fmt.Sprintf(entry, true))
		w.start()
		w.becomes("Web a", ".status.seen", "kube-system own own own own own, own own OWN own again own")
	})
}

func TestAnsibleResourceGetsNoMoreThanTheOwnerAllows(t *testing.T) {
	w := ansibleWorld(t, `
- {command: "true", environment: {LICENCE: "{{ lookup('env', 'LICENCE') }}"}}
- {operator_sdk.util.requeue_after: {time: "{{ again }}"}, when: again is defined}`, hang)
	w.env = append(w.env, "LICENCE=the-owners-own")
	w.watchRole("runTimeout: 5s")
	o := w.start("--max-concurrent-reconciles=2")
	w.web("a", "{hang: true}", "annotations: {opwright.io/run-timeout: 0s, ansible.sdk.operatorframework.io/verbosity: '7'}")
	w.reports("Web a", "Failure=True", "timed out after 5s", "runTimeout")
	w.hides("Web a", "the-owners-own")
	w.contains("the log", o.Output(), "--max-ansible-verbosity allows no more", "runTimeout allows")
	w.delete("Web a")

	w.web("b", "{again: 1ms}")
	w.ready("b")
	began, before := time.Now(), o.passes("recheck")
	w.until("three more runs", func() bool { return o.passes("recheck") >= before+3 })
	if took := time.Since(began); took < 2*time.Second {
		t.Errorf("three runs took only %s", took)
	}
}

func TestAnsibleForgedMarksStartNoRun(t *testing.T) {
	w := ansibleWorld(t, "- kubernetes.core.k8s_info: {kind: ConfigMap, namespace: $NS-other}")
	w.env = append(w.env, w.expand("WATCH_NAMESPACE=$NS,$NS-other"))
	w.create(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-other}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: forged, namespace: $NS-other,
  annotations: {operator-sdk/primary-resource: $NS/a, operator-sdk/primary-resource-type: Web.$GROUP}}}`)
	o := w.install("{}")
	w.patch("ConfigMap $NS-other/forged", "{data: {k: edited}}")
	o.ran(1, "another tenant's edit")
}

// actsAsTenant has runs act as an account that may only write ConfigMaps, in its own namespace.
func (w *world) actsAsTenant(keys string) {
	w.mayBeRefused = true
	w.user("tenant", `{apiGroups: [""], resources: [configmaps], verbs: [get, create, patch]}`)
	w.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS-impersonate},
	  rules: [{apiGroups: [""], resources: [serviceaccounts], resourceNames: [tenant, operator], verbs: [impersonate]}]}`)
	w.grant(w.ns + "-impersonate")
	w.watchRole("serviceAccount: tenant, " + keys)
}

func TestAnsibleRunsActAsTheServiceAccount(t *testing.T) {
	const refused = `User "system:serviceaccount:$NS:tenant" cannot`
	w := ansibleWorld(t, greet, `
- kubernetes.core.k8s:
    apply: true
    server_side_apply: {field_manager: role}
    definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: applied, namespace: $NS}}
- ignore_errors: true
  block:
    - {kubernetes.core.k8s_info: {kind: Secret, name: closed, namespace: $NS}, register: read}
    - {kubernetes.core.k8s: {definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: $NS-out, namespace: default}}}, register: written}
- uri:
    url: "{{ (lookup('file', lookup('env', 'KUBECONFIG')) | from_json).clusters[0].cluster.server }}{{ item.path }}"
    method: "{{ item.method | default('GET') }}"
    headers: "{{ item.headers | default({}) }}"
    force_basic_auth: true
    status_code: 403
  register: sent
  loop:
    - {path: /api/v1/namespaces/$NS/pods/a/exec, headers: {Connection: Upgrade, Upgrade: websocket}}
    - {path: /api/v1/namespaces/$NS/secrets?watch=true}
    - {path: /apis/$GROUP/v1/namespaces/$NS/webs/a, method: DELETE}
    - {path: /apis/$GROUP/v1/namespaces/$NS/webs/b/status}
    - {path: /apis/$GROUP/v1/namespaces/$NS/webs/a/status/more}
    - {path: /api/v1/namespaces/$NS/secrets, headers: {impersonate-user: "system:serviceaccount:$NS:operator"}}
    - {path: /apis/$GROUP/v1/namespaces/$NS/webs/a, headers: {Impersonate-Group: "system:masters"}}`,
		report(`failed: "{{ read is failed }} {{ written is failed }}", sent: "{{ sent.results | map(attribute='json.message') | list }}"`))
	w.actsAsTenant("watchInputs: true")
	w.create("{apiVersion: v1, kind: Secret, metadata: {name: closed}}")
	o := w.install("{}")
	w.is("ConfigMap a", ".metadata.ownerReferences[*].name", "a")
	w.is("ConfigMap applied", ".metadata.ownerReferences[*].name", "a")
	w.is("Web a", ".status.failed", "True True")
	w.equal("refusals of the account", strings.Count(w.field("Web a", ".status.sent[*]"), w.expand(refused)), 5)
	w.contains("the answers", w.field("Web a", ".status.sent[*]"), "the header Impersonate-User", "the header Impersonate-Group")
	w.patch("Secret closed", "{stringData: {k: edited}}")
	o.ran(1, "an edit to a Secret that the account may not read")

	w.role(`- kubernetes.core.k8s: {definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ name }}", namespace: $NS}}, state: absent}`)
	w.patch("Web a", "{spec: {name: applied}}")
	w.reports("Web a", "Failure=True", "tenant", "cannot delete")
	o.probed(http.StatusOK)
	o.Kill()
	w.write("cr.yaml", "{apiVersion: $GROUP/v1, kind: Web, metadata: {name: a}, spec: {name: a}}")
	user{w, w.account}.sees("plan -f cr.yaml", "tenant", "cannot delete")
}

func TestAnsibleRefusedFinalizerLetsItsNamespaceGo(t *testing.T) {
	w := ansibleWorld(t, `
- kubernetes.core.k8s_info: {kind: Secret, namespace: "{{ ansible_operator_meta.namespace }}"}
  when: leaving is defined`)
	w.actsAsTenant("finalizer: {name: example.com/clean, vars: {leaving: true}}")
	w.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS-create},
	  rules: [{apiGroups: [$GROUP], resources: [webs], verbs: [create]}]}
---
{apiVersion: v1, kind: Namespace, metadata: {name: $NS-leaving}}`)
	w.grant(w.ns + "-create")
	w.env = append(w.env, w.expand("WATCH_NAMESPACE=$NS-leaving"))
	o := w.start()
	w.web("a", "{}", "namespace: $NS-leaving")
	w.reports("Web $NS-leaving/a", "Ready=True")
	w.delete("Web $NS-leaving/a")
	w.reports("Web $NS-leaving/a", "Ready=False", "tenant", "cannot list")
	w.delete("Namespace $NS-leaving")
	w.goes("Web $NS-leaving/a")
	// A pass is logged after it has removed the finalizer.
	w.until("the log tells of it", func() bool { return strings.Contains(o.Output(), "the resource goes without it") })
}

func TestAnsibleHostsGetTheirOwnReplies(t *testing.T) {
	onEachAnsible(t, func(t *testing.T, version string) {
		w := ansibleWorldOn(t, version)
		w.write("play.yml", `
- hosts: localhost
  tasks:
    - kubernetes.core.k8s: {definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ item }}", namespace: $NS}}}
      loop: [m1, m2, m3, m4]
    - add_host: {name: "{{ item }}", groups: members, ansible_connection: local, ansible_python_interpreter: "{{ ansible_playbook_python }}"}
      loop: [m1, m2, m3, m4]
- hosts: members
  tasks:
    - kubernetes.core.k8s_info: {kind: ConfigMap, name: "{{ inventory_hostname }}", namespace: $NS}
      register: read
      failed_when: read.resources[0].metadata.name != inventory_hostname
      loop: "{{ range(8) | list }}"`)
		w.write("watches.yaml", "- {group: $GROUP, version: v1, kind: Web, playbook: play.yml}")
		w.install("{}").ran(1, "its creation")
	})
}

func TestAnsibleRunsShareNoSSHConnection(t *testing.T) {
	w := ansibleWorld(t, report(`sockets: "{{ lookup('config', 'control_path_dir', plugin_type='connection', plugin_name='ssh') }}"`))
	// The test's own folder has too long a path for a socket.
	short, err := os.MkdirTemp("/tmp", "")
	w.must(err)
	t.Cleanup(func() { _ = os.RemoveAll(short) })
	w.env = append(w.env, "TMPDIR="+short)
	w.install("{}")
	w.contains("the folder of SSH's sockets", w.field("Web a", ".status.sockets"), short, "/run-")
}
