package e2e

import (
	"context"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"

	"github.com/opwright/opwright/internal/kit/generate"
	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/objects"
)

var roleCorpus = flag.String("role-charts", "testdata/roles", "a folder of charts with roles of their own: NAME/{chart,values*.yaml}")

// ruleTrial is an account that has a project's generated rules and no others.
type ruleTrial struct {
	*world
	author   *author
	operator *sandbox.Cluster
	// said is the output of the script that made the project.
	said string
}

func newRuleTrial(w *world, script string) *ruleTrial {
	r := &ruleTrial{world: w, author: newAuthor(w.T)}
	r.said = r.author.run(script)
	role, err := objects.ReadFile(filepath.Join(r.author.dir, generate.RoleFile))
	w.must(err)
	role[0].SetName(w.ns)
	_, err = plane.Create(w.Context(), role[0].Unstructured)
	w.must(err)
	w.grant(w.ns)
	r.operator, err = sandbox.Connect(w.account.Kubeconfig)
	w.must(err)
	w.until("the rules are in force", func() bool { return r.may("update", "demo.example.com", "webs", "") })
	return r
}

func (r *ruleTrial) may(verb, group, resource, name string) bool {
	resource, subresource, _ := strings.Cut(resource, "/")
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: verb, Group: group, Resource: resource, Subresource: subresource, Name: name, Namespace: r.ns,
		},
	}}
	client, err := authorizationclient.NewForConfig(r.operator.Config)
	r.must(err)
	review, err = client.SelfSubjectAccessReviews().Create(r.Context(), review, metav1.CreateOptions{})
	r.must(err)
	return review.Status.Allowed
}

func (r *ruleTrial) mayGrantAnything() bool {
	return slices.ContainsFunc([]string{"roles", "clusterroles"}, func(plural string) bool {
		return r.may("escalate", rbacv1.GroupName, plural, "") || r.may("bind", rbacv1.GroupName, plural, "")
	})
}

// creates has the account create the roles and bindings of a stream in their order, and then takes them away again.
func (r *ruleTrial) creates(what, documents string) (count int) {
	r.Helper()
	all, err := objects.Parse(what, []byte("---\n"+r.expand(documents)))
	r.must(err)
	for _, each := range all {
		if each.GroupVersionKind().Group != rbacv1.GroupName || strings.Contains(each.GetAnnotations()["helm.sh/hook"], "test") {
			continue
		}
		ref, err := plane.Place(r.Context(), r.ns, each.Unstructured)
		r.must(err)
		if ref.Namespace != "" && r.get("Namespace "+ref.Namespace) == nil {
			r.create("{apiVersion: v1, kind: Namespace, metadata: {name: " + ref.Namespace + "}}")
		}
		created, err := r.operator.Create(r.Context(), each.Unstructured)
		if err != nil {
			r.Errorf("%s: %s: %v", what, ref, err)
			continue
		}
		count++
		defer func() { r.must(plane.Delete(context.Background(), kube.RefTo(created), created.GetUID())) }()
	}
	return count
}

// The charts take turns, since real ones have cluster roles with fixed names.
func TestGeneratedRulesCoverAChartsRoles(t *testing.T) {
	t.Parallel()
	folders, err := filepath.Glob(filepath.Join(*roleCorpus, "*", "chart"))
	if err != nil || len(folders) == 0 {
		t.Fatalf("%s has no NAME/chart: %v", *roleCorpus, err)
	}
	for _, folder := range folders {
		folder, _ := filepath.Abs(folder)
		t.Run(filepath.Base(filepath.Dir(folder)), func(t *testing.T) {
			r := newRuleTrial(newSerialWorld(t), initWeb+" --helm-chart "+folder)
			if r.mayGrantAnything() && !strings.Contains(r.said, "Warning") {
				t.Errorf("the operator may grant any right, and init does not say so:\n%s", r.said)
			}
			variants, _ := filepath.Glob(filepath.Join(folder, "../values*.yaml"))
			count := 0
			for i, values := range variants {
				render := fmt.Sprintf("helm template %[1]s-%d %s -n %[1]s --kube-version 1.37.0 -f %[4]s 2>/dev/null", r.ns, i, folder, values)
				count += r.creates(filepath.Base(values), r.author.run(render))
			}
			t.Logf("%d roles and bindings were created, from %d sets of values", count, len(variants))
		})
	}
}

func TestGeneratedRulesAreNoWiderThanTheChartsRoles(t *testing.T) {
	r := newRuleTrial(newWorldWithoutRole(t), initWeb+" --helm-chart "+filepath.Join(root, "test/e2e/testdata/roles/branches/chart"))
	r.equal("a warning", strings.Contains(r.said, "Warning"), false)
	r.equal("escalate or bind", r.mayGrantAnything(), false)
	r.equal("bind on the chart's role", r.may("bind", rbacv1.GroupName, "clusterroles", "system:auth-delegator"), true)
	r.equal("bind on another role", r.may("bind", rbacv1.GroupName, "clusterroles", "cluster-admin"), false)
	r.equal("update on the chart's lease", r.may("update", "coordination.k8s.io", "leases", "shop-leader"), true)
	r.equal("update on another lease", r.may("update", "coordination.k8s.io", "leases", "other"), false)
}

