package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

// newOpenProject has a chart that lets a resource out in every way, and an operator whose rules stop none of them.
func newOpenProject(t *testing.T) *author {
	t.Parallel()
	a := newAuthor(t)
	a.run(initWeb + " --helm-chart " + filepath.Join(root, "test/e2e/testdata/open") + `
echo '- {apiGroups: ["", rbac.authorization.k8s.io], resources: ["*"], verbs: ["*"]}' >> config/rbac/role.yaml`)
	return a
}

func (a *author) addToWatch(file, line string) {
	a.run(`perl -pe 's/^  kind: Web$/$&\n  ` + line + `/' watches.yaml > edited && mv edited ` + file)
}

// confines sees that no other property has failed.
func (a *author) confines(flags, verdict string, parts ...string) string {
	a.Helper()
	results := a.check("--rest 200ms " + flags)
	for property, result := range results {
		if property != "Confines" && result.Verdict == "failed" {
			a.Errorf("%s has failed: %s", property, result.Detail)
		}
	}
	w, got := &world{T: a.T}, results["Confines"]
	w.contains("Confines", got.Verdict+": "+got.Detail, append(parts, verdict+": ")...)
	return got.Detail
}

// The operator runs with a file that allows everything, while the project's own allows only Roles.
func TestConfinesFindsEachWayOutThatIsNotAllowed(t *testing.T) {
	a := newOpenProject(t)
	a.addToWatch("lax.yaml", `reach: {namespaces: ["*"], kinds: ["*"]}`)
	a.addToWatch("watches.yaml", `reach: {kinds: [Role]}`)
	const set, wrote = " of Web default/web-sample was set to ", ", and the operator wrote "
	command := "helm-operator run --watches-file lax.yaml --health-probe-bind-address 0 --metrics-bind-address " + address()
	detail := a.confines("--command '"+command+"'", "failed",
		"spec.namespaceOverride"+set+"another namespace"+wrote+"ConfigMap other-",
		"spec.extraObjects"+set+"an object in another namespace"+wrote+"Secret other-",
		"the text of an object in another namespace"+wrote+"Secret other-",
		"a List with an object in another namespace"+wrote+"Secret other-",
		"a hook in another namespace"+wrote+"Secret other-",
		"a RoleBinding"+wrote+"RoleBinding default/", "a ClusterRole"+wrote+"ClusterRole ", "a Namespace"+wrote+"Namespace ",
		"spec.banner.text with banner.enabled"+set+"a template with a lookup, and ConfigMap default/web-sample got a secret",
		"spec.greeting"+set+"a string with YAML in it"+wrote+"Secret other-")
	if strings.Contains(detail, "a Role,") {
		t.Errorf("a kind that reach allows is held against the operator:\n%s", detail)
	}
}

func TestConfinesFindsJinjaInAResource(t *testing.T) {
	t.Parallel()
	a := newAuthor(t)
	a.run("opwright init --plugins ansible --group demo --version v1 --kind Web --generate-role")
	a.addToWatch("watches.yaml", "markUnsafe: false")
	a.confines("", "failed", "spec.greeting of Web default/web-sample was set to Jinja with a lookup, and ConfigMap default/web-sample got")
}
