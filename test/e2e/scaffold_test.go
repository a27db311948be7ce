package e2e

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

const (
	initHelm    = "opwright init --plugins helm --domain example.com"
	initWeb     = initHelm + " --group demo --version v1 --kind Web"
	createChart = `mkdir -p ../my-shop/templates
printf 'apiVersion: v2\nname: my-shop\nversion: 1.2.3\n' > ../my-shop/Chart.yaml
printf 'size: 1\nbackup: false\n' > ../my-shop/values.yaml
echo '{"properties": {"size": {"type": "integer", "minimum": 1}}}' > ../my-shop/values.schema.json
printf '{{ if .Values.backup }}\napiVersion: batch/v1\nkind: CronJob\n{{ end }}\n' > ../my-shop/templates/backup.yaml
`
)

func TestBadScaffoldingInputWritesNothing(t *testing.T) {
	t.Parallel()
	a := newAuthor(t)
	a.isRefused(initHelm+" --group Bad_Group --version v1 --kind Web", "Bad_Group")
	a.isRefused(initHelm+" --group demo --version v1 --kind web", "kind")
	a.isRefused(initHelm+" --helm-chart ../nothing", "no such file")
	a.isRefused(initHelm+" --repo example.com/shop", "--repo")
	a.isRefused("opwright init --plugins quarkus", "quarkus")
	a.isRefused("opwright create api --group demo --version v1 --kind Web", "opwright init")
	a.run(initWeb + " && echo '# mine' >> helm-charts/web/values.yaml")
	a.isRefused(initWeb, "not empty")
	a.isRefused("opwright create api --group demo --version v1 --kind Web", "exists already")
	a.isRefused("opwright create webhook --group demo --version v1 --kind Web --defaulting", "Go")
}

func TestAGoProjectAndItsDockerfileRequireTheSameGo(t *testing.T) {
	t.Parallel()
	newAuthor(t).run("opwright init --repo example.com/shop --fetch-deps=false && grep -x 'go 1.27.0' go.mod && grep 'BASE_IMAGE=golang:1.27' Dockerfile")
}

func TestInitBesideItsChart(t *testing.T) {
	a := newAuthor(t)
	a.run("mkdir shop && echo '{apiVersion: v2, name: shop, version: 1.0.0}' > shop/Chart.yaml && echo mine > notes.txt")
	a.isRefused("opwright init --repo example.com/shop", "not empty")
	a.run(initHelm + " --helm-chart ./shop && test -f helm-charts/shop/Chart.yaml && grep mine notes.txt")
}

func TestChartComesFromAnySource(t *testing.T) {
	t.Parallel()
	a := newAuthor(t)
	repository := httptest.NewServer(http.FileServer(http.Dir(a.dir + "/../repository")))
	defer repository.Close()
	oci := "oci://" + startRegistry(t) + "/charts"
	a.run(createChart + "helm package ../my-shop -d ../repository && helm repo index ../repository")
	a.run("helm push --plain-http ../repository/my-shop-1.2.3.tgz " + oci)
	for _, source := range []string{
		"../my-shop", "../repository/my-shop-1.2.3.tgz", repository.URL + "/my-shop-1.2.3.tgz",
		"my-shop --helm-chart-repo " + repository.URL, oci + "/my-shop --helm-chart-version 1.2.3 --plain-http",
	} {
		a.run("cd $(mktemp -d ../XXXXXX) && " + initHelm + " --project-name shop --helm-chart " + source)
		a.sees("cat watches.yaml config/samples/*myshop.yaml", "kind: MyShop", "chart: helm-charts/my-shop", "size: 1")
		a.sees("opwright generate installer", "- cronjobs", "minimum: 1", "name: myshops.charts.example.com")
	}
}

func TestRoleGivesSchemaAndRules(t *testing.T) {
	t.Parallel()
	a := newAuthor(t)
	a.run(`mkdir -p ../role/{tasks,meta}
echo '- kubernetes.core.k8s: {definition: {apiVersion: apps/v1, kind: StatefulSet}}' > ../role/tasks/main.yml
echo 'argument_specs: {main: {options: {disk_size: {type: int, description: In gigabytes}}}}' > ../role/meta/argument_specs.yml
printf '#!/bin/sh\necho it runs' > ../role/script && chmod +x ../role/script
opwright init --plugins ansible --group demo --version v1 --kind Store --role ../role`)
	a.sees("roles/store/script", "it runs")
	a.sees("opwright generate installer", "- statefulsets", "diskSize:", "In gigabytes")
}

// Not parallel, since it compiles.
func TestGoProjectGrowsAndStillBuilds(t *testing.T) {
	a := newAuthor(t)
	a.run(`opwright init --domain example.com
opwright create api --group demo --version v1 --kind Cache
opwright create api --group demo --version v2 --kind Cache --controller=false
opwright create webhook --group demo --version v1 --kind Cache --defaulting --programmatic-validation --conversion --spoke v2
opwright create api --group apps --version v1 --kind Deployment --resource=false
opwright edit --plugins grafana
go vet ./...`)
	a.sees("opwright generate installer", "kind: MutatingWebhookConfiguration", "strategy: Webhook", "name: v2")
	a.isRefused("opwright create api --group demo --version v1 --kind Cache", "already exists")
}

func TestGeneratingKeepsHandEdits(t *testing.T) {
	t.Parallel()
	a := newAuthor(t)
	a.run(initWeb + `
echo '- {apiGroups: [mine.example.com], resources: [things], verbs: [get]}' >> config/rbac/role.yaml
perl -pi -e 's/^# Written by.*/# mine/; s/Namespaced/Cluster/' config/crd/bases/*.yaml
opwright create api --group other --version v1 --kind Site`)
	a.sees("opwright generate manifests && opwright generate installer", "mine.example.com", "scope: Cluster", "sites.other.example.com")

	a.run("perl -pi -e 's/kind: (Web|Site)/kind: Typo$1/' watches.yaml")
	a.sees("opwright generate manifests && cat config/rbac/role.yaml", "but watches.yaml does not", "- deployments")
}

func TestInstallerChartInstallsAnywhere(t *testing.T) {
	t.Parallel()
	a := newAuthor(t)
	const generate = "opwright generate installer --format helm --output dist/chart --image example.com/shop:1"
	a.run(initWeb + " && " + generate + " && " + generate)
	a.sees("opwright sandbox -- bash -ec 'helm install shop dist/chart -n elsewhere --create-namespace --set replicas=2; helm get manifest shop -n elsewhere'",
		`namespace: "elsewhere"`, "replicas: 2", `image: "example.com/shop:1"`)
	a.run("echo '# mine' >> dist/chart/values.yaml")
	a.isRefused(generate, "values.yaml was edited")
}

func TestDevOnAGivenClusterRemovesOnlyItsOwn(t *testing.T) {
	w := newWorldWithoutRole(t)
	a := newAuthor(t)
	w.create("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-system}}")
	a.run(w.expand(initHelm + " --project-name $NS --group $NS --version v1 --kind Shop"))
	dev := a.dev("opwright dev --kubeconfig " + plane.Kubeconfig)
	dev.shows("shop-sample is Ready")
	w.appears("Deployment default/shop-sample")

	a.run("echo '{{ broken' > helm-charts/shop/templates/more.yaml")
	dev.shows("more.yaml")
	a.run("rm helm-charts/shop/templates/more.yaml")
	dev.shows("The operator runs")

	dev.stop()
	w.goes("Deployment default/shop-sample", "CustomResourceDefinition shops.$NS.example.com")
	w.is("Namespace $NS-system", ".status.phase", "Active")
}