const (
	aClusterRole = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata:\n  name: '{{ .Release.Name }}-role'\n"
	aBinding     = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRoleBinding\nmetadata:\n  name: '{{ .Release.Name }}-binding'\n"
	asHook       = "  annotations:\n    helm.sh/hook: pre-install\n"
)

func TestWideRulesAreSaid(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, template, warning string
		mayGrantAnything        bool
	}{
		{"aggregation", aClusterRole + "aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}",
			"templates/role.yaml has an aggregationRule, so the operator gets escalate and bind on clusterroles", true},
		{"lookup", aClusterRole + `rules: {{ (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "view").rules | toJson }}`,
			"templates/role.yaml has rules that cannot be read", true},
		{"hooks", aClusterRole + asHook + "---\n" + aBinding + asHook + "roleRef: {kind: ClusterRole, name: '{{ .Release.Name }}-role'}",
			"a hook that binds a role before that role exists", true},
		{"wildcard", aClusterRole + `rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get]}]`, "to hold [get] on *.*", false},
		{"computed", aClusterRole + `rules: [{apiGroups: [""], resources: ["services/{{ .Release.Name }}"], verbs: [get]}]`,
			"to hold [get] on *.core", false},
		{"admin", aBinding + "roleRef: {kind: ClusterRole, name: cluster-admin}",
			"[bind] on clusterroles.rbac.authorization.k8s.io cluster-admin", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorldWithoutRole(t)
			w.write("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
			w.write("templates/role.yaml", c.template)
			r := newRuleTrial(w, initWeb+" --helm-chart "+w.dir)
			r.contains("the output of init", r.said, c.warning, "serviceAccount: NAME")
			r.equal("escalate or bind", r.mayGrantAnything(), c.mayGrantAnything)
			r.author.sees("opwright generate manifests", c.warning)
			r.author.sees("opwright create api --group demo --version v1 --kind Site --helm-chart helm-charts/shop", "the rules for Site")
		})
	}
}

func TestAServiceAccountTakesOverTheWriteRules(t *testing.T) {
	w := newWorldWithoutRole(t)
	w.write("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
	w.write("templates/role.yaml", aClusterRole+"aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}")
	r := newRuleTrial(w, initWeb+" --helm-chart "+w.dir+` >/dev/null 2>&1
perl -pi -e 's/^  kind: Web$/$&\n  serviceAccount: deployer/' watches.yaml && opwright generate manifests`)
	r.equal("the output of generate", r.said, "")
	r.equal("escalate or bind", r.mayGrantAnything(), false)
	r.equal("impersonate on the account", r.may("impersonate", "", "serviceaccounts", "deployer"), true)
	r.equal("impersonate on another", r.may("impersonate", "", "serviceaccounts", "default"), false)
	r.equal("watch on the chart's kind", r.may("watch", rbacv1.GroupName, "clusterroles", ""), true)
	r.equal("create on the chart's kind", r.may("create", rbacv1.GroupName, "clusterroles", ""), false)
	r.equal("writing records", r.may("update", "", "secrets", ""), true)
	r.equal("writing events", r.may("create", "", "events", ""), true)
}

func TestGeneratedRulesCoverAnAnsibleRolesRoles(t *testing.T) {
	w := newWorldWithoutRole(t)
	w.write("defaults/main.yml", "probe_rules: [{apiGroups: [''], resources: [endpoints], verbs: [list]}]")
	w.write("tasks/main.yml", `
- kubernetes.core.k8s:
    kind: Role
    name: "{{ ansible_operator_meta.name }}"
    definition:
      rules: "{{ probe_rules }}"
- kubernetes.core.k8s: {definition: {kind: RoleBinding, metadata: {name: viewer}, roleRef: {kind: ClusterRole, name: view}}}
- kubernetes.core.k8s: {template: role.yaml.j2}
`)
	w.write("templates/role.yaml.j2", `
kind: Role
metadata:
  name: {{ ansible_operator_meta.name }}-jobs
rules:
{% if jobs %}
- {apiGroups: [batch], resources: [jobs], verbs: [create]}
{% else %}
- {apiGroups: [batch], resources: [cronjobs], verbs: [get]}
{% endif %}
{{ more_rules | default([]) | to_nice_yaml }}
`)
	r := newRuleTrial(w, "opwright init --plugins ansible --domain example.com --group demo --version v1 --kind Web --role "+w.dir)
	r.equal("escalate or bind", r.mayGrantAnything(), false)
	r.equal("the objects created", r.creates("the role's output", `
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: all}, rules: [
  {apiGroups: [''], resources: [endpoints], verbs: [list]}, {apiGroups: [batch], resources: [jobs], verbs: [create]},
  {apiGroups: [batch], resources: [cronjobs], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: viewer}, roleRef: {kind: ClusterRole, name: view}}`), 2)
	r.author.sees(`echo '{{ lookup("file", "rules.txt") }}' >> roles/web/templates/role.yaml.j2 && opwright generate manifests`,
		"role.yaml.j2 has rules that cannot be read")
}
