package e2e

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"golang.org/x/tools/txtar"
	"sigs.k8s.io/yaml"
)

const (
	shopCSV      = "bundle/manifests/shop.clusterserviceversion.yaml"
	generateShop = "opwright generate bundle -q --package shop --version 1.0.0"
)

// newPackager has operator.yaml and awkward.yaml beside its folder.
func newPackager(t *testing.T) *author {
	t.Parallel()
	a := newAuthor(t)
	a.run("cp " + root + "/test/e2e/testdata/olm/*.yaml ..")
	return a
}

func (a *author) csv(path string) (csv v1alpha1.ClusterServiceVersion) {
	a.Helper()
	if err := yaml.Unmarshal([]byte(a.run("cat "+path)), &csv); err != nil {
		a.Fatal(err)
	}
	return csv
}

func (a *author) lacks(script string, parts ...string) {
	a.Helper()
	output := a.run(script)
	for _, part := range parts {
		if strings.Contains(output, part) {
			a.Errorf("%s shows %q:\n%s", script, part, output)
		}
	}
}

func (a *author) equal(what string, got, want any) {
	a.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		a.Errorf("%s is\n%v\nwant\n%v", what, got, want)
	}
}

func newMonitoring(t *testing.T) *author {
	a := newPackager(t)
	archive, err := txtar.ParseFile(filepath.Join(root, "test/e2e/testdata/olm/monitoring.txtar"))
	if err != nil {
		t.Fatal(err)
	}
	tree, _ := txtar.FS(archive)
	if err := os.CopyFS(a.dir, tree); err != nil {
		t.Fatal(err)
	}
	return a
}

func TestEachVersionGetsItsOwnDescriptors(t *testing.T) {
	a := newMonitoring(t)
	const base = "config/manifests/bases/shop.clusterserviceversion.yaml"
	a.sees("opwright generate kustomize manifests -q < /dev/null", "loses the specDescriptors interval")
	a.run("opwright bundle build -v 1.0.0 && opwright generate packagemanifests -v 1.0.0 --deploy-dir config/default")
	for _, path := range []string{base, shopCSV, "packagemanifests/1.0.0/shop.clusterserviceversion.yaml"} {
		var got []string
		for _, owned := range a.csv(path).Spec.CustomResourceDefinitions.Owned {
			line := fmt.Sprint(owned.DisplayName, " ", owned.Version, " (", owned.Description, ") ", owned.Resources)
			for _, d := range owned.SpecDescriptors {
				line += " " + d.Path
			}
			for _, d := range owned.StatusDescriptors {
				line += " status." + d.Path
			}
			got = append(got, line)
		}
		a.equal(path, strings.Join(got, "\n"), `The Monitor v1beta2 (Monitor watches.) [{ Pod v1} {settings ConfigMap v1}] `+
			`target boxed.item.number byName main.number maybe[0].number named[0].number probe.limits.seconds tree.children status.phase
Service v1beta2 (Service is the new one.) [] proxy
Service v1beta1 (Service is the old one.) [] interval`)
		a.sees("cat "+path, "future: kept", "path: restart", "displayName: HTTPProxy URL", "description: Interval is in seconds.\n", "- urn:b")
	}
	a.sees("cat "+base, "# The top comment.", ">\n    Folded\n    by hand.\n\n", "# About the new Service.", "  # About the future.\n  future")
	a.sees("opwright bundle build --check", "up to date")
	a.run("sed -i 's/Monitor watches/Monitor looks/' apis/watch/v1beta2/types.go")
	a.isRefused("opwright bundle build --check", base)
}

func TestMistakesInTypesNameTheirLine(t *testing.T) {
	a := newMonitoring(t)
	const types = "apis/watch/v1beta1/types.go"
	for edit, cause := range map[string]string{
		"s/type=spec/type=sepc/": types + `:15: a marker of this field has type="sepc"`,
		"s/xDescriptors/xDesc/":  types + ":14",
		"s/definitions:/s:/":     types + ":14: there is no such marker",
		"s/type Service/type X/": "PROJECT:8: there is no Go type for Service in watch.example.com/v1beta1",
	} {
		a.run("sed -i.old '" + edit + "' " + types)
		a.isRefused("opwright generate kustomize manifests", cause)
		a.run("mv " + types + ".old " + types)
	}
}

