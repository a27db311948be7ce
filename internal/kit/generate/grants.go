package generate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/opwright/opwright/trigger"
)

// anyRelease stands for a resource's name and namespace, so a name that contains it differs between resources.
const anyRelease = "opwright-any"

// grants gathers the roles and bindings that a chart or an Ansible role creates.
// Kubernetes lets the operator create a role only if it holds all that the role grants, or has `escalate`.
// A binding likewise needs what its role grants, or `bind`. Those two verbs lead to every right, so plain rules come first.
type grants struct {
	// words are those that the sources spell out, outside any template expression.
	words           sets.Set[string]
	roles, bindings []grant
}

type grant struct {
	rbacText
	file string
}

func newGrants() *grants { return &grants{words: sets.New[string]()} }

var expression = regexp.MustCompile(`(?s)\{\{.*?\}\}`)

// addSource takes a file as its author wrote it.
func (g *grants) addSource(text string) {
	g.words.Insert(strings.FieldsFunc(expression.ReplaceAllString(text, "\x00"), func(r rune) bool {
		return strings.ContainsRune(" \t\r\n\"',[]{}", r)
	})...)
}

// addOutput takes one text that a file may give.
func (g *grants) addOutput(file, text string) {
	for _, object := range rbacTextsIn(text) {
		if object.has("roleRef") {
			g.bindings = append(g.bindings, grant{object, file})
		} else if object.has("rules") || object.has("aggregationRule") || object.has("metadata") {
			g.roles = append(g.roles, grant{object, file})
		}
	}
}

// coverage is what lets an operator create some roles and bindings.
type coverage struct {
	needs needs
	// exceptions say where plain rules are not enough.
	exceptions []string
}

func (g *grants) cover(c *coverage) {
	for _, role := range g.roles {
		g.coverRole(c, role)
	}
	for _, binding := range g.bindings {
		g.coverBinding(c, binding)
	}
}

func (c *coverage) allowAny(file, reason, plural string, verbs ...string) {
	c.needs.add(rbacv1.GroupName, plural, verbs...)
	c.exceptions = append(c.exceptions,
		fmt.Sprintf("%s has %s, so the operator gets %s on %s", file, reason, strings.Join(verbs, " and "), plural))
}

func (g *grants) coverRole(c *coverage, role grant) {
	plural := pluralOfRole(role.rbacText["kind"])
	if strings.Contains(role.rbacText["aggregationRule"], "match") {
		c.allowAny(role.file, "an aggregationRule", plural, "escalate", "bind")
	}
	rules, isSound := parseMaps(role.rbacText["rules"])
	for _, rule := range rules {
		isSound = g.coverRule(c.needs, rule) && isSound
	}
	if !isSound {
		c.allowAny(role.file, "rules that cannot be read before it runs", plural, "escalate", "bind")
	}
}

func (g *grants) coverRule(into needs, rule stringLists) (isSound bool) {
	for key, values := range rule {
		if key != "resourceNames" && strings.Contains(key+strings.Join(values, " "), unreadable) {
			return false
		}
	}
	// A name that is computed may be any name.
	names := rule["resourceNames"]
	if len(names) == 0 || !g.words.HasAll(names...) {
		names = []string{""}
	}
	verbs := withoutBlanks(rule["verbs"])
	for _, url := range withoutBlanks(rule["nonResourceURLs"]) {
		into.addTarget(target{url: orWildcard(url)}, verbs...)
	}
	for _, group := range rule["apiGroups"] {
		for _, resource := range withoutBlanks(rule["resources"]) {
			for _, name := range names {
				into.addTarget(target{group: orWildcard(group), resource: orWildcard(resource), name: name}, verbs...)
			}
		}
	}
	return true
}

// withoutBlanks leaves out the strings that were made from a value which is not set.
func withoutBlanks(values []string) []string {
	return slices.DeleteFunc(slices.Clone(values), isBlank)
}

