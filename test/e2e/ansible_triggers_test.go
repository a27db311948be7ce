package e2e

import (
	"fmt"
	"testing"
)

func TestAnsibleWatchesBuiltInKinds(t *testing.T) {
	w := ansibleWorld(t, "- debug: {}")
	w.write("watches.yaml", `
- {version: v1, kind: Secret, role: web}
- {version: v1, kind: ConfigMap, role: web, selector: {matchLabels: {watched: x}}}
- {version: v1, kind: Pod, role: web}`)
	w.create(`{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {k: "1"}}`)
	w.create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}`)
	w.create(`{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: example.com/a:1}]}}`)
	o := w.start()
	o.ran(2, "the start")
	w.patch("Secret a", `{stringData: {k: "2"}}`)
	o.ran(3, "an edit to the Secret")
	w.contains("the log", o.Output(), "data.k changed by kubectl")
	w.patch("ConfigMap a", "{metadata: {labels: {watched: x}}}")
	o.ran(4, "the ConfigMap gained its label")
	w.annotate("Pod a", "note", "x")
	o.ran(5, "an edit to the Pod")
	w.patchAs("kubelet", "Pod a", "status", "{status: {message: busy}}")
	o.ran(5, "a status update")
	w.equal("the operator's writes", w.writesBesidesEvents(), "[]")
}

func TestAnsibleRunsOncePerChangeToADependent(t *testing.T) {
	w := ansibleWorld(t, greet, deploy, `
- name: Change something at every run
  kubernetes.core.k8s: {definition: {apiVersion: v1, kind: Secret, metadata: {`+own+`}, stringData: {at: "{{ 1000000000 | random | string }}"}}}
- kubernetes.core.k8s: {definition: {apiVersion: v1, kind: ServiceAccount, metadata: {`+own+`}}}`)
	o := w.install("{}")
	o.ran(1, "its own writes")

	w.patchAs("kube-controller-manager", "Deployment a", "status", "{status: {readyReplicas: 0, availableReplicas: 0}}")
	for _, revision := range []string{"1", "2"} {
		w.patchAs("kube-controller-manager", "Deployment a", "", `{metadata: {annotations: {deployment.kubernetes.io/revision: "`+revision+`"}}}`)
	}
	w.patchAs("kube-controller-manager", "Deployment a", "scale", "{spec: {replicas: 5}}")
	w.patchAs("kube-controller-manager", "ServiceAccount a", "", "{secrets: [{name: token}]}")
	w.patch("ConfigMap a", "{metadata: {labels: {theirs: x}}}")
	w.patch("Web a", "{metadata: {annotations: {note: x}, finalizers: [example.com/theirs]}}")
	o.ran(1, "bookkeeping")

	for i, edit := range []func(){
		func() { w.patch("ConfigMap a", "{data: {greeting: tampered}}") },
		func() { w.patch("ConfigMap a", "{data: {added: x}}") },
		func() { w.patch("ConfigMap a", "{metadata: {labels: {mine: tampered}}}") },
		func() { w.delete("ConfigMap a") },
	} {
		edit()
		o.ran(2+i, fmt.Sprint("edit ", i))
		w.is("ConfigMap a", ".data.greeting}{.metadata.labels.mine", "hellox")
	}

	o.Kill()
	o = w.start()
	o.ran(1, "a restart")
	w.patch("ConfigMap a", "{metadata: {labels: {mine: tampered}}}")
	o.ran(2, "an edit after the restart")
	w.delete("Deployment a")
	o.ran(3, "a deletion after the restart")
}

func TestAnsibleOwnWritesOfEverySortStartNoRun(t *testing.T) {
	w := ansibleWorld(t, greet, deploy, `
- kubernetes.core.k8s_scale: {api_version: apps/v1, kind: Deployment, `+own+`, replicas: 3, wait: false}
- kubernetes.core.k8s: {api_version: v1, kind: ConfigMap, `+own+`, state: absent}
- kubernetes.core.k8s:
    definition: {apiVersion: $GROUP/v1, kind: Web, metadata: {`+own+`, labels: {at: "{{ 1000000 | random | string }}"}}, spec: {at: "{{ 1000000 | random | string }}"}}
- kubernetes.core.k8s:
    definition:
      {apiVersion: batch/v1, kind: Job, metadata: {`+own+`}, spec: {ttlSecondsAfterFinished: 0,
       template: {spec: {restartPolicy: Never, containers: [{name: work, image: example.com/work:1}]}}}}`)
	o := w.install("{}")
	o.ran(1, "its own writes")
	w.becomes("Job a", ".status.succeeded", "1")
	w.delete("Job a")
	o.ran(1, "a finished Job expired")
}

func TestAnsibleLosesNoEditMadeDuringARun(t *testing.T) {
	w := ansibleWorld(t, greet, `
