package e2e

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/opwright/opwright/internal/kit/sandbox"
)

// user is someone with one of the cluster's roles, in the operator's folder.
type user struct {
	*world
	*sandbox.Account
}

func (w *world) user(name, rules string) user {
	w.create(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: ` + name + `}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: ` + name + `}, rules: [` + rules + `]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: ` + name + `},
  roleRef: {kind: Role, name: ` + name + `}, subjects: [{kind: ServiceAccount, name: ` + name + `}]}`)
	account, err := plane.Account(w.Context(), w.ns, name)
	w.must(err)
	return user{w, account}
}

func (u user) opwright(args ...string) *exec.Cmd {
	cmd := exec.Command(program("opwright"), args...)
	cmd.Dir, cmd.Env = u.dir, slices.Concat(os.Environ(), u.env, []string{"KUBECONFIG=" + u.Kubeconfig})
	return cmd
}

// sees repeats a command until its output has all the parts, since events and new rights take a moment.
func (u user) sees(command string, parts ...string) string {
	u.Helper()
	var output []byte
	_ = sandbox.Until(u.Context(), patience, func() (bool, error) {
		output, _ = u.opwright(strings.Fields(u.expand(command))...).CombinedOutput()
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(string(output), u.expand(part)) }), nil
	})
	u.contains(command, string(output), parts...)
	return string(output)
}

func (u user) wroteNothing() {
	u.Helper()
	requests, err := u.Requests()
	u.must(err)
	for _, request := range requests {
		if request.Writes() {
			u.Errorf("a real write: %s", request)
		}
	}
}

const (
	mayLook  = `{apiGroups: ["*"], resources: [webs, events], verbs: [get, list]}`
	mayRead  = `{apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch]}`
	mayWrite = `{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}`
)

func TestWhyTellsOfHelmPasses(t *testing.T) {
	w := helmWorld(t, settings, workload)
	w.install("{}", "--reconcile-period=1h")
	u := w.user("reader", mayLook)
	u.sees("why webs.$GROUP/a", "Install complete", "Ready, and waiting for nothing", "within its period of 1h0m0s")
	following, err := sandbox.Run(u.opwright("why", "web."+w.group+"/a", "--follow"), t.TempDir())
	w.must(err)
	defer following.Kill()
	w.patchAs("kubectl-edit", "ConfigMap a", "", "{data: {greeting: mine}}")
	w.until("the repair shows", func() bool { return strings.Contains(following.Output(), "data.greeting changed by kubectl-edit") })
	w.patch("Web a", "{spec: {simulate: hold, replicas: 2}}")
	u.sees("why webs.$GROUP a -o json", `"cause": "spec`, `"state": "Not ready (Progressing): Deployment`)
	u.sees("why webs.$GROUP/b", "does not exist", "-n")
	u.sees("why nothings/a", "no kind")
}

func TestWhyTellsOfAnsibleRuns(t *testing.T) {
	w := ansibleWorld(t, greet)
	w.install("{}")
	w.patchAs("kubectl-edit", "ConfigMap a", "", "{data: {greeting: mine}}")
	w.user("reader", mayLook).sees("why webs.$GROUP/a", "1 of 1 tasks changed", "data.greeting changed by kubectl-edit")
}

func TestHelmPlanShowsChangesAndWritesNothing(t *testing.T) {
	w := helmWorld(t, settings, credentials, "{{ if .Values.port }}"+service+"{{ end }}", job("migrate", "pre-upgrade"))
	w.install("{}")
	unchanged := w.keeps("ConfigMap a", "Secret a", "Service a", "Web a")
	for name, rules := range map[string]string{"writer": mayWrite, "reader": mayRead} {
		u := w.user(name, rules)
		w.write("cr.yaml", "{apiVersion: $GROUP/v1, kind: Web, metadata: {name: a}, spec: {}}")
		u.sees("plan -f cr.yaml", "no changes", "Revision 1 stays")
		w.write("cr.yaml", `{apiVersion: $GROUP/v1, kind: Web, metadata: {name: a}, spec: {greeting: hi, token: brand-new-token, port: 0}}