func TestBundleIsRightAndRepeatable(t *testing.T) {
	a := newPackager(t)
	a.sees("cat ../operator.yaml ../awkward.yaml | "+generateShop+" --channels 1.10",
		"CronJob nightly is left out", "does not serve the version v9", "namespaceSelector", "matchConditions", "ClusterRoleBinding outside is left out")
	csv := a.csv(shopCSV)
	install := csv.Spec.InstallStrategy.StrategySpec
	a.equal("the cluster rules", install.ClusterPermissions[0].Rules[0].Resources, "[carts]")
	a.equal("the rules", install.Permissions[0].Rules[0].Resources, "[pods]")
	a.equal("the related images", csv.Spec.RelatedImages, "[{web-server example.com/web:1} {by-hand example.com/by-hand:1}]")
	for i, want := range []string{"carts.example.com manager 443 9443 /validate", "cbags.kb.io manager 443 9443 /"} {
		w := csv.Spec.WebhookDefinitions[i]
		a.equal("a webhook", fmt.Sprint(w.GenerateName, " ", w.DeploymentName, " ", w.ContainerPort, " ", w.TargetPort, " ", *w.WebhookPath), want)
	}
	a.sees("cat bundle/manifests/shared_* bundle/metadata/* "+shopCSV, "kind: Role\n", "name: support", `channels.v1: "1.10"`, "olm.targetNamespaces")
	a.lacks("cat bundle/manifests/*binding.yaml "+shopCSV, "built", "createdAt")

	a.run(`printf '\n  com.redhat.openshift.versions: v4.12\n' >> bundle/metadata/annotations.yaml
echo 'LABEL vendor=us' >> bundle.Dockerfile
echo '{apiVersion: v1, kind: ConfigMap, metadata: {name: mine}}' > bundle/manifests/mine.yaml`)
	a.sees("SOURCE_DATE_EPOCH=86400 "+generateShop+" < ../operator.yaml", "hooks_v1_service.yaml goes", "mine.yaml stays")
	a.equal("the files", a.run("ls bundle/manifests"), "mine.yaml\npart_rbac.authorization.k8s.io_v1_clusterrole.yaml\nshop.clusterserviceversion.yaml\nshop.example.com_carts.yaml")
	a.sees("cat bundle.Dockerfile bundle/metadata/* "+shopCSV, "LABEL vendor=us", "LABEL com.redhat.openshift.versions=v4.12", "versions: v4.12", `createdAt: "1970-01-02T00:00:00Z"`)
	a.run("cp -r . ../before; mkdir ../in; (printf '\\xef\\xbb\\xbf---\\n---\\n'; cat ../operator.yaml) | sed 's/$/\\r/' > ../in/all.YAML")
	a.run("echo | " + generateShop + " --input-dir ../in && " + generateShop + " --stdout < ../operator.yaml && diff -r . ../before")
	a.sees("opwright bundle validate ./bundle -o json-alpha1", `"passed": true`)
}

func TestBadInputLeavesTheBundleAlone(t *testing.T) {
	a := newPackager(t)
	a.run(generateShop + " < ../operator.yaml")
	for input, cause := range map[string]string{
		"true":                             "no objects",
		"sed '30s/}}/}/' ../operator.yaml": "standard input:30",
		"sed '12d' ../operator.yaml":       `line 12: key "apiVersion" already set`,
		"sed 's/shop.v0.0.0/other.v0.0.0/' ../operator.yaml":        "the base's name must start",
		"sed 's/{app: shop}}$/{app: [1]}}/' ../operator.yaml":       "standard input:32: Deployment manager",
		"head -30 ../operator.yaml":                                 "no Deployment",
		"sed 's/value: example.*1/valueFrom: {}/' ../operator.yaml": "valueFrom",
	} {
		a.isRefused(input+" | "+generateShop, cause)
	}
	a.isRefused("opwright generate bundle --package shop --version v1.0.0 < ../operator.yaml", "no v in front")
	a.isRefused("opwright generate bundle < ../operator.yaml", "--package")
}