func isBlank(value string) bool { return value == "" || strings.Contains(value, "<nil>") }

// orWildcard covers a group, a resource or a URL that differs between resources.
func orWildcard(value string) string {
	if strings.Contains(value, anyRelease) {
		return "*"
	}
	return value
}

func (g *grants) coverBinding(c *coverage, binding grant) {
	const unknownRole = "a binding whose role cannot be read before it runs"
	plural := pluralOfRole(binding.rbacText["roleRef"])
	references, isSound := parseMaps(binding.rbacText["roleRef"])
	if !isSound {
		c.allowAny(binding.file, unknownRole, plural, "bind")
	}
	for _, reference := range references {
		for _, name := range reference["name"] {
			own := slices.DeleteFunc(slices.Clone(g.roles), func(role grant) bool { return role.name() != name })
			switch {
			case isBlank(name), slices.ContainsFunc(own, binding.follows):
			case strings.Contains(name, unreadable):
				c.allowAny(binding.file, unknownRole, plural, "bind")
			case !strings.Contains(name, anyRelease):
				c.needs.addTarget(target{group: rbacv1.GroupName, resource: plural, name: name}, "bind")
			case len(own) > 0:
				c.allowAny(binding.file, "a hook that binds a role before that role exists", plural, "bind")
			}
		}
	}
}

// follows reports whether a binding is created after a role. The API server cannot compare with a role that is not there yet.
// Helm puts roles first among ordinary objects, but orders hooks by their weight and then by their name.
func (binding grant) follows(role grant) bool {
	events, weight := binding.hook()
	roleEvents, roleWeight := role.hook()
	if events == "" {
		return true
	}
	if roleEvents == "" {
		return !strings.Contains(events, "pre-install")
	}
	return cmp.Or(cmp.Compare(weight, roleWeight), cmp.Compare(binding.name(), role.name())) >= 0
}

const advice = "Whoever controls the operator can use those rights in every namespace. To avoid that, set " +
	"`serviceAccount: NAME` in watches.yaml: each resource is then served with the rights of that account in its own namespace."

// warning says which of the rights are far wider than an author would expect. It is empty if none is.
func (c coverage) warning(kind string) string {
	reasons := slices.Compact(slices.Sorted(slices.Values(c.exceptions)))
	if len(reasons) > 0 {
		reasons = append(reasons, "With escalate or bind on all roles, the operator can give anyone any right")
	}
	if wide := c.wideRights(); len(wide) > 0 {
		reasons = append(reasons, "Its roles and bindings need the operator itself to hold "+trigger.List(wide))
	}
	if len(reasons) == 0 {
		return ""
	}
	return fmt.Sprintf("Warning: the rules for %s in %s are wide.\n- %s.\n%s\n", kind, RoleFile, strings.Join(reasons, ".\n- "), advice)
}

// wideRights are wildcards, and the rights that lead to more rights.
func (c coverage) wideRights() (wide []string) {
	for _, t := range c.needs.targets() {
		verbs := c.needs.ownVerbs(t)
		switch {
		case t.group == rbacv1.APIGroupAll || t.resource == rbacv1.ResourceAll:
		case t.group == rbacv1.GroupName && slices.Contains([]string{"cluster-admin", "admin", "edit"}, t.name):
		case t.name == "" && t.group == rbacv1.GroupName && len(c.exceptions) == 0:
			verbs = sets.List(sets.New(verbs...).Intersection(sets.New("escalate", "bind", rbacv1.VerbAll)))
		case slices.Contains(verbs, "impersonate"):
			verbs = []string{"impersonate"}
		default:
			continue
		}
		if len(verbs) > 0 {
			what := strings.TrimSpace(t.resource + "." + cmp.Or(t.group, "core") + " " + t.name)
			wide = append(wide, fmt.Sprintf("[%s] on %s", strings.Join(verbs, " "), what))
		}
	}
	return wide
}
