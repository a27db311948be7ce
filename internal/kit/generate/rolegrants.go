package generate

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

var (
	jinjaStatement = regexp.MustCompile(`(?s)\{%.*?%\}|\{#.*?#\}`)
	// This takes the quotes around an expression along, since Ansible then gives the value its own type.
	jinjaExpression = regexp.MustCompile(`"\{\{[^{}]*\}\}"|'\{\{[^{}]*\}\}'|(?s:\{\{.*?\}\})`)
	// A variable, with at most filters that do no more than to print it.
	jinjaVariable = regexp.MustCompile(
		`^["']?\{\{-?\s*([\w.]+)\s*(?:\|\s*(?:to_(?:nice_)?(?:json|yaml)|indent|trim|default\((?:\[\]|""|'')\))(?:\([^)]*\))?\s*)*-?\}\}`)
	computedRoleKind = regexp.MustCompile(`(?m)^(apiVersion: rbac\.authorization\.k8s\.io/v1\s+kind: )["']?\{\{.*\}\}["']?(\r?)$`)
	resourceIdentity = regexp.MustCompile(`\bansible_operator_meta\b`)
	// The names that a role sets while it runs: facts, results and the variables of loops.
	jinjaDefinition = regexp.MustCompile(`(?m)^[ -]*(\w+):|\b(?:register:|loop_var:|for|set) +(\w+)(?:, *(\w+))?`)
)

// grantsOfRoles reads the roles and bindings in the files of Ansible roles, by path, with both sides of every branch.
// Where two of them set a variable, the later one counts.
func grantsOfRoles(roles []string, files map[string]string) *grants {
	found, variables := newGrants(), newRoleVariables(roles, files)
	for path, text := range files {
		// Whether this becomes a Role or a ClusterRole, the operator needs its rules.
		text = computedRoleKind.ReplaceAllString(text, "${1}ClusterRole$2")
		found.addSource(text)
		if namesRole.MatchString(text) {
			found.addOutput(path, jinjaExpression.ReplaceAllStringFunc(jinjaStatement.ReplaceAllString(text, ""), variables.expand))
		}
	}
	return found
}

type roleVariables struct {
	// given are those in defaults/ and vars/.
	given map[string]any
	// computed are those that get their value during a run.
	computed map[string]bool
}

// readVariables takes a role's folder defaults or vars.
func readVariables(role, folder string) map[string]any {
	all := map[string]any{}
	for _, pattern := range []string{"main.y*ml", "main/*.y*ml"} {
		paths, _ := filepath.Glob(filepath.Join(role, folder, pattern))
		for _, path := range paths {
			var values map[string]any
			text, _ := os.ReadFile(path)
			_ = yaml.Unmarshal(text, &values)
			maps.Copy(all, values)
		}
	}
	return all
}

func newRoleVariables(roles []string, files map[string]string) roleVariables {
	v := roleVariables{given: map[string]any{}, computed: map[string]bool{"item": true}}
	for _, folder := range []string{"defaults", "vars"} {
		for _, role := range roles {
			maps.Copy(v.given, readVariables(role, folder))
		}
	}
	for path, text := range files {
		if filepath.Base(filepath.Dir(path)) == "meta" {
			continue
		}
		for _, match := range jinjaDefinition.FindAllStringSubmatch(text, -1) {
			for _, name := range match[1:] {
				v.computed[name] = true
			}
		}
	}
	return v
}

// expand replaces one expression. A variable that the role sets nowhere is a resource's to set, and so gives nothing.
func (v roleVariables) expand(expression string) string {
	if resourceIdentity.MatchString(expression) {
		return anyRelease
	}
	name := firstMatch(jinjaVariable, expression)
	path := strings.Split(name, ".")
	value, isGiven, _ := unstructured.NestedFieldNoCopy(v.given, path...)
	text, _ := json.Marshal(value)
	switch value.(type) {
	case []any, map[string]any:
	default:
		text = fmt.Append(nil, value)
	}
	switch {
	case !isGiven && (name == "" || v.computed[path[0]]):
		return unreadable
	case value == nil || string(text) == "[]":
		return ""
	case string(text) == "*":
		return `"*"`
	}
	return jinjaExpression.ReplaceAllStringFunc(string(text), func(inner string) string {
		return roleVariables{computed: v.computed}.expand(inner)
	})
}
