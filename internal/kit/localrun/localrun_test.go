package localrun

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kit/project"
)

// This is a project that is written for OLM and for envsubst, in the layout from before Operator SDK 1.0.
var templated = fsutil.Tree{
	"deploy/operator.yaml": []byte(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop, namespace: system}
spec:
  template:
    spec:
      serviceAccountName: shop
      containers:
      - name: operator
        args: [--leader-elect, --watches-file, "/opt/ansible/$(FILE)"]
        envFrom: [{configMapRef: {name: settings}}]
        env:
        - {name: WATCH_NAMESPACE, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['olm.targetNamespaces']"}}}
        - {name: IMAGE, value: "${SHOP_IMAGE}"}
        - {name: TEXT, value: "$(FILE) $$(FILE) ${SHOP_IMAGE} /opt/ansible/x"}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {FILE: watches-k8s.yaml}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: shop},
  subjects: [{kind: ServiceAccount, name: shop, namespace: elsewhere}]}`),
	"deploy/crds/web_cr.yaml": []byte(`{apiVersion: example.com/v1, kind: Web, metadata: {name: a, namespace: "${NAMESPACE}"}}`),
	"watches-k8s.yaml":        []byte(`[{group: example.com, version: v1, kind: Web, playbook: /opt/ansible/site.yml}]`),
	"ansible.cfg":             []byte("[defaults]\nroles_path = shared"),
	"config/manifests/bases/shop.clusterserviceversion.yaml": []byte(
		`{apiVersion: v1alpha1, kind: ClusterServiceVersion, spec: {installModes: [{type: OwnNamespace, supported: true}]}}`),
}

func TestAnOperatorGetsWhatItsPodWouldHave(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("SHOP_IMAGE", "shop:1")
	t.Setenv("ANSIBLE_ROLES_PATH", "/mine")
	t.Setenv("ANSIBLE_COLLECTIONS_PATH", "/mine")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(fsutil.Write(".", templated))
	o := New(t.TempDir(), t.Logf)
	must(o.Load(nil))
	samples, err := o.ReadSamples(nil)
	must(err)
	flags, err := o.RuntimeFlags(project.Ansible)
	must(err)
	watches, err := os.ReadFile(strings.TrimPrefix(flags[len(flags)-1], "--watches-file="))
	must(err)
	binding := o.Manifests[slices.IndexFunc(o.Manifests, func(each object) bool { return each.GetKind() == "ClusterRoleBinding" })]
	folder, _ := os.Getwd()
	for _, c := range [][2]string{
		{o.Variables["WATCH_NAMESPACE"], "system"},
		{o.Variables["IMAGE"], "shop:1"},
		{o.Variables["TEXT"], "watches-k8s.yaml $(FILE) ${SHOP_IMAGE} /opt/ansible/x"},
		{o.Variables["ANSIBLE_CONFIG"], "HERE/ansible.cfg"},
		{o.Variables["ANSIBLE_ROLES_PATH"], "HERE/shared:HERE/roles:/mine"},
		{o.Variables["ANSIBLE_COLLECTIONS_PATH"], "HERE/collections:/mine"},
		{string(watches), "[{group: example.com, version: v1, kind: Web, playbook: HERE/site.yml}]"},
		{fmt.Sprint(binding.Object["subjects"]), "[map[kind:ServiceAccount name:shop namespace:system]]"},
		{fmt.Sprint(len(samples), samples[0].Object["metadata"]), "1 map[name:a]"},
	} {
		if got := strings.ReplaceAll(c[0], folder, "HERE"); got != c[1] {
			t.Errorf("got %q, want %q", got, c[1])
		}
	}
}
