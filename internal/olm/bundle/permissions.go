package bundle

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/opwright/opwright/internal/kube/objects"
)

// SuggestedNamespace is the annotation in which a CSV names the namespace that it is meant for.
const SuggestedNamespace = "operatorframework.io/suggested-namespace"

// The one role of Kubernetes' own that operators are often bound to. Its rules never change.
var authDelegator = []rbacv1.PolicyRule{
	{APIGroups: []string{"authentication.k8s.io"}, Resources: []string{"tokenreviews"}, Verbs: []string{"create"}},
	{APIGroups: []string{"authorization.k8s.io"}, Resources: []string{"subjectaccessreviews"}, Verbs: []string{"create"}},
}

// role is a Role or a ClusterRole.
type role struct {
	rbacv1.ClusterRole
	object objects.Object
	// absorbed is true once its rules are in the CSV, and needed while a file of the bundle refers to it.
	absorbed, needed bool
}

// permissions moves the rules of the operator's accounts into the CSV, and leaves other RBAC as files.
type permissions struct {
	*assembly
	roles             []*role
	operator, shipped map[string]bool
	// rules are by the kind of binding, and then by account.
	rules map[string]map[string][]rbacv1.PolicyRule
}

func (a *assembly) absorbPermissions(into *v1alpha1.StrategyDetailsDeployment) error {
	p := &permissions{assembly: a, operator: map[string]bool{}, shipped: map[string]bool{}}
	p.rules = map[string]map[string][]rbacv1.PolicyRule{"RoleBinding": {}, "ClusterRoleBinding": {}}
	for _, name := range a.ExtraAccounts {
		p.operator[name] = true
	}
	for _, deployment := range a.deployments {
		p.operator[accountOf(&deployment.Spec.Template.Spec)] = true
	}
	for _, object := range a.take("Role", "ClusterRole") {
		r := &role{object: object}
		if err := object.Into(&r.ClusterRole); err != nil {
			return err
		}
		p.roles = append(p.roles, r)
	}
	for _, object := range a.take("ServiceAccount") {
		if err := p.takeAccount(object); err != nil {
			return err
		}
	}
	for _, object := range a.take("RoleBinding", "ClusterRoleBinding") {
		if err := p.takeBinding(object); err != nil {
			return err
		}
	}
	for _, r := range p.roles {
		if !r.absorbed || r.needed {
			a.own = append(a.own, r.object)
		}
	}
	into.Permissions, into.ClusterPermissions = byAccount(p.rules["RoleBinding"]), byAccount(p.rules["ClusterRoleBinding"])
	return nil
}

func accountOf(pod *corev1.PodSpec) string {
	return cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount, "default")
}

func byAccount(rules map[string][]rbacv1.PolicyRule) (all []v1alpha1.StrategyDeploymentPermissions) {
	for _, account := range slices.Sorted(maps.Keys(rules)) {
		if len(rules[account]) > 0 {
			all = append(all, v1alpha1.StrategyDeploymentPermissions{ServiceAccountName: account, Rules: rules[account]})
		}
	}
	return all
}

// takeAccount gives the pods what their account would have, since OLM makes that one bare.
func (p *permissions) takeAccount(object objects.Object) error {
	var account corev1.ServiceAccount
	if err := object.Into(&account); err != nil || !p.operator[account.Name] {
		p.own, p.shipped[account.Name] = append(p.own, object), true
		return err
	}
	for _, deployment := range p.deployments {
		if pod := &deployment.Spec.Template.Spec; accountOf(pod) == account.Name {
			pod.AutomountServiceAccountToken = cmp.Or(pod.AutomountServiceAccountToken, account.AutomountServiceAccountToken)
			if len(pod.ImagePullSecrets) == 0 {
				pod.ImagePullSecrets = account.ImagePullSecrets
			}
		}
	}
	if len(account.ImagePullSecrets) > 0 {
		p.Warn("OLM makes %s without its imagePullSecrets, so the operator's own pods name them instead", object)
	}
	if len(account.Annotations)+len(account.Secrets) > 0 {
		p.Warn("OLM makes %s without its annotations and secrets", object)
	}
	return nil
}

func (p *permissions) takeBinding(object objects.Object) error {
	var binding rbacv1.RoleBinding
	if err := object.Into(&binding); err != nil {
		return err
	}
	r := p.findRole(binding)
	var others []any
	for _, subject := range binding.Subjects {
		isAccount := subject.Kind == rbacv1.ServiceAccountKind
		if isAccount && p.operator[subject.Name] && r != nil {
			rules := p.rules[binding.Kind]
			rules[subject.Name] = append(rules[subject.Name], p.rulesOf(r, map[*role]bool{})...)
			r.absorbed = true
		} else if !isAccount || !p.operator[subject.Name] && !p.shipped[subject.Name] || p.relocate(object, &subject) {
			others = append(others, subject)
		}
	}
	if len(others) == 0 && len(binding.Subjects) > 0 {
		return nil
	}
	if r != nil {
		r.needed = true
	}
	if p.own = append(p.own, object); len(others) == 0 {
		return nil
	}
	var subjects []any
	err := objects.Convert(others, &subjects)
	object.Object["subjects"] = subjects
	return err
}

// relocate frees a subject from the namespace that it was built for, and reports whether it can stay.
func (p *permissions) relocate(binding objects.Object, subject *rbacv1.Subject) bool {
	switch suggested := p.csv.GetAnnotations()[SuggestedNamespace]; {
	case binding.GetKind() == "RoleBinding":
		subject.Namespace = ""
	case suggested != "":
		subject.Namespace = suggested
	case p.operator[subject.Name]:
		p.Warn("%s is left out for the account %s, because the namespace is known only at installation: add the role to the input, or annotate the base with %s",
			binding, subject.Name, SuggestedNamespace)
		return false
	default:
		p.Warn("%s holds only if the operator is installed in the namespace %q: add --extra-service-accounts %s", binding, subject.Namespace, subject.Name)
	}
	return true
}

func (p *permissions) findRole(binding rbacv1.RoleBinding) (found *role) {
	for _, r := range p.roles {
		if r.Kind == binding.RoleRef.Kind && r.Name == binding.RoleRef.Name && (found == nil || r.Namespace == binding.Namespace) {
			found = r
		}
	}
	if found == nil && binding.RoleRef.Kind == "ClusterRole" && binding.RoleRef.Name == "system:auth-delegator" {
		return &role{ClusterRole: rbacv1.ClusterRole{Rules: authDelegator}}
	}
	return found
}

// rulesOf does what the aggregation controller would, with the roles of the input.
func (p *permissions) rulesOf(r *role, visited map[*role]bool) (rules []rbacv1.PolicyRule) {
	if visited[r] = true; r.AggregationRule == nil {
		return r.Rules
	}
	for _, other := range p.roles {
		selects := func(s metav1.LabelSelector) bool {
			selector, err := metav1.LabelSelectorAsSelector(&s)
			return err == nil && selector.Matches(labels.Set(other.Labels))
		}
		if other.Kind != "ClusterRole" || visited[other] || !slices.ContainsFunc(r.AggregationRule.ClusterRoleSelectors, selects) {
			continue
		}
		for _, rule := range p.rulesOf(other, visited) {
			if !slices.ContainsFunc(rules, func(have rbacv1.PolicyRule) bool { return reflect.DeepEqual(have, rule) }) {
				rules = append(rules, rule)
			}
		}
	}
	if len(rules) == 0 {
		p.Warn("%s aggregates no rules from the input, so it grants the operator nothing", r.object)
	}
	return rules
}
