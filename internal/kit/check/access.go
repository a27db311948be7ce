package check

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/kube/objects"
	"github.com/opwright/opwright/trigger"
)

func (t *trial) permissions() Result {
	requests := t.requests(time.Time{})
	if t.unbound {
		return notJudged("the manifests have no service account, so the operator ran as an administrator: give its RBAC with --manifests")
	} else if len(requests) == 0 {
		return notJudged("the operator has made no request")
	}
	if missing := missingRules(requests); len(missing) > 0 {
		hint := "add to its role"
		if t.project != nil && t.project.IsOurs() {
			hint = "run `opwright generate manifests`, or add to its role"
		}
		return failed("requests were forbidden, so %s:\n%s", hint, strings.Join(missing, "\n"))
	}
	result := passed("none of %d requests was forbidden", len(requests))
	if unused := t.unusedResources(requests); len(unused) > 0 {
		result.Advice = "these samples never needed " + trigger.List(unused)
	}
	return result
}

func missingRules(requests []sandbox.Request) (rules []string) {
	verbs := map[[2]string][]string{}
	for _, r := range requests {
		switch key := [2]string{r.Group, r.Resource}; {
		case r.Code != http.StatusForbidden || cluster.MissingPermission(cluster.Refusal(r.Message)) == nil:
		case strings.Contains(r.Message, "can't set finalizers on"):
			rules = append(rules, "# update on the owner's finalizers, since "+r.Message)
		case strings.Contains(r.Message, "attempting to grant"):
			rules = append(rules, "# all that it grants, since "+strings.Join(strings.Fields(r.Message), " "))
		case r.Verb == "list" || r.Verb == "watch":
			// An informer that may not list never gets as far as asking to watch.
			verbs[key] = append(verbs[key], "list", "watch")
		default:
			verbs[key] = append(verbs[key], r.Verb)
		}
	}
	for key := range maps.Keys(verbs) {
		rules = append(rules, fmt.Sprintf("- {apiGroups: [%q], resources: [%s], verbs: [%s]}", key[0], key[1],
			strings.Join(slices.Compact(slices.Sorted(slices.Values(verbs[key]))), ", ")))
	}
	return slices.Compact(slices.Sorted(slices.Values(rules)))
}

// unusedResources leaves out the roles for leader election and metrics, which are off here, and what only admission asks for.
func (t *trial) unusedResources(requests []sandbox.Request) (unused []string) {
	bound := map[string]bool{}
	for _, each := range t.Manifests {
		var binding rbacv1.RoleBinding
		if strings.HasSuffix(each.GetKind(), "RoleBinding") && objects.Convert(each.Object, &binding) == nil {
			bound[binding.RoleRef.Name] = bound[binding.RoleRef.Name] || slices.ContainsFunc(binding.Subjects, func(s rbacv1.Subject) bool { return s.Name == t.Account })
		}
	}
	for _, each := range t.Manifests {
		var role rbacv1.ClusterRole
		if name := each.GetName(); !bound[name] || strings.Contains(name, "leader-election") || objects.Convert(each.Object, &role) != nil {
			continue
		}
		for _, rule := range role.Rules {
			unused = append(unused, slices.DeleteFunc(rule.Resources, func(resource string) bool {
				return resource == "*" || strings.HasSuffix(resource, "/finalizers") || strings.HasSuffix(resource, "reviews") ||
					slices.ContainsFunc(requests, func(r sandbox.Request) bool { return r.Resource == resource })
			})...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(unused)))
}
