// Package reach decides how far beyond its own namespace a release may go.
//
// With no setting, that is as far as the chart's author wrote, and never as far as a resource asks.
// To tell the two apart, the chart is rendered once more without the resource's own text (text.go),
// and each guarded object must be in that render too (objects.go).
package reach

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/opwright/opwright/internal/chart"
	"github.com/opwright/opwright/internal/format/watches"
	"github.com/opwright/opwright/internal/kube"
)

// Reason is that of the conditions of a resource that was refused.
const Reason = "OutOfReach"

const everything = "*"

// Policy is what the key reach of watches.yaml lets resources ask for.
type Policy struct {
	Namespaces []string `json:"namespaces"`
	Kinds      []string `json:"kinds"`
}

var kindName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)

// Read reads the key's value.
func (p *Policy) Read(v watches.Value) error {
	isNamespace := func(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }
	return v.Fields(watches.Keys{
		"namespaces": names(&p.Namespaces, isNamespace, "a namespace"),
		"kinds":      names(&p.Kinds, kindName.MatchString, "a kind, such as ClusterRole,"),
	})
}

func names(into *[]string, isValid func(string) bool, what string) func(watches.Value) error {
	return func(v watches.Value) error {
		if err := watches.Into(into)(v); err != nil {
			return err
		}
		for _, name := range *into {
			if name != everything && !isValid(name) {
				return fmt.Errorf(`%q is neither %s nor "*"`, name, what)
			}
		}
		return nil
	}
}

// AllowsNamespace reports whether resources may ask for a namespace. For "*", that is all namespaces at once.
func (p Policy) AllowsNamespace(name string) bool { return allows(p.Namespaces, name) }

// AllowsKind reports whether resources may ask for a cluster-scoped or RBAC kind.
func (p Policy) AllowsKind(name string) bool { return allows(p.Kinds, name) }

func allows(names []string, name string) bool {
	return slices.ContainsFunc(names, func(one string) bool { return one == everything || strings.EqualFold(one, name) })
}

// IsGuarded reports whether a placed object is more than a tenant could write herself in her namespace, which is home.
func IsGuarded(ref kube.Ref, home string) bool { return ref.Namespace != home || IsRBAC(ref) }

// IsRBAC reports whether an object is a role or a binding.
// OpenShift serves the same objects under a group of its own too.
func IsRBAC(ref kube.Ref) bool {
	return ref.GVK().Group == rbacv1.GroupName || ref.GVK().Group == "authorization.openshift.io"
}

// needs is what an object or a lookup asks for beyond the policy. Each field is empty where nothing more is needed.
type needs struct{ namespace, kind string }

func (n needs) String() string {
	var keys []string
	if n.namespace != "" {
		keys = append(keys, fmt.Sprintf("%q to reach.namespaces", n.namespace))
	}
	if n.kind != "" {
		keys = append(keys, fmt.Sprintf("%q to reach.kinds", n.kind))
	}
	return strings.Join(keys, " and ")
}

// Error is a refusal.
type Error struct {
	what  string
	needs needs
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s. To allow that, the operator's owner must add %s in watches.yaml", e.what, e.needs)
}

// CheckLookup refuses a lookup that the chart's author did not write. Ref is what the call reads, with no namespace for a kind
// that has none. Scripted says that the resource has given the chart a template, so that any text in tpl may be its own.
func (p Policy) CheckLookup(call chart.LookupCall, ref kube.Ref, isNamespaced bool, home string, scripted bool) error {
	isAuthors := !call.InTpl || !scripted
	var n needs
	var where string
	switch {
	case ref.Namespace == home, ref.APIVersion == "v1" && ref.Kind == "Namespace" && ref.Name == home:
		return nil
	case isAuthors && (call.LiteralNamespace || call.LiteralKind && !isNamespaced):
		return nil
	case !isNamespaced:
		n.kind, where = ref.Kind, "which is cluster-scoped, and no call in its own files names that kind"
	case ref.Namespace == "":
		n.namespace, where = everything, "in all namespaces, and no call in its own files asks for that"
	default:
		n.namespace, where = ref.Namespace, fmt.Sprintf("in the namespace %s, which no call in its own files names", ref.Namespace)
	}
	if isNamespaced && p.AllowsNamespace(n.namespace) || !isNamespaced && p.AllowsKind(n.kind) {
		return nil
	}
	return &Error{fmt.Sprintf("the resource has the chart look up %s, %s", ref, where), n}
}
