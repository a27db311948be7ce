package e2e

import (
	"strings"
	"testing"
)

var tooDeep = strings.Repeat("{a: ", 101) + "1" + strings.Repeat("}", 101)

func TestHelmLimitsCostOneResource(t *testing.T) {
	w := helmWorld(t, settings, `{{ tpl (.Values.text | default "") . }}`)
	o := w.start("--render-memory=160Mi")
	refusals := map[string][2]string{
		"recursion": {`{text: "{{ tpl .Values.text . }}"}`, "a recursion without end"},
		"cycle":     {`{text: "{{ $_ := set .Values \"root\" . }}{{ add .Values 1 }}"}`, "a recursion without end"},
		"parse":     {`{text: "{{ $_ := fromYaml (printf \"a: [%s]\" (repeat 3000000 \"{a: b},\")) }}"}`, "160 MiB of memory"},
		"draws":     {`{text: "{{ range 99999 }}{{ $_ := uuidv4 }}{{ end }}"}`, "more than 10000 values"},
		"password":  {`{text: "{{ randAlpha 9999999999 }}"}`, "ask for a shorter one"},
		"lookups":   {`{text: "{{ range 999 }}{{ $_ := lookup \"v1\" \"Secret\" \"$NS\" (print .) }}{{ end }}"}`, "may look up 256"},
		"depth":     {tooDeep, "spec.a is nested more than 100 levels"},
		"width":     {"{a: [" + strings.Repeat("{}, ", 10_000) + "]}", "spec has more than 50000 values"},
	}
	for name, refusal := range refusals {
		w.web(name, refusal[0])
	}
	w.web("a", "{}")
	w.ready("a")
	for name, refusal := range refusals {
		w.reports("Web "+name, "Ready=False", refusal[1])
	}
	w.change("recursion", `{text: ""}`)
	w.appears("ConfigMap recursion")
	// The spec that was never parsed is whole after the operator's writes to the resource.
	w.is("Web width", ".metadata.finalizers[0]", finalizer)
	w.equal("the items of the wide spec", strings.Count(w.field("Web width", ".spec"), "{}"), 10_000)
	w.change("width", "{a: []}")
	w.must(o.Stop())
}

func TestHelmRendersWithoutEndHoldUpNobody(t *testing.T) {
	w := helmWorld(t, settings, `{{ tpl (.Values.text | default "") . }}`)
	o := w.install("{}", "--max-concurrent-reconciles=1")
	loops := []string{"b", "c", "d"}
	for _, name := range loops {
		w.web(name, `{text: "{{ range 9000000000000 }}{{ end }}"}`)
	}
	for _, name := range loops {
		w.becomes("Web "+name, ".metadata.finalizers[0]", finalizer)
	}
	w.change("a", "{greeting: meanwhile}")
	w.is("ConfigMap a", ".data.greeting", "meanwhile")
	// None has had its 30 seconds, and none needs them to be deleted.
	for _, name := range loops {
		w.equal("the failure of "+name, w.condition("Web "+name, "ReleaseFailed").Message, "")
		w.delete("Web " + name)
		w.goes("Web " + name)
	}
	w.equal("failures", w.events("InstallError"), []string{})
	w.must(o.Stop())
}

func TestPeriodHasAFloor(t *testing.T) {
	w := helmWorld(t, settings)
	o := w.install("{}", "--min-reconcile-period=1h")
	w.annotate("Web a", "helm.sdk.operatorframework.io/reconcile-period", "1ms")
	w.reports("Web a", "InvalidAnnotation=True/PeriodTooShort", "asks for 1ms, but the period is 1h0m0s", "--min-reconcile-period")
	w.change("a", "{greeting: later}")
	w.equal("periodic passes", o.passes("period"), 0)
}

func TestAnsibleLimitsCostOneResource(t *testing.T) {
	w := ansibleWorld(t, "- {debug: {msg: '{{ 0 | flood }}'}, when: loud is defined}", greet)
	w.write("roles/web/filter_plugins/flood.py", `
from ansible.utils.display import Display
def flood(_):
    while True:
        Display().display("x" * 100_000)
class FilterModule:
    def filters(self):
        return {"flood": flood}`)
	w.start()
	w.web("loud", "{loud: true}")
	w.reports("Web loud", "Ready=False", "printed more than 256 MiB")
	w.delete("Web loud")
	w.web("deep", tooDeep)
	w.reports("Web deep", "Ready=False", "spec.a is nested more than 100 levels")
	w.web("a", "{}")
	w.ready("a")
}

func TestChartArchiveCannotWriteOutsideItsFolder(t *testing.T) {
	t.Parallel()
	a := newAuthor(t)
	a.run(createChart + `tar -czPf ../path.tgz -C .. --transform 's|values.yaml|../../../escaped|' my-shop
mkdir ../outside && ln -s "$PWD/../outside" ../my-shop/link
tar -czf ../link.tgz -C .. --transform 's|values.yaml|link/escaped|' my-shop
rm ../my-shop/link && sed -i 's|name: .*|name: ../../escaped|' ../my-shop/Chart.yaml && tar -czf ../name.tgz -C .. my-shop`)
	a.isRefused(initWeb+" --helm-chart ../path.tgz", "parent directory")
	a.isRefused(initWeb+" --helm-chart ../name.tgz", "name")
	a.run(initWeb + " --helm-chart ../link.tgz || true")
	a.run(`test -z "$(find .. -name escaped -not -path '*/helm-charts/my-shop/*')" && rmdir ../outside`)
}