func TestValidationLooksAtTheCRDs(t *testing.T) {
	a := newPackager(t)
	a.run(generateShop + " --output-dir ../previous < ../operator.yaml")
	for edit, cause := range map[string]string{
		"s/{size: 1}/{size: 10}/":                                     "spec.size in body should be less than or equal to 9",
		"s/{size: 1}/{sise: 1}/":                                      "spec.sise: there is no such field",
		"s/path: size/path: size.unit/":                               "a descriptor for spec.size.unit",
		"s/, note: {type: string}//":                                  "spec.note is removed",
		"s/note: {type: string}/note: {type: integer}/":               "spec.note changes its type",
		"s/maximum: 9/maximum: 8/":                                    "stricter maximum",
		"s/spec: {type: object,/& required: [size],/":                 "spec.size becomes required",
		"s/scope: Namespaced/scope: Cluster/":                         "the scope changes",
		"s/name: v1$/name: v2/; s/example.com.v1,/example.com\\/v2,/": "objects are stored in this version",
	} {
		a.run("sed '" + edit + "' ../operator.yaml | " + generateShop)
		a.isRefused("opwright bundle validate bundle --previous ../previous", cause)
	}
	a.run("sed 's/maximum: 9}/maximum: 99}, more: {type: string}/' ../operator.yaml | " + generateShop + " && opwright bundle validate bundle --previous ../previous")
	a.run(`printf '#!/bin/sh\necho '"'"'{"errors": [{"detail": "ours says no"}]}'"'" > ../mine && chmod +x ../mine`)
	a.isRefused("opwright bundle validate bundle --alpha-select-external ../mine", "ours says no")
	a.isRefused("opwright bundle validate bundle --select-optional name=nothing", "--list-optional")
}

func TestScaffoldsMakeValidBundles(t *testing.T) {
	a := newPackager(t)
	const base = "config/manifests/bases/shop.clusterserviceversion.yaml"
	a.run(createChart + initHelm + " --helm-chart ../my-shop && make bundle VERSION=1.0.0 CHANNELS=stable")
	a.run("opwright bundle validate ./bundle --select-optional suite=operatorframework && opwright bundle build --check")
	a.sees("cat "+shopCSV, "path: size", "image: shop:1.0.0")

	a.run(`echo '{"properties": {"count": {"type": "integer", "description": "How many"}}}' > helm-charts/my-shop/values.schema.json`)
	a.isRefused("opwright bundle build --check", "config/crd/bases")
	a.run("opwright bundle build")
	a.sees("cat "+base+" bundle/metadata/*", "description: How many", "channels.v1: stable")
	a.run("sed -i 's/ # from the CRD.*//; s/How many/Mine/' " + base + " && opwright bundle build")
	a.sees("cat "+shopCSV, "description: Mine", "image: shop:1.0.0")

	a.run("mkdir ../role && cd ../role && opwright init --plugins ansible --group demo --version v1 --kind Store && make bundle")
	a.run("opwright bundle validate ./bundle --select-optional suite=operatorframework")
}

