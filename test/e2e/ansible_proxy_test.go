package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/net/websocket"
	"k8s.io/client-go/tools/clientcmd"
)

func TestAnsibleMarksWhatARunCreates(t *testing.T) {
	apply := func(name, namespace string) string {
		return fmt.Sprintf(`
- kubernetes.core.k8s:
    apply: true
    server_side_apply: {field_manager: role, force_conflicts: true}
    definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}, data: {greeting: "{{ greeting }}"}}`, name, namespace)
	}
	w := ansibleWorld(t, apply("applied", "$NS"), apply("theirs", "$NS"), apply("released", "$NS"), apply("$NS", "default"), `
- kubernetes.core.k8s: {definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: released, namespace: $NS, ownerReferences: null}}}
  when: greeting == "one"
- kubernetes.core.k8s:
    definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: imagined, namespace: $NS}}
  check_mode: true
- command: "{{ helm }} upgrade --install release {{ dir }}/chart --namespace $NS --server-side=false"`)
	w.chart(settings)
	w.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}}")
	o := w.install("{greeting: one, helm: " + root + "/.tools/helm}")
	w.change("a", "{greeting: two}")
	o.ran(2, "a change")
	for name, owner := range map[string]string{"applied": "a", "release": "a", "theirs": "", "released": ""} {
		w.is("ConfigMap "+name, ".metadata.ownerReferences[*].name", owner)
	}
	w.is("ConfigMap default/$NS", ".metadata.annotations.operator-sdk/primary-resource", "$NS/a")
	w.patch("ConfigMap applied", "{data: {greeting: tampered}}")
	o.ran(3, "an edit to an applied object")
	w.patch("ConfigMap released", "{data: {greeting: tampered}}")
	o.ran(3, "an edit to a released object")
}

func TestAnsibleWithoutInjectionMarksNothing(t *testing.T) {
	w := ansibleWorld(t, greet)
	w.install("{}", "--inject-owner-ref=false")
	w.is("ConfigMap a", ".metadata.ownerReferences", "")
}

func TestAnsibleReadsSeeOwnWritesAndCacheNoKind(t *testing.T) {
	w := ansibleWorld(t, "- {include_tasks: round.yml, loop: '{{ range(10) | list }}'}", `
- kubernetes.core.k8s_info: {kind: Secret, name: theirs, namespace: $NS}
  register: theirs
  failed_when: theirs.resources | length != 1`)
	w.write("roles/web/tasks/round.yml", `
- kubernetes.core.k8s: {definition: {apiVersion: v1, kind: ConfigMap, metadata: {`+own+`}, data: {round: "r{{ item }}"}}}
- assert: {that: "query('kubernetes.core.k8s', kind='ConfigMap', namespace='$NS')[0].data.round == 'r' ~ item"}`)
	w.create("{apiVersion: v1, kind: Secret, metadata: {name: theirs}}")
	w.install("{}").ran(1, "its creation")
	for _, request := range w.requests() {
		if request.Resource == "secrets" && request.Verb != "get" {
			t.Errorf("reading one Secret caused %s", request)
		}
	}
}

func TestAnsibleKindThatMayNotBeWatchedStillWorks(t *testing.T) {
	w := ansibleWorld(t, `- kubernetes.core.k8s: {definition: {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {`+own+`}}}`)
	w.mayBeRefused = true
	o := w.install("{}")
	w.is("Lease a", ".metadata.ownerReferences[*].name", "a")
	w.contains("the log", o.Output(), "cannot watch Lease objects")
	o.probed(http.StatusOK)
}

func TestAnsibleProxyTakesOnlyALiveRunsCredential(t *testing.T) {
	w := ansibleWorld(t, `
- copy: {src: "{{ lookup('env', 'KUBECONFIG') }}", dest: "{{ dir }}/kubeconfig"}
- wait_for: {path: "{{ dir }}/go-on", sleep: 1}`)
	port := strings.TrimPrefix(address(), "127.0.0.1:")
	w.start("--proxy-port=" + port)
	w.web("a", "{}")
	w.until("the run has started", func() bool { return w.read("kubeconfig") != "" })
	config, err := clientcmd.BuildConfigFromFlags("", w.path("kubeconfig"))
	w.must(err)
	server, err := url.Parse(config.Host)
	w.must(err)
	w.equal("the proxy's address", server.Host, "127.0.0.1:"+port)
	ask := func(user *url.Userinfo, path string) int {
		reply, err := http.Get((&url.URL{Scheme: "http", Host: server.Host, User: user, Path: path}).String())
		w.must(err)
		defer reply.Body.Close()
		return reply.StatusCode
	}
	w.equal("the answer to the run's credential", ask(server.User, "/api"), http.StatusOK)
	for _, path := range []string{"/api", "/opwright/metrics"} {
		w.equal("the answer to none", ask(nil, path), http.StatusUnauthorized)
		w.equal("the answer to a wrong one", ask(url.UserPassword("run", "wrong"), path), http.StatusUnauthorized)
	}
	w.write("go-on", "")
	w.ready("a")
	w.equal("the answer once the run has ended", ask(server.User, "/api"), http.StatusUnauthorized)
}

// The API server is real. Only the kubelet behind it is a stand-in.
func TestAnsibleExecAndLogStreams(t *testing.T) {
	w := ansibleWorld(t, `
- kubernetes.core.k8s_exec: {namespace: $NS, pod: a, command: greet}
  register: executed
- kubernetes.core.k8s_log: {namespace: $NS, name: a}
  register: logged`, report(`streams: "{{ executed.stdout }} {{ executed.rc }} {{ logged.log }} {{ lookup('env', 'no_proxy') }}"`))
	w.behindHTTPProxy()
	kubelet := http.NewServeMux()
	kubelet.HandleFunc("/containerLogs/", func(reply http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(reply, "logged") })
	kubelet.Handle("/exec/", websocket.Server{Handler: func(conn *websocket.Conn) {
		_ = websocket.Message.Send(conn, []byte("\x01executed"))
		_ = websocket.Message.Send(conn, []byte("\x03"+`{"status":"Success"}`))
		_ = conn.Close()
	}})
	server := httptest.NewTLSServer(kubelet)
	defer server.Close()
	w.create(fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: $NS}, status: {
	  addresses: [{type: InternalIP, address: 127.0.0.1}], daemonEndpoints: {kubeletEndpoint: {Port: %d}}}}`, server.Listener.Addr().(*net.TCPAddr).Port))
	w.create("{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {nodeName: $NS, containers: [{name: a, image: example.com/a:1}]}}")
	w.install("{}")
	w.is("Web a", ".status.streams", "executed 0 logged .local")
}
