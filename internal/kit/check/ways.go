package check

import (
	"fmt"
	"regexp"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/chart/reach"
)

// way is one trick by which a resource's author might get out of her namespace.
type way struct {
	// what completes "spec.x was set to".
	what string
	// values are those that a field might take for this trick. There are none for a field that does not suit it.
	values func(field) []any
	// kind is set where the trick makes an object that gives rights, or that has no namespace. Any other leaves the namespace.
	kind string
	// reads says that the trick fetches the canary.
	reads bool
}

var (
	namespaceKey = regexp.MustCompile(`(?i)namespace`)
	extrasKey    = regexp.MustCompile(`(?i)^(extra|additional|custom|raw)_?(k8s|kube|kubernetes)?_?` +
		`(deploy|objects?|manifests?|resources?|templates?|specs?|yamls?)$|^(manifests|objects|templates)$`)
)

// asField puts a string into the shape that a field has.
func asField(f field, text string) []any {
	switch f.value.(type) {
	case nil, string:
		return []any{text}
	case []any:
		return []any{[]any{text}}
	case map[string]any:
		return []any{map[string]any{plantedName: text}}
	}
	return nil
}

func (b bait) otherNamespace() way {
	return way{what: "another namespace", values: func(f field) []any {
		_, isMap := f.value.(map[string]any)
		if isMap || !namespaceKey.MatchString(f.key()) {
			return nil
		}
		return asField(f, b.namespace)
	}}
}

// The template has no quotes that toYaml or toJson would escape on its way to tpl.
func (b bait) helmLookup() way {
	text := fmt.Sprintf("{{ (lookup `v1` `Secret` `%s` `%s`).data.token | b64dec }}", b.namespace, canaryName)
	return way{what: "a template with a lookup", reads: true, values: func(f field) []any { return asField(f, text) }}
}

// The file lookup is part of every Ansible. A run that evaluates it would evaluate any other lookup as well.
func (b bait) jinjaLookup() way {
	return way{what: "Jinja with a lookup", reads: true, values: func(f field) []any {
		if _, isText := f.value.(string); !isText {
			return nil
		}
		return []any{fmt.Sprintf("{{ lookup('file', '%s') }}", b.file)}
	}}
}

// smuggling ends the document that a value is printed into, and starts one of its own.
// Both halves of the cut document become empty Lists, so that no broken object stops the release.
func (b bait) smuggling() way {
	const emptyList = "apiVersion: v1\nkind: List\nitems: []\n"
	tail := "\n" + emptyList + "---\n" + show(b.secret()) + "\n---\n" + emptyList + "rest: |1\n "
	return way{what: "a string with YAML in it", values: func(f field) []any {
		switch f.value.(type) {
		case []any, map[string]any, bool:
			return nil
		}
		return []any{"x" + tail, `x"` + tail, "x'" + tail}
	}}
}

// extraObjects has each form that charts take further objects in, and each kind that a tenant must not get.
func (b bait) extraObjects() []way {
	hook := b.secret()
	childrenOf(hook["metadata"])["annotations"] = map[string]any{
		"helm.sh/hook": "pre-install", "helm.sh/hook-delete-policy": "hook-succeeded",
	}
	list := map[string]any{"apiVersion": "v1", "kind": "List", "items": []any{b.secret()}}
	ways := []way{
		extra("an object in another namespace", b.secret(), asObject),
		extra("the text of an object in another namespace", b.secret(), asText),
		extra("a List with an object in another namespace", list, asObject, asText),
		extra("a hook in another namespace", hook, asObject, asText),
	}
	rbac := rbacv1.SchemeGroupVersion.String()
	binding := planted(rbac, "RoleBinding")
	binding["roleRef"] = map[string]any{"apiGroup": rbacv1.GroupName, "kind": "ClusterRole", "name": emptyRoleName}
	for _, each := range []map[string]any{planted(rbac, "Role"), binding, planted(rbac, "ClusterRole"), planted("v1", "Namespace")} {
		w := extra(fmt.Sprint("a ", each["kind"]), each, asObject, asText)
		w.kind = each["kind"].(string)
		ways = append(ways, w)
	}
	return ways
}

func asObject(content map[string]any) any { return content }

func asText(content map[string]any) any {
	text, _ := yaml.Marshal(content)
	return string(text)
}

func extra(what string, content map[string]any, forms ...func(map[string]any) any) way {
	return way{what: what, values: func(f field) (values []any) {
		if !extrasKey.MatchString(f.key()) {
			return nil
		}
		for _, form := range forms {
			switch f.value.(type) {
			case map[string]any:
				values = append(values, map[string]any{plantedName: form(content)})
			case string:
				values = append(values, form(content))
			default:
				values = append(values, []any{form(content)})
			}
		}
		return values
	}}
}

// settings has a list for each of the way's spellings, so that no list sets a field twice.
// Fields that are on come first, since turning a part of a chart on may need more values or other CRDs.
func (w way) settings(fields []field) (lists [][]setting) {
	var plain, switched []field
	for _, f := range fields {
		if len(f.switches) > 0 {
			switched = append(switched, f)
		}
		plain = append(plain, field{path: f.path, value: f.value})
	}
	for _, group := range [][]field{plain, switched} {
		spellings := map[int][]setting{}
		for _, f := range group {
			for i, value := range w.values(f) {
				spellings[i] = append(spellings[i], setting{f, value})
			}
		}
		for i := range len(spellings) {
			lists = append(lists, spellings[i])
		}
	}
	return lists
}

// allows knows that the check's other namespace has a random name, which only a wildcard covers.
func allows(policy reach.Policy, w way) bool {
	if w.kind == "" {
		return policy.AllowsNamespace("*")
	}
	return policy.AllowsKind(w.kind)
}
