package generate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kubebuilder/v4/pkg/model/resource"
)

var (
	reading  = []string{"get", "list", "watch"}
	managing = []string{"get", "list", "watch", "create", "update", "patch", "delete"}
)

// target is what a verb applies to: a resource, one object of that resource if name is set, or else a URL.
type target struct{ group, resource, name, url string }

// covers follows the API server's check against escalation.
func (t target) covers(other target) bool {
	if t.url != "" || other.url != "" {
		prefix, isPattern := strings.CutSuffix(t.url, "*")
		return other.url != "" && (t.url == other.url || isPattern && strings.HasPrefix(other.url, prefix))
	}
	return (t.group == rbacv1.APIGroupAll || t.group == other.group) &&
		(t.resource == rbacv1.ResourceAll || t.resource == other.resource) && (t.name == "" || t.name == other.name)
}

// needs has the verbs that an operator must have on each target.
type needs map[target]sets.Set[string]

func (n needs) add(group, plural string, verbs ...string) {
	n.addTarget(target{group: group, resource: plural}, verbs...)
}

func (n needs) addTarget(t target, verbs ...string) { n[t] = n[t].Union(sets.New(verbs...)) }

func (n needs) merge(other needs) {
	for t, verbs := range other {
		n.addTarget(t, verbs.UnsortedList()...)
	}
}

// addKind takes a plural from the CRDs at hand, and otherwise guesses it.
func (n needs) addKind(kind schema.GroupKind, plurals map[schema.GroupKind]string, verbs []string) {
	plural, known := plurals[kind]
	if !known {
		plural = resource.RegularPlural(kind.Kind)
	}
	n.add(kind.Group, plural, verbs...)
}

// keepOnly takes away all other verbs.
func (n needs) keepOnly(verbs []string) {
	for t := range n {
		n[t] = n[t].Intersection(sets.New(verbs...))
	}
}

func (n needs) allows(verb string, wanted target) bool {
	for t, verbs := range n {
		if t.covers(wanted) && verbs.HasAny(verb, rbacv1.VerbAll) {
			return true
		}
	}
	return false
}

// ownVerbs are those of a target that no wider target has as well.
func (n needs) ownVerbs(t target) []string {
	verbs := sets.List(n[t])
	if n[t].Has(rbacv1.VerbAll) {
		verbs = []string{rbacv1.VerbAll}
	}
	wider := maps.Clone(n)
	delete(wider, t)
	return slices.DeleteFunc(verbs, func(verb string) bool { return wider.allows(verb, t) })
}

func (n needs) targets() []target {
	return slices.SortedFunc(maps.Keys(n), func(a, b target) int {
		return cmp.Or(cmp.Compare(a.url, b.url), cmp.Compare(a.group, b.group), cmp.Compare(a.resource, b.resource),
			cmp.Compare(a.name, b.name))
	})
}

// rules has one for each group and set of verbs. URLs and the named objects of a resource get rules of their own.
func (n needs) rules() (rules []rbacv1.PolicyRule) {
	type shared struct {
		target
		verbs string
	}
	places := map[shared]int{}
	ruleFor := func(common target, first rbacv1.PolicyRule) *rbacv1.PolicyRule {
		key := shared{common, strings.Join(first.Verbs, " ")}
		if _, known := places[key]; !known {
			places[key] = len(rules)
			rules = append(rules, first)
		}
		return &rules[places[key]]
	}
	for _, t := range n.targets() {
		switch verbs, groups := n.ownVerbs(t), []string{t.group}; {
		case len(verbs) == 0:
		case t.url != "":
			rule := ruleFor(target{url: "/"}, rbacv1.PolicyRule{Verbs: verbs})
			rule.NonResourceURLs = append(rule.NonResourceURLs, t.url)
		case t.name != "":
			first := rbacv1.PolicyRule{APIGroups: groups, Resources: []string{t.resource}, Verbs: verbs}
			rule := ruleFor(target{group: t.group, resource: t.resource}, first)
			rule.ResourceNames = append(rule.ResourceNames, t.name)
		default:
			rule := ruleFor(target{group: t.group}, rbacv1.PolicyRule{APIGroups: groups, Verbs: verbs})
			rule.Resources = append(rule.Resources, t.resource)
		}
	}
	return rules
}
