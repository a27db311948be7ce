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

func TestAnsibleLeavesProxyVariablesAloneAndBypassesTheProxy(t *testing.T) {
	w := ansibleWorld(t, greet, report(`seen: "{{ lookup('env', 'NO_PROXY') }} and {{ lookup('env', 'no_proxy') }}"`))
	httpProxy := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		t.Errorf("the HTTP proxy got %s %s", r.Method, r.URL.Path)
		reply.WriteHeader(http.StatusBadGateway)
	}))
	defer httpProxy.Close()
	w.env = append(w.env, "HTTP_PROXY="+httpProxy.URL, "http_proxy="+httpProxy.URL, "NO_PROXY=.svc", "no_proxy=.local")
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
		w.is("ConfigMap "+name, ".data.k} {.metadata.ownerReferences[*].name}{.metadata.annotations.operator-sdk/primary-resource", "new "+want)
	}
	w.is("Secret sh.helm.release.v1.release.v1", ".metadata.ownerReferences[*].name", "a")
}