---
{apiVersion: $GROUP/v1, kind: Web, metadata: {name: b}}`)
		output := u.sees("plan -f cr.yaml", "-  greeting: hello\n+  greeting: hi\n", "-  token: '**** (secret 1)'\n+  token: '**** (secret 2)'", "delete Service $NS/a",
			"0 to create, 2 to change, 1 to delete", "pre-upgrade hook Job a-migrate", "Web $NS/b: 3 to create")
		for _, secret := range []string{"brand-new-token", "YnJhbmQtbmV3LXRva2Vu", "not-for-status", "bm90LWZvci1zdGF0dXM", "\x1b"} {
			w.equal("whether the plan shows "+secret, strings.Contains(output, secret), false)
		}
		u.wroteNothing()
	}
	unchanged()
	w.history("a", "1 deployed")
}

func TestHelmPlanTakesAChartThatReachesOutsideItsNamespace(t *testing.T) {
	w := helmWorld(t, `{{ if and .Values.outside (.Capabilities.APIVersions.Has "v1") }}`, outside, "{{ end }}")
	w.install("{}")
	w.write("cr.yaml", "{apiVersion: $GROUP/v1, kind: Web, metadata: {name: a}, spec: {outside: true}}")
	user{w, w.account}.sees("plan -f cr.yaml", "2 to create")
	w.is("Web a", ".metadata.annotations", "")
}

func TestAnsiblePlanShowsARoleItsOwnWrites(t *testing.T) {
	w := ansibleWorld(t, greet)
	w.install("{}").Kill()
	w.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: old}, data: {a: a}}")
	unchanged := w.keeps("ConfigMap old")
	w.role(`
- kubernetes.core.k8s: {definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: new, namespace: $NS}, data: {a: made}}}
- kubernetes.core.k8s_info: {kind: ConfigMap, name: new, namespace: $NS}
  register: made
- kubernetes.core.k8s: {kind: ConfigMap, name: new, namespace: $NS, definition: {data: {b: "{{ made.resources[0].data.a }} again"}}}
- kubernetes.core.k8s: {kind: ConfigMap, name: old, namespace: $NS, state: absent}
- kubernetes.core.k8s: {kind: ConfigMap, name: old, namespace: $NS, definition: {data: {c: anew}}}
- kubernetes.core.k8s_info: {api_version: $GROUP/v1, kind: Web, name: b, namespace: $NS}
  register: own
  failed_when: own.resources[0].spec.greeting != "hi"`)
	w.write("cr.yaml", "{apiVersion: $GROUP/v1, kind: Web, metadata: {name: b}, spec: {greeting: hi}}")
	u := w.user("writer", mayWrite)
	u.sees("plan -f cr.yaml", "+  a: made", "+  b: made again", "-  a: a", "+  c: anew", "1 to create, 1 to change, 0 to delete")
	u.wroteNothing()
	unchanged()
}

func TestAnsiblePlanForcesDryRuns(t *testing.T) {
	w := ansibleWorld(t, greet)
	w.install("{}").Kill()
	w.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: precious}}")
	unchanged := w.keeps("ConfigMap a", "ConfigMap precious")
	w.role(greet, `
- kubernetes.core.k8s: {api_version: v1, kind: ConfigMap, name: precious, namespace: $NS, state: absent, delete_options: {gracePeriodSeconds: 1}}
  check_mode: false
- command: touch {{ dir }}/ran`)
	w.write("cr.yaml", "{apiVersion: $GROUP/v1, kind: Web, metadata: {name: a}, spec: {greeting: hi}}")
	u := w.user("writer", mayWrite)
	u.sees("plan -f cr.yaml", "+  greeting: hi", "delete ConfigMap $NS/precious", "1 were skipped", "Check mode cannot know")
	u.wroteNothing()
	unchanged()
	_, err := os.Stat(w.path("ran"))
	w.equal("whether the command ran", err == nil, false)
}
