package reach

import (
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// rbacObject has the fields of a role or a binding that give rights.
type rbacObject struct {
	Rules           []rbacv1.PolicyRule     `json:"rules"`
	AggregationRule *rbacv1.AggregationRule `json:"aggregationRule"`
	Subjects        []rbacv1.Subject        `json:"subjects"`
	RoleRef         rbacv1.RoleRef          `json:"roleRef"`
}

// grants lists what a role or a binding gives. The names of the release's own objects differ from render to render,
// so each goes through rename, which is given the kind that the name is of, or an empty one.
func grants(object *unstructured.Unstructured, home string, rename func(kind, name string) string) (all []string) {
	var o rbacObject
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &o)
	// What cannot be understood must be the same in full.
	if err != nil || object.GroupVersionKind().Group != rbacv1.GroupName {
		return []string{fmt.Sprint(object.Object)}
	}
	if o.AggregationRule != nil {
		// The rules of such a role are the cluster's to fill in.
		o.Rules = nil
		for _, selector := range o.AggregationRule.ClusterRoleSelectors {
			all = append(all, metav1.FormatLabelSelector(&selector))
		}
	}
	for _, rule := range o.Rules {
		var names []string
		for _, name := range rule.ResourceNames {
			names = append(names, rename("", name))
		}
		parts := [][]string{rule.APIGroups, rule.Resources, rule.NonResourceURLs, rule.Verbs, slices.Compact(names)}
		all = append(all, fmt.Sprintf("%q", parts))
	}
	for _, subject := range o.Subjects {
		if subject.Kind == rbacv1.ServiceAccountKind && (subject.Namespace == "" || subject.Namespace == home) {
			subject.Namespace, subject.Name = home, rename(subject.Kind, subject.Name)
		}
		role := o.RoleRef.Kind + " " + rename(o.RoleRef.Kind, o.RoleRef.Name)
		all = append(all, fmt.Sprintf("%q", []string{role, subject.Kind, subject.Namespace, subject.Name}))
	}
	return all
}

func isSubset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(one string) bool { return !slices.Contains(all, one) })
}

// GrantsNoMore reports whether a role or a binding gives nothing that the live one does not.
func GrantsNoMore(wanted, live *unstructured.Unstructured, home string) bool {
	same := func(_, name string) string { return name }
	return isSubset(grants(wanted, home, same), grants(live, home, same))
}