- wait_for: {path: "{{ dir }}/go-on", sleep: 1}
- kubernetes.core.k8s: {definition: {apiVersion: v1, kind: ConfigMap, metadata: {`+own+`}, data: {at: "{{ 1000000 | random | string }}"}}}
- kubernetes.core.k8s: {definition: {apiVersion: $GROUP/v1, kind: Web, metadata: {`+own+`, labels: {at: "{{ 1000000 | random | string }}"}}}}`)
	o := w.start()
	w.web("a", "{}")
	w.web("b", "{}")
	w.appears("ConfigMap a", "ConfigMap b")
	w.reports("Web a", "Running=True/Running")
	w.patch("ConfigMap a", "{data: {greeting: tampered}}")
	w.patch("Web b", "{spec: {greeting: two}}")
	w.write("go-on", "")
	o.ran(4, "two edits during two runs")
	w.is("ConfigMap a", ".data.greeting", "hello")
	w.is("ConfigMap b", ".data.greeting", "two")
}

func TestAnsibleUntouchedResourcesCauseNoRuns(t *testing.T) {
	w := ansibleWorld(t, "- debug: {}")
	for i := range 100 {
		w.web(fmt.Sprint("w", i), "{}")
	}
	o := w.start()
	o.ran(100, "the start")
	w.patch("Web w7", "{spec: {greeting: two}}")
	o.ran(101, "one edit")
}

func TestAnsiblePeriodAlwaysFires(t *testing.T) {
	w := ansibleWorld(t, "- operator_sdk.util.requeue_after: {time: 1h}")
	w.watchRole("reconcilePeriod: 200ms")
	o := w.install("{}")
	w.until("periodic runs", func() bool { return o.passes("period") >= 3 })
}

func TestAnsibleWatchKeys(t *testing.T) {
	const outside = `
- kubernetes.core.k8s: {definition: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: $NS}, value: 1}}`
	for keys, runs := range map[string][3]int{
		"watchAnnotationsChanges: true":               {2, 3, 3},
		"watchClusterScopedResources: true":           {1, 2, 3},
		"watchDependentResources: false":              {1, 1, 1},
		"blacklist: [{version: v1, kind: ConfigMap}]": {1, 1, 1},
	} {
		t.Run(keys, func(t *testing.T) {
			w := ansibleWorld(t, greet, outside)
			w.watchRole(keys)
			o := w.install("{}")
			w.annotate("Web a", "note", "x")
			o.ran(runs[0], "an annotation")
			w.delete("ConfigMap a")
			o.ran(runs[1], "a deletion in its namespace")
			w.delete("PriorityClass $NS")
			o.ran(runs[2], "a deletion at cluster scope")
		})
	}
}

func TestAnsibleWatchesInputs(t *testing.T) {
	w := ansibleWorld(t, `
- kubernetes.core.k8s_info: {kind: Secret, name: source, namespace: $NS}
- kubernetes.core.k8s_info: {kind: ConfigMap, namespace: $NS, label_selectors: [part=x]}
- name: Write to what it read
  kubernetes.core.k8s: {definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: shared, namespace: $NS}, data: {at: "{{ 1000000 | random | string }}"}}}`, greet)
	w.watchRole("watchInputs: true")
	w.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: shared, labels: {part: x}}}")
	o := w.install("{}")
	o.ran(1, "its creation")
	w.create("{apiVersion: v1, kind: Secret, metadata: {name: source}}")
	o.ran(2, "the Secret appeared")
	w.patch("Secret source", "{stringData: {k: v}}")
	o.ran(3, "the Secret changed")
	w.contains("the log", o.Output(), "Secret $NS/source: data.k changed by kubectl")
	w.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: more, labels: {part: x}}}")
	o.ran(4, "the list grew")
	w.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: unrelated}}")
	w.annotate("Secret source", "note", "x")
	o.ran(4, "changes to nothing that it read")
}

func TestAnsibleBacksOffFromAFight(t *testing.T) {
	w := ansibleWorld(t, greet)
	w.install("{}")
	w.fight()
	w.reports("Web a", "FieldConflict=True", "data.greeting changed by rival")
	w.becomes("ConfigMap a", ".data.greeting", "hello")
}
