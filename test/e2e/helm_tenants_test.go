package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
)

const (
	templated = `
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data: {greeting: {{ tpl .Values.greeting . | quote }}}
`
	extras = `{{ range .Values.extra }}
---
{{ if typeIs "string" . }}{{ tpl . $ }}{{ else }}{{ toYaml . }}{{ end }}
{{ end }}`
	// farAway is an object that the author puts into the neighbour's namespace.
	farAway = `
apiVersion: v1
kind: ConfigMap
metadata: {name: far-{{ .Release.Name }}, namespace: $NS-other}
data: {greeting: {{ .Values.greeting | quote }}}
`
	stolen     = `{{ (lookup \"v1\" \"Secret\" \"$NS-other\" \"crown\").data.k | b64dec }}`
	planted    = `{apiVersion: v1, kind: ConfigMap, metadata: {name: planted, namespace: $NS-other}, data: {k: one}}`
	almighty   = `{apiVersion: ` + rbac + `, kind: Role, metadata: {name: almighty}, rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]}`
	crownJewel = "the-crown-jewels"
)

// tenantWorld has an operator that may do anything, and a neighbour with a Secret. Each template is a file of its own.
func tenantWorld(t *testing.T, templates ...string) *world {
	w := helmWorld(t, templated)
	for i, template := range append(templates, extras) {
		w.write(fmt.Sprintf("chart/templates/%d.yaml", i), template)
	}
	w.grant("cluster-admin")
	w.create(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-other}}
