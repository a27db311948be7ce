package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

func TestAnsibleWorkingDirectoryLastsAsLongAsItsResource(t *testing.T) {
	w := ansibleWorld(t, `
- {shell: echo run >> runs; wc -l < runs, register: counted}`,
		report(`password: "{{ lookup('password', 'credentials/db') | hash }}", runs: "{{ counted.stdout | trim }}"`))
	w.watchRole("selector: {matchExpressions: [{key: away, operator: DoesNotExist}]}")
	o := w.install("{}")
	for _, name := range []string{"replaced", "deleted"} {
		w.web(name, "{}")
		w.ready(name)
	}
	first, other := w.field("Web a", ".status.password"), w.field("Web replaced", ".status.password")
	w.equal("whether two resources share a password", first == other, false)
	has := func(path string) bool {
		_, err := os.Stat(w.path(w.expand("tmp/ansible-operator/runner/$GROUP/v1/Web/$NS/" + path)))
		return err == nil
	}
	w.patch("Web a", "{metadata: {labels: {away: x}}}")
	w.until("the resource is let go", func() bool { return !has("a/artifacts") })
	w.patch("Web a", "{metadata: {labels: {away: null}}}")
	w.becomes("Web a", ".status.runs", "2")

	w.must(o.Stop())
	w.delete("Web deleted")
	w.delete("Web replaced")
	w.web("replaced", "{}")
	w.start()
	w.becomes("Web a", ".status.runs} {.status.password", "3 "+first)
	w.becomes("Web replaced", ".status.runs", "1")
	w.equal("whether a new resource got the old password", w.field("Web replaced", ".status.password") == other, false)
	w.equal("whether a deleted resource has files", has("deleted"), false)
	w.delete("Web a")
	w.until("its files go", func() bool { return !has("a") })
}

// behindHTTPProxy gives the operator an HTTP proxy, which must get no request although no variable exempts loopback.
func (w *world) behindHTTPProxy() {
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		w.Errorf("the HTTP proxy got %s %s", r.Method, r.URL.Path)
		reply.WriteHeader(http.StatusBadGateway)
	}))
	w.Cleanup(server.Close)
	w.env = append(w.env, "HTTP_PROXY="+server.URL, "http_proxy="+server.URL, "NO_PROXY=.svc", "no_proxy=.local")
}

func TestAnsibleLeavesProxyVariablesAloneAndBypassesTheProxy(t *testing.T) {
	w := ansibleWorld(t, greet, report(`seen: "{{ lookup('env', 'NO_PROXY') }} and {{ lookup('env', 'no_proxy') }}"`))
	w.behindHTTPProxy()
	w.install("{}")
	w.is("Web a", ".status.seen", ".svc and .local")
}

func TestAnsibleWritesKeepOwnersAndAddNone(t *testing.T) {
	const (
		put   = "force: true"
		apply = "apply: true, server_side_apply: {field_manager: role, force_conflicts: true}"
		marks = "annotations: {operator-sdk/primary-resource: $NS/a, operator-sdk/primary-resource-type: Web.$GROUP}"
	)
	write := func(how, metadata string) string {
		return fmt.Sprintf(`
- kubernetes.core.k8s: {%s, definition: {apiVersion: v1, kind: ConfigMap, metadata: {%s}, data: {k: new}}}`, how, metadata)
	}
	twice := func(how, metadata string) string { return strings.Repeat(write(how, metadata), 2) }
	w := ansibleWorld(t,
		twice(put, "name: made, namespace: $NS"), twice(put, "name: $NS-far, namespace: default"),
		write(put, "name: released, namespace: $NS"), write(put, "name: released, namespace: $NS, ownerReferences: []"),
		write(put, "name: unowned, namespace: $NS"), write(put, "name: foreign, namespace: $NS"),
		write(put, "name: annotated-put, namespace: $NS"), write(apply, "name: annotated-apply, namespace: $NS"),
		`
- command: "{{ helm }} upgrade --install release {{ dir }}/chart --namespace $NS"`)
	w.chart(settings)
	for _, metadata := range []string{
		"name: unowned", "name: annotated-put, " + marks, "name: annotated-apply, " + marks,
		"name: foreign, ownerReferences: [{apiVersion: v1, kind: ServiceAccount, name: operator, uid: " +
			w.field("ServiceAccount operator", ".metadata.uid") + "}]",
	} {
		w.create("{apiVersion: v1, kind: ConfigMap, metadata: {" + metadata + "}}")
	}
	w.install("{helm: "+root+"/.tools/helm}").ran(1, "its creation")
	for name, want := range map[string]string{
		"made": "a", "released": "", "unowned": "", "foreign": "operator",
		"default/$NS-far": "$NS/a", "annotated-put": "$NS/a", "annotated-apply": "$NS/a",
	} {
		const owners = "{.metadata.ownerReferences[*].name}{.metadata.annotations.operator-sdk/primary-resource"
		w.is("ConfigMap "+name, ".data.k} "+owners, "new "+want)
	}
	w.is("Secret sh.helm.release.v1.release.v1", ".metadata.ownerReferences[*].name", "a")
}