func TestBuiltInScorecardNeedsNoCluster(t *testing.T) {
	a := newPackager(t)
	a.run(generateShop + " < ../operator.yaml")
	a.run("opwright scorecard bundle -l 'test!=olm-crds-have-resources-test'")
	a.isRefused("opwright scorecard bundle -o json", `"state": "fail"`)
	a.run(`sed 's/{size: 1}/{"<\&>": 1}/' ../operator.yaml | ` + generateShop)
	var report struct {
		Failures []string `xml:"testsuite>testcase>failure"`
	}
	if err := xml.Unmarshal([]byte(a.run("opwright scorecard bundle -o xunit -l test=olm-spec-descriptors-test || true")), &report); err != nil {
		t.Fatal(err)
	}
	a.equal("the failures", report.Failures, "[<&> does not have a spec descriptor]")
	a.run("sed 's/, spec: {size: 1}//' ../operator.yaml | " + generateShop)
	a.isRefused("opwright scorecard bundle -l suite=basic", "has no spec")
}

func TestPackageManifestsBecomeBundles(t *testing.T) {
	a := newPackager(t)
	const generate = "opwright generate packagemanifests -q --package shop < ../operator.yaml"
	a.run(generate + " -v 1.0.0 --channel stable && " + generate + " -v 1.1.0 --from-version 1.0.0 --channel fast")
	a.run(`opwright pkgman-to-bundle packagemanifests --image-tag-base example.com/shop --build-cmd 'echo > tag'`)
	a.sees("cat bundles/bundle-1.1.0/{tag,bundle.Dockerfile,bundle/manifests/*}", "example.com/shop:1.1.0", "channels.v1=fast", "default.v1=stable", "replaces: shop.v1.0.0", "COPY bundle/manifests")
	a.run("opwright bundle validate bundles/bundle-1.0.0/bundle")
	a.isRefused("opwright pkgman-to-bundle packagemanifests", "exists already")
}

// pushBundle returns the image of a version.
func (a *author) pushBundle(registry, version, input string) string {
	a.Helper()
	image := registry + "/shop-bundle:v" + version
	a.run(input + " | opwright generate bundle -q --package shop -v " + version + " && opwright bundle image --push --tag " + image)
	return image
}

func TestCatalogGrowsInOrder(t *testing.T) {
	a := newPackager(t)
	registry := startRegistry(t)
	push := func(version string) string { return a.pushBundle(registry, version, "cat ../operator.yaml") }
	first, second, third := push("1.0.0"), push("1.2.0"), push("1.10.0")
	a.run("opwright bundle validate " + first + " && opwright catalog add " + third + "," + first)
	a.run("sed -i '1a # ours' catalog/shop/catalog.yaml && opwright catalog add " + second + " " + second + " && opwright catalog validate")
	a.equal("the graph", a.run("opwright catalog graph"), `shop
  channel alpha (default)
    shop.v1.10.0 (head)  replaces shop.v1.2.0
    shop.v1.2.0  replaces shop.v1.0.0
    shop.v1.0.0`)
	a.sees("opwright catalog graph -o mermaid; cat catalog/shop/catalog.yaml", "graph LR", "# ours", "image: example.com/shop:1", "type: olm.gvk")
	a.isRefused("opwright catalog add bundle --image example.com/other:1", "--overwrite")
	a.isRefused("opwright catalog add bundle", "--image")

	build := "opwright catalog build --push --tag " + registry + "/catalog:1 2> /dev/null"
	a.equal("the second build", a.run(build), a.run(build))
	w := &world{T: t, dir: t.TempDir()}
	a.equal("the label", w.unpack(registry+"/catalog:1").Config.Labels, "map[operators.operatorframework.io.index.configs.v1:/configs]")
	a.run("diff -r catalog " + w.dir + "/configs")
	a.sees("opwright catalog manifests --image example.com/catalog:1", "kind: ClusterCatalog", "kind: ClusterExtension", "- carts", "packageName: shop")

	a.run("sed 's#example.com/[a-z-]*:1#" + first + "#' ../operator.yaml | " + generateShop + " --use-image-digests")
	a.lacks("cat "+shopCSV, first)
	a.sees("cat "+shopCSV, "/shop-bundle@sha256:")
	a.run("sed -i '/replaces:/d' catalog/shop/catalog.yaml")
	a.isRefused("opwright catalog validate", "multiple channel heads")
}
