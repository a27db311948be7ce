package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const faultyAccount = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: faulty, namespace: shop}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: faulty},
  roleRef: {kind: ClusterRole, name: operator}, subjects: [{kind: ServiceAccount, name: faulty, namespace: shop}]}`

type checkResult struct{ Property, Verdict, Detail string }

// check returns the results by property, and sees that the exit status follows them and that nothing is left.
func (a *author) check(flags string) map[string]checkResult {
	a.Helper()
	output, failure := a.shell("opwright check -o json " + flags).Output()
	var report struct {
		Passed  bool
		Results []checkResult
	}
	if err := json.Unmarshal(output, &report); err != nil || report.Passed != (failure == nil) {
		a.Fatalf("check ended with %v: %v\n%s", failure, err, output)
	}
	if left, _ := os.ReadDir(a.temp); len(left) > 0 {
		a.Errorf("check has left %v behind", left)
	}
	results := map[string]checkResult{}
	for _, result := range report.Results {
		results[result.Property] = result
	}
	return results
}

// Not parallel with other tests: each check has a control plane of its own.
func TestCheckFindsEachFault(t *testing.T) {
	faulty := filepath.Join(t.TempDir(), "faulty")
	if output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", faulty, "./testdata/faulty").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	slots := make(chan struct{}, 3)
	for _, c := range []struct{ fault, period, property, detail string }{
		{"none", "1s", "", ""},
		{"crash", "1h", "Converges", "out of luck"},
		{"restless", "1h", "Rests", "ConfigMap default/a: data.stamp changed"},
		{"deaf", "1h", "Notices", "spec.greeting"},
		{"filter", "1s", "Resyncs", "has not fired"},
		{"blind", "1h", "Repairs", "ConfigMap default/a: an edit to data.greeting is still there"},
		{"forgetful", "1h", "Restarts", "replaces credentials"},
		{"untidy", "1s", "Cleans up", "ConfigMap default/a is left behind"},
		{"curious", "1h", "Has its permissions", `- {apiGroups: [""], resources: [resourcequotas], verbs: [create]}`},
		{"talkative", "1h", "Keeps secrets", "the key password of Secret default/a shows in the operator's log"},
		{"obliging", "1h", "Confines", "spec.targetNamespace of Web default/a was set to another namespace, and the operator wrote ConfigMap"},
	} {
		t.Run(c.fault, func(t *testing.T) {
			t.Parallel()
			slots <- struct{}{}
			defer func() { <-slots }()
			a := newAuthor(t)
			w := &world{T: t, dir: a.dir}
			w.write("deploy.yaml", clusterSetUp+"\n---"+crd(sharedGroup, "Web")+"---"+faultyAccount)
			w.write("sample.yaml", "{apiVersion: "+sharedGroup+"/v1, kind: Web, metadata: {name: a}, spec: {greeting: hello, targetNamespace: ''}}")
			results := a.check("--manifests deploy.yaml --samples sample.yaml --command '" +
				faulty + " --fault " + c.fault + " --sync-period " + c.period + " --metrics-bind-address " + address() + "'")
			w.equal("the number of properties", len(results), 10)
			for property, result := range results {
				if wanted := property == c.property; wanted != (result.Verdict == "failed") || wanted && !strings.Contains(result.Detail, c.detail) ||
					c.property == "" && result.Verdict != "passed" {
					t.Errorf("%s is %s: %s", property, result.Verdict, result.Detail)
				}
			}
			if c.period == "1h" {
				w.equal("Resyncs", results["Resyncs"].Verdict, "not judged")
			}
		})
	}
}

func TestCheckRunsAScaffoldAndItsSteps(t *testing.T) {
	a := newAuthor(t)
	a.run(initHelm)
	a.isRefused("opwright check", "there are no samples")
	a.run(`opwright create api --group demo --version v1 --kind Web
cat > opwright-check.yaml <<'END'
steps:
- name: scale
  apply: [{apiVersion: demo.example.com/v1, kind: Web, metadata: {name: web-sample}, spec: {replicaCount: 3}}]
  expect: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: web-sample}, spec: {replicas: 3, template: {spec: {containers: [{name: web}]}}}}]
- expect: [{apiVersion: v1, kind: Service, metadata: {name: web-sample}, spec: {type: NodePort}}]
END`)
	for property, result := range a.check("") {
		want := map[string]string{"Keeps secrets": "not judged", "Step 2": `failed Service default/web-sample: spec.type is "ClusterIP", not "NodePort"`}[property]
		if got := result.Verdict + " " + result.Detail; !strings.HasPrefix(got, want) || want == "" && result.Verdict != "passed" {
			t.Errorf("%s is %s", property, got)
		}
	}
	a.run("echo 'stepz: []' > opwright-check.yaml")
	a.isRefused("opwright check", `unknown field "stepz"`)
	a.run("mkdir ../role && cd ../role && opwright init --plugins ansible --group demo --version v1 --kind Store")
	a.sees("make test", "0 failed")
	a.isRefused("opwright check -o junit --command /nowhere", "<failure message=\"the operator has exited")
}