func TestAnsibleParentsNeverStarveTheirChildren(t *testing.T) {
	t.Parallel()
	for name, flag := range map[string]string{"two slots": "--max-concurrent-runs=2", "one slot": "--max-concurrent-runs=1"} {
		t.Run(name, func(t *testing.T) {
			w := ansibleWorld(t, `
- kubernetes.core.k8s:
    definition: {apiVersion: $GROUP/v1, kind: Site, metadata: {`+own+`}}
    wait: true
    wait_condition: {type: Successful, status: "True"}
    wait_sleep: 1`)
			w.write("roles/child/tasks/main.yml", "- debug: {}")
			w.write("watches.yaml", w.read("watches.yaml")+"\n- {group: $GROUP, version: v1, kind: Site, role: child}")
			w.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS-sites},
			  rules: [{apiGroups: [$GROUP], resources: [sites], verbs: [create, patch]}]}`)
			w.grant(w.ns + "-sites")
			w.web("a", "{}")
			w.web("b", "{}")
			o := w.start(flag)
			w.ready("a")
			w.ready("b")
			w.equal("failed runs", o.metric(`ansible_operator_reconcile_result.*"failed"`), 0)
			w.equal("whether a run was stopped", strings.Contains(o.Output(), "had no slot to run in"), name == "one slot")
		})
	}
}

func TestAnsibleSlowRunsDoNotHoldUpAnotherNamespace(t *testing.T) {
	w := ansibleWorld(t, hang)
	w.create("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-other}}")
	w.env = append(w.env, "GOMAXPROCS=1", w.expand("WATCH_NAMESPACE=$NS,$NS-other"))
	o := w.start()
	w.web("a", "{hang: true}")
	w.hung("a")
	w.web("b", "{hang: true}")
	w.web("c", "{hang: true}")
	w.web("quick", "{}", "namespace: $NS-other")
	w.reports("Web $NS-other/quick", "Ready=True")
	w.equal("resources in the queue", o.metric("workqueue_depth"), 2)
}

func TestWhyShowsARunAQueueAndARetry(t *testing.T) {
	t.Parallel()
	const typed = `{type: object, properties: {spec: ` + anyContent + `, status: {type: object, properties: {conditions: {type: array,
	  items: {type: object, properties: {type: {type: string}, status: {type: string}, reason: {type: string}}}}}}}}`
	for name, c := range map[string]struct{ schema, keys string }{
		"any status": {anyContent, ""}, "typed status": {typed, ""}, "no status": {anyContent, "manageStatus: false"},
	} {
		t.Run(name, func(t *testing.T) {
			w := ansibleWorld(t, `
- name: Wait with {{ admin_password }}
  shell: until [ -e {{ dir }}/go-on ]; do sleep 0.1; done
- name: Migrate
  shell: echo "table users is locked for {{ admin_password }}"; exit 3
  when: broken`)
			w.ownGroup()
			w.watchRole(c.keys)
			w.create(strings.Replace(crd(w.group, "Web"), anyContent, c.schema, 1))
			u := w.user("reader", mayLook)
			o := w.start("--max-concurrent-runs=1")
			w.web("a", "{broken: true, adminPassword: not-for-readers}")
			u.sees("why webs.$GROUP/a", "A run is under way", `has been at the task "web : Wait with ****" for `)
			if c.keys == "" {
				w.reports("Web a", "Running=True/Running")
			}
			w.web("b", "{broken: false, adminPassword: not-for-readers}")
			u.sees("why webs.$GROUP/b", "place 1 in the queue")
			w.write("go-on", "")
			u.sees("why webs.$GROUP/a", `task "web : Migrate"`, "rc: 3", "stdout: table users is locked for ****", "a retry at")
			w.patch("Web a", "{spec: {broken: false}}")
			for _, resource := range []string{"a", "b"} {
				u.sees("why webs.$GROUP/"+resource, "Next: when something changes")
			}
			w.hides("Web a", "not-for-readers")
			w.is("Web a", ".status.progressV1", "")
			w.settles()
			w.equal("passes under way", o.metric("controller_runtime_active_workers"), 0)
			w.equal("whether there are events", len(w.events("")) > 0, name != "any status")
		})
	}
}

func TestAnsibleSuccessfulIsNeverFalseWithTheWordsOfSuccess(t *testing.T) {
	w := ansibleWorld(t, hang)
	w.install("{}")
	w.patch("Web a", "{spec: {hang: true}}")
	w.hung("a")
	w.is("Web a", `.status.conditions[?(@.type=="Successful")]['status','reason','message']`, "False Running Running reconciliation")
}
