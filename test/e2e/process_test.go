package e2e

import (
	"crypto/tls"
	"net/http"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
)

func TestBadStartUpIsRefusedWithItsCause(t *testing.T) {
	w := helmWorld(t, settings)
	w.refuses([]string{"--metrics-addr", "--metrics-bind-address"}, "--metrics-addr=0")
	w.refuses([]string{"--metrics-secure"}, "--metrics-require-rbac")
	w.refuses([]string{"--leader-election-id"}, "--enable-leader-election")
	w.refuses([]string{"missing.yaml", "--watches-file"}, "--watches-file=watches.yaml", "--watches-file=missing.yaml")
	w.write("watches.yaml", `
- {group: g, version: v1, kind: A, chart: chart}
- {group: g, version: v1, kind: A, chart: chart}
- group: g
  version: v1
  kind: B
  chart: nowhere
  reconcilePeriod: 5 minutes`)
	w.refuses([]string{"watches.yaml:3: duplicate kind", "watches.yaml:7: chart", "nowhere", "watches.yaml:8: reconcilePeriod"})
}

func TestUnknownKeyOnlyWarns(t *testing.T) {
	w := helmWorld(t, settings)
	w.watch("overideValues: {}")
	w.contains("the log", w.install("{}").Output(), "watches.yaml:1", "overideValues", "overrideValues")
}

func TestMissingCRDIsNamedUntilItArrives(t *testing.T) {
	w := newWorld(t)
	w.chart(settings)
	w.write("watches.yaml", `
- {group: $GROUP, version: v1, kind: Web, chart: chart}
- {group: $NS.$GROUP, version: v1, kind: Web, chart: chart}`)
	o := w.install("{}")
	o.probed(http.StatusInternalServerError, "Web.$NS.$GROUP", "CRD")
	code, _ := o.fetch("/healthz")
	w.equal("/healthz", code, http.StatusOK)
	w.ownGroup()
	w.create(crd(w.group, "Web"))
	o.probed(http.StatusOK)
	w.web("b", "{}")
	w.ready("b")
}

func TestMissingPermissionIsNamedAndBlocksNoOther(t *testing.T) {
	w := newWorldWithoutRole(t)
	w.chart(settings, "{{ if .Values.service }}", service, "{{ end }}")
	w.watch("")
	w.mayBeRefused, w.env = true, []string{"WATCH_NAMESPACE=" + w.expand("$NS, $NS-closed")}
	w.create("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-closed}}")
	allow := func(name, namespace, resources string) {
		w.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: ` + name + `, namespace: ` + namespace + `},
		  rules: [{apiGroups: ["*"], resources: [` + resources + `], verbs: ["*"]}]}`)
		w.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: ` + name + `, namespace: ` + namespace + `},
		  roleRef: {kind: Role, name: ` + name + `}, subjects: [{kind: ServiceAccount, name: operator, namespace: $NS}]}`)
	}
	o := w.start("--max-concurrent-reconciles=1")
	o.probed(http.StatusInternalServerError, "missing permission", `"webs"`)
	allow("base", "$NS", "webs, webs/status, secrets, configmaps")
	allow("base", "$NS-closed", "webs, webs/status")
	o.probed(http.StatusOK)

	w.web("a", "{}", "namespace: $NS-closed")
	w.reports("Web $NS-closed/a", "Ready=False", `"secrets"`)
	o.probed(http.StatusInternalServerError, `"secrets"`, "$NS-closed")
	w.web("a", "{}")
	w.ready("a")
	w.delete("Web $NS-closed/a")
	w.goes("Web $NS-closed/a")
	o.probed(http.StatusOK)

	w.patch("Web a", "{spec: {service: true}}")
	w.reports("Web a", "Ready=False", `"services"`)
	o.probed(http.StatusInternalServerError, `"services"`)
	allow("more", "$NS", "services")
	w.ready("a")
	o.probed(http.StatusOK)
}

func TestLeaderElection(t *testing.T) {
	w := helmWorld(t, settings)
	w.env = []string{"OPERATOR_NAME=lock"}
	flags := []string{"--leader-elect", "--leader-election-namespace=" + w.ns}
	leader := w.install("{}", flags...)
	w.appears("Lease lock")
	standby := w.start(flags...)
	standby.probed(http.StatusOK)
	w.change("a", "{greeting: two}")
	w.equal("passes of the standby", standby.passes(""), 0)
	w.must(leader.Stop())
	w.change("a", "{greeting: three}")
	w.equal("leaders", standby.metric("leader_election_master_status"), 1)
}

func TestMetrics(t *testing.T) {
	w := helmWorld(t, settings)
	o := w.install("{}")
	w.until("the pass is timed", func() bool { return o.metric("controller_runtime_reconcile_time_seconds_count") > 0 })
	_, text := o.fetch("/metrics")
	w.contains("the metrics", text, "helm_operator_build_info{commit=",
		`resource_created_at_seconds{group="$GROUP",kind="Web",name="a",namespace="$NS",version="v1"}`,
		`controller_runtime_reconcile_total{controller="web-controller",result="success"}`, "controller_runtime_reconcile_time_seconds",
		"workqueue_depth", "rest_client_requests_total", "go_goroutines", "process_cpu_seconds_total")
	w.delete("Web a")
	w.until("the resource's series goes", func() bool { return o.metric("resource_created_at_seconds") == 0 })
}

func TestProtectedMetrics(t *testing.T) {
	w := helmWorld(t, settings)
	o := w.install("{}", "--metrics-secure", "--metrics-require-rbac")
	config, err := clientcmd.BuildConfigFromFlags("", w.account.Kubeconfig)
	w.must(err)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	scrape := func(token string) int {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+o.metrics+"/metrics", nil)
		w.must(err)
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		reply, err := client.Do(request)
		if err != nil {
			return 0
		}
		defer reply.Body.Close()
		return reply.StatusCode
	}
	w.until("an administrator may scrape", func() bool { return scrape(plane.Config.BearerToken) == http.StatusOK })
	w.equal("the answer to no token", scrape(""), http.StatusUnauthorized)
	w.equal("the answer to an account without the right", scrape(config.BearerToken), http.StatusForbidden)
}

func TestVersion(t *testing.T) {
	w := newWorld(t)
	output, err := w.command("version").Output()
	if err != nil || !strings.HasPrefix(string(output), "helm-operator version: ") {
		t.Errorf("version gave %q, %v", output, err)
	}
}
