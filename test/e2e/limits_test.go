package e2e

import (
	"strings"
	"testing"
)

var tooDeep = strings.Repeat("{a: ", 101) + "1" + strings.Repeat("}", 101)

func TestHelmLimitsCostOneResource(t *testing.T) {
	w := helmWorld(t, settings, `{{ tpl (.Values.text | default "") . }}`)
	o := w.start()
	refusals := map[string][2]string{
		"recursion": {`{text: "{{ tpl .Values.text . }}"}`, "nested its templates too deeply"},
		"memory":    {`{text: "{{ range 999999 }}{{ repeat 99999 $.Release.Name }}{{ end }}"}`, "32 MiB of memory"},
		"list":      {`{text: "{{ until 9999999999 }}"}`, "larger than 16 MiB"},
		"draws":     {`{text: "{{ range 99999 }}{{ $_ := uuidv4 }}{{ end }}"}`, "more than 10000 values"},
		"password":  {`{text: "{{ randAlpha 9999999999 }}"}`, "ask for a shorter one"},
		"depth":     {tooDeep, "spec.a is nested more than 100 levels"},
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
	w.must(o.Stop())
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
