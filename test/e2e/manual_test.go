package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"
)

func TestReferenceIsCurrent(t *testing.T) {
	a := newAuthor(t)
	a.run("cd " + root + " && go run ./hack/reference " + a.dir + " && diff -ru docs/reference " + a.dir)
	schema, err := jsonschema.NewCompiler().Compile(filepath.Join(root, "docs/reference/watches.schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	for script, valid := range map[string]bool{
		"cat examples/helm/watches.yaml": true, "cat examples/ansible/watches.yaml": true,
		"echo '[{version: v1, kind: A, role: a, reconcilePeriod: often}]'": false, "echo '[{version: v1, kind: A, rolle: a}]'": false,
	} {
		var value any
		err := yaml.Unmarshal([]byte(a.run(script)), &value, func(d *json.Decoder) *json.Decoder { d.UseNumber(); return d })
		a.equal("whether the schema accepts "+script, err == nil && schema.Validate(value) == nil, valid)
	}
}

func TestMonitoringUsesMetricsThatExist(t *testing.T) {
	w := helmWorld(t, settings)
	o := w.install("{}")
	w.until("the pass is timed", func() bool { return o.metric("controller_runtime_reconcile_time_seconds_count") > 0 })
	_, served := o.fetch("/metrics")
	for _, name := range []string{"alerts.yaml", "dashboard.json"} {
		text, err := os.ReadFile(filepath.Join(root, "monitoring", name))
		w.must(err)
		used := regexp.MustCompile(`\b(opwright|workqueue|controller_runtime|rest_client|process)_\w+`).FindAllString(string(text), -1)
		for _, metric := range used {
			w.equal("whether the operator serves "+metric, strings.Contains(served, "\n"+metric), true)
		}
		w.equal("whether "+name+" uses any", len(used) > 3, true)
	}
}

func TestInstalledProgramsWorkOutsideTheCheckout(t *testing.T) {
	a, registry := newAuthor(t), startRegistry(t)
	a.run("make -C " + root + " -o build install PREFIX=" + a.dir + "/../usr")
	a.run("../usr/bin/" + initWeb + " && ../usr/bin/opwright image base helm --push --tag " + registry + "/base:1")
	w := &world{T: t, dir: t.TempDir()}
	a.equal("the entrypoint", w.unpack(registry+"/base:1").Config.Entrypoint, "[/usr/local/bin/helm-operator run --watches-file=./watches.yaml]")
	a.equal("the base's files", a.run("cd "+w.dir+" && find opt usr/local/bin"), "opt\nopt/helm\nusr/local/bin\nusr/local/bin/helm-operator")
}