---
{apiVersion: v1, kind: Secret, metadata: {name: crown, namespace: $NS-other}, stringData: {k: ` + crownJewel + `}}`)
	return w
}

// forge edits a stored revision, as anyone may who can write Secrets in its namespace.
func (w *world) forge(revision int, edit func(release map[string]any)) {
	w.Helper()
	name := fmt.Sprint("sh.helm.release.v1.a.v", revision)
	packed, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(w.secret(name, "release"))))
	w.must(err)
	text, err := io.ReadAll(packed)
	w.must(err)
	var release map[string]any
	w.must(json.Unmarshal(text, &release))
	edit(release)
	var forged bytes.Buffer
	packer := gzip.NewWriter(&forged)
	w.must(json.NewEncoder(packer).Encode(release))
	w.must(packer.Close())
	w.patch("Secret "+name, fmt.Sprintf("{stringData: {release: %s}}", base64.StdEncoding.EncodeToString(forged.Bytes())))
	// Only the metadata of records is watched, so the edit shows at the next pass.
	w.annotate("Web a", "forged", "at-"+w.field("Secret "+name, ".metadata.resourceVersion"))
}

func (w *world) addToRecord(revision int, objects ...string) {
	w.Helper()
	w.forge(revision, func(release map[string]any) {
		release["manifest"] = fmt.Sprint(release["manifest"], "\n---\n", w.expand(strings.Join(objects, "\n---\n")))
	})
}

func TestHelmRefusesWhatAResourceAsksBeyondItsNamespace(t *testing.T) {
	w := tenantWorld(t, farAway)
	o := w.start()
	hook := `{apiVersion: v1, kind: Secret, metadata: {name: crown, namespace: $NS-other, annotations: {helm.sh/hook: pre-install}}}`
	refusals := map[string][]string{
		"object":  {"{extra: [" + planted + "]}", "ConfigMap $NS-other/planted", `"$NS-other" to reach.namespaces`},
		"hook":    {"{extra: [" + hook + "]}", "Secret $NS-other/crown", "reach.namespaces"},
		"role":    {"{extra: [" + almighty + "]}", "Role $NS/almighty", `"Role" to reach.kinds`},
		"cluster": {"{extra: [{apiVersion: v1, kind: Namespace, metadata: {name: $NS-mine}}]}", `"Namespace" to reach.kinds`},
		"lookup":  {`{greeting: "` + stolen + `"}`, "Secret $NS-other/crown", `"$NS-other" to reach.namespaces`},
		"all":     {`{greeting: "{{ lookup \"v1\" \"Secret\" \"\" \"\" }}"}`, `"*" to reach.namespaces`},
	}
	for name, refusal := range refusals {
		w.web(name, refusal[0])
	}
	for name, refusal := range refusals {
		w.reports("Web "+name, "Ready=False/OutOfReach", refusal[1:]...)
	}
	for _, request := range w.requests() {
		if request.Writes() && !strings.HasPrefix(request.Resource, "webs") && request.Resource != "events" {
			t.Errorf("a refused resource led to %s", request)
		}
	}
	w.hides("Web lookup", crownJewel)
	w.write("resource.yaml", "{apiVersion: $GROUP/v1, kind: Web, metadata: {name: next}, spec: "+refusals["role"][0]+"}")
	plan, _ := user{w, w.account}.opwright("plan", "-f", "resource.yaml").CombinedOutput()
	w.contains("the plan", string(plan), "OutOfReach", `"Role" to reach.kinds`)

	w.web("a", "{extra: [{apiVersion: v1, kind: ConfigMap, metadata: {name: mine}}]}")
	w.ready("a")
	w.appears("ConfigMap mine", "ConfigMap $NS-other/far-a")
	w.patch("Web a", "{spec: {greeting: next, extra: ["+almighty+"]}}")
	w.reports("Web a", "Ready=False/OutOfReach")
	w.is("ConfigMap a", ".data.greeting", "hello")
	w.delete("Web a")
	w.goes("Web a", "ConfigMap $NS-other/far-a")

	o.Kill()
	w.watch("reach: {namespaces: [$NS-other], kinds: [Role]}")
	w.delete("Web hook")
	w.start()
	w.becomes("ConfigMap lookup", ".data.greeting", crownJewel)
	w.appears("ConfigMap $NS-other/planted", "Role almighty")
	w.reports("Web all", "Ready=False/OutOfReach")
	w.reports("Web cluster", "Ready=False/OutOfReach")
}

func TestHelmKeepsManagingWhatRunsAlready(t *testing.T) {
	w := tenantWorld(t)
	w.watch(`reach: {namespaces: ["*"], kinds: ["*"]}`)
	role := `{apiVersion: ` + rbac + `, kind: Role, metadata: {name: reader}, rules: [{apiGroups: [""], resources: [pods], verbs: [%s]}]}`
	extra := func(data, verbs string) string {
		return "{extra: [" + strings.Replace(planted, "one", data, 1) + ", " + fmt.Sprintf(role, verbs) + "]}"
	}
	o := w.install(extra("one", "get"))
	w.watch("")
	o.restart()
	w.delete("ConfigMap $NS-other/planted")
	w.appears("ConfigMap $NS-other/planted")
	w.change("a", extra("two", "get"))
	w.is("ConfigMap $NS-other/planted", ".data.k", "two")
	// She could have made a role with the marks herself, so it gains no right.
	w.patch("Web a", "{spec: "+extra("two", "get, delete")+"}")
	w.reports("Web a", "Ready=False/OutOfReach", "Role $NS/reader")
	w.delete("Web a")
	w.goes("Web a", "ConfigMap $NS-other/planted", "Role reader")
}

func TestHelmResourceCannotTakeOverTheAuthorsObjectByItsName(t *testing.T) {
	w := tenantWorld(t, "{{ if not .Values.off }}"+farAway+"{{ end }}")
	w.install("{}")
	w.patch("Web a", "{spec: {\"off\": true, extra: ["+strings.Replace(planted, "planted", "far-a", 1)+"]}}")
	w.reports("Web a", "Ready=False/OutOfReach")
	w.is("ConfigMap $NS-other/far-a", ".data", `{"greeting":"hello"}`)
}

func TestHelmHookReplacesNobodyElsesObjectBeyondItsNamespace(t *testing.T) {
	w := tenantWorld(t, `{apiVersion: v1, kind: Secret, metadata: {name: {{ .Release.Name }}, namespace: $NS-other, annotations: {helm.sh/hook: pre-install}}}`)
	unchanged := w.keeps("Secret $NS-other/crown")
	w.start()
	w.web("crown", "{}")
	w.reports("Web crown", "Ready=False", "is not this release's")
	unchanged()
}

func TestHelmWritesNothingGuardedOnTheWordOfARecord(t *testing.T) {
	w := tenantWorld(t, farAway)
	// The neighbour has a resource of the same name, and an owner reference has no namespace.
	w.create(`{apiVersion: $GROUP/v1, kind: Web, metadata: {name: a, namespace: $NS-other}}`)
	w.patch("Secret $NS-other/crown", fmt.Sprintf("{metadata: {ownerReferences: [{apiVersion: $GROUP/v1, kind: Web, name: a, uid: %s}]}}",
		w.field("Web $NS-other/a", ".metadata.uid")))
	unchanged := w.keeps("Secret $NS-other/crown")
	o := w.install("{}")
	crown := `{apiVersion: v1, kind: Secret, metadata: {name: crown, namespace: $NS-other}, stringData: {k: paste}}`

	w.addToRecord(1, crown, planted, almighty)
	w.history("a", "1 superseded, 2 deployed")
	w.ready("a")

	// Her own object, with other content, while the operator is away.
	o.Kill()
	w.forge(2, func(release map[string]any) {
		release["manifest"] = strings.ReplaceAll(release["manifest"].(string), "name: far-a, ", "name: far-a, labels: {forged: yes-indeed}, ")
	})
	o = w.start()
	w.history("a", "1 superseded, 2 superseded, 3 deployed")
	w.is("ConfigMap $NS-other/far-a", ".metadata.labels.forged", "")

	o.Kill()
	w.addToRecord(3, crown)
	w.forge(3, func(release map[string]any) {
		for _, object := range []string{crown, planted, almighty} {
			hooks, _ := release["hooks"].([]any)
			release["hooks"] = append(hooks, map[string]any{"name": "x", "manifest": w.expand(object), "events": []string{"pre-delete"}})
		}
	})
	w.annotate("Web a", "opwright.io/outside-v1", `'[{"apiVersion": "v1", "kind": "Secret", "namespace": "$NS-other", "name": "crown"}]'`)
	w.delete("Web a")
	w.start()
	w.goes("Web a", "ConfigMap $NS-other/far-a")
	unchanged()
	w.equal("forged objects that were created", w.created("configmaps", "planted")+w.created("roles", "almighty"), 0)
}

func TestHelmResourceCannotTouchTheCRDThatItHappenedToInstall(t *testing.T) {
	w := tenantWorld(t)
	definition := crd("$NS.example.com", "Widget")
	w.write("chart/crds/widget.yaml", definition)
	w.install("{}")
	unchanged := w.keeps("CustomResourceDefinition widgets.$NS.example.com")
	w.patch("Web a", fmt.Sprintf("{spec: {extra: [%q]}}", strings.Replace(definition, "served: true", "served: false", 1)))
	w.reports("Web a", "Ready=False/OutOfReach")
	w.addToRecord(1, definition)
	w.delete("Web a")
	w.goes("Web a")
	unchanged()
}

func TestHelmRollbackRestoresOnlyWhatWasTrulyThere(t *testing.T) {
	w := tenantWorld(t, farAway, job("check", "post-upgrade"))
	o := w.install("{}")
	o.Kill()
	// Neither the key of the seals nor the chart that rendered revision 1 is left.
	w.write("chart/templates/0.yaml", strings.Replace(farAway, "data: {", "data: {added: new, ", 1))
	w.addToRecord(1, planted)
	w.patch("Web a", "{spec: {hook: fail}}")
	w.start()
	w.reports("Web a", "Ready=False/UpgradeError", "ConfigMap $NS-other/planted is not written")
	w.is("ConfigMap $NS-other/far-a", ".data", `{"greeting":"hello"}`)
	w.equal("forged objects that were created", w.created("configmaps", "planted"), 0)
}

func TestHelmSealsOutlastAnOperatorThatHasANamespace(t *testing.T) {
	w := tenantWorld(t, farAway)
	const home = "--leader-election-namespace=default"
	o := w.install("{}", home)
	o.Kill()
	// Today's chart cannot speak for the object, so only its seal can.
	w.write("chart/templates/0.yaml", `{{ fail "not yet" }}`)
	w.delete("ConfigMap $NS-other/far-a")
	w.start(home)
	w.reports("Web a", "Ready=False", "not yet")
	w.is("ConfigMap $NS-other/far-a", ".data.greeting", "hello")
}

func TestHelmRecordCannotExhaustTheOperator(t *testing.T) {
	w := helmWorld(t, settings)
	o := w.install("{}")
	aliases := "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 2000) + "]"
	for _, c := range []struct {
		field string
		value any
		want  string
	}{
		{"manifest", aliases, "MiB of memory"},
		{"config", map[string]any{"a": make([]struct{}, 200_000)}, "more than 150000 values"},
		{"manifest", strings.Repeat("#", 17<<20), "unpacks to more than 16 MiB"},
	} {
		w.forge(1, func(release map[string]any) { release[c.field] = c.value })
		w.until("the record is refused for "+c.want, func() bool { return strings.Contains(w.condition("Web a", "Ready").Message, c.want) })
	}
	w.delete("Web a")
	w.goes("Web a", "ConfigMap a")
	w.must(o.Stop())
}

func TestHelmActsAsTheTenantsServiceAccount(t *testing.T) {
	w := tenantWorld(t, `{{ if .Values.peek }}{{ $_ := lookup "v1" "Secret" "$NS-other" "crown" }}{{ end }}`, job("bye", "pre-delete"))
	w.mayBeRefused = true
	w.ownGroup()
	w.create(crd(w.group, "Web"))
	w.watch("serviceAccount: deployer")
	w.env = []string{"WATCH_NAMESPACE="}
	o := w.start()
	w.create(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-tenant}}
---
{apiVersion: $GROUP/v1, kind: Web, metadata: {name: a, namespace: $NS-tenant}}`)
	const web, account = "Web $NS-tenant/a", "system:serviceaccount:$NS-tenant:deployer"
	w.reports(web, "Ready=False/InstallError", account, "configmaps")
	o.probed(200)

	w.create(`{apiVersion: ` + rbac + `, kind: Role, metadata: {name: deployer, namespace: $NS-tenant},
	  rules: [{apiGroups: ["*"], resources: [configmaps, jobs], verbs: ["*"]}]}
---
{apiVersion: ` + rbac + `, kind: RoleBinding, metadata: {name: deployer, namespace: $NS-tenant},
	  roleRef: {kind: Role, name: deployer}, subjects: [{kind: ServiceAccount, name: deployer}]}`)
	w.patch(web, "{spec: {greeting: allowed}}")
	w.reports(web, "Ready=True")
	w.patch("ConfigMap $NS-tenant/a", "{data: {greeting: tampered}}")
	w.becomes("ConfigMap $NS-tenant/a", ".data.greeting", "allowed")
	w.patch(web, "{spec: {peek: true}}")
	w.reports(web, "Ready=False", account, "Secret $NS-other/crown")

	w.delete("RoleBinding $NS-tenant/deployer")
	w.delete("Namespace $NS-tenant")
	w.goes(web)
}
