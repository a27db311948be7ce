package e2e

import (
	"bytes"
	"net/http"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/oci"
)

// newBundledAuthor has a project with no PROJECT, config/ or watches.yaml, and with settings and a collection of its own.
func newBundledAuthor(t *testing.T) *author {
	a := newAuthor(t)
	a.run("cp -r " + filepath.Join(root, "test/e2e/testdata/bundled") + "/. .")
	return a
}

func TestAProjectWithOnlyABundleRunsAndPlans(t *testing.T) {
	t.Parallel()
	a := newBundledAuthor(t)
	d := a.dev("opwright dev")
	d.shows("olm/1.10.0")
	d.shows("Store operators/db: changed")
	// Its first run would fail, had it not waited for its turn.
	d.shows("Backup operators/db: unchanged in … (cause: created)")
	kubeconfig := regexp.MustCompile(`KUBECONFIG=(\S+)`).FindStringSubmatch(d.Output())[1]
	plan := func(namespace, name string) string {
		return "opwright plan -f - -n " + namespace + " --kubeconfig " + kubeconfig +
			" <<< '{apiVersion: bundled.opwright.io/v1, kind: Store, metadata: {name: " + name + "}}'"
	}
	a.sees(plan("default", "other"), "create StatefulSet default/other", "made-by: TENTEN", "The plan ends at the task")
	a.sees(plan("operators", "db"), "no changes", "pods/exec was refused")

	// Go's client runs a command over SPDY, where Ansible's took a WebSocket.
	c, err := sandbox.Connect(kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	for container, isThere := range map[string]bool{"db": true, "absent": false} {
		url := c.Core.RESTClient().Post().AbsPath("/api/v1/namespaces/operators/pods/db-0/exec").
			Param("command", "cat").Param("container", container).Param("stdin", "true").Param("stdout", "true").URL()
		executor, err := remotecommand.NewSPDYExecutor(c.Config, http.MethodPost, url)
		if err == nil {
			streams := remotecommand.StreamOptions{Stdin: strings.NewReader("x"), Stdout: &bytes.Buffer{}}
			err = executor.StreamWithContext(t.Context(), streams)
		}
		if (err == nil) != isThere {
			t.Errorf("a command in the container %s ends with %v", container, err)
		}
	}
	d.stop()
}

// pushBase returns the start of a command that builds on a base with these files.
func (w *world) pushBase(host string, files oci.Tree) string {
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH})
	w.must(err)
	base, err = oci.AppendLayers(base, []oci.Tree{files})
	w.must(err)
	w.must(crane.Push(base, host+"/base:1"))
	// The registry stands in for a Galaxy that has nothing.
	return "ANSIBLE_GALAXY_SERVER=http://" + host + "/none " +
		"opwright image build --base " + host + "/base:1 --push --tag " + host + "/shop:1"
}

func TestAnImageHasWhatAnsibleWouldLoad(t *testing.T) {
	w, a, host := newWorldWithoutRole(t), newBundledAuthor(t), startRegistry(t)
	build := w.pushBase(host, oci.Tree{
		"/usr/share/ansible/collections/ansible_collections/acme/based/MANIFEST.json": {
			Content: []byte(`{"collection_info": {"version": "3.0.0"}}`), Mode: 0o644,
		},
	})
	a.run(`mkdir -p ../source/plugins group_vars && touch ../source/README.md group_vars/all.yml secret.yml
echo '{namespace: acme, name: fetched, version: 1.0.0, readme: README.md, authors: [a],
  dependencies: {acme.based: ">=2"}}' > ../source/galaxy.yml
echo 'collections: [{name: ../source, type: dir}, acme.tools]' > requirements.yml
echo '[{import_playbook: playbooks/store.yml}]' > site.yml && sed -i 's,playbooks/store,site,' watches-k8s.yaml`)
	a.run(build)
	w.contains("the environment", strings.Join(w.unpack(host+"/shop:1").Config.Env, " "),
		"ANSIBLE_CONFIG=/opt/ansible/ansible.cfg", "ANSIBLE_ROLES_PATH=/opt/ansible/shared:/opt/ansible/roles:",
		"ANSIBLE_COLLECTIONS_PATH=/opt/ansible/.ansible/collections:")
	w.equal("the project's folder", a.run("ls -A "+w.dir+"/opt/ansible | xargs"),
		".ansible ansible.cfg group_vars playbooks plugins shared site.yml watches-k8s.yaml")
	w.equal("the collections", a.run("(cd "+w.dir+"/opt/ansible/.ansible/collections/ansible_collections && echo */*)"),
		"acme/fetched acme/tools kubernetes/core")

	a.run(`echo 'version: 1.0.0' > collections/ansible_collections/acme/tools/galaxy.yml
echo 'collections: [{name: acme.tools, version: ">=2"}]' > requirements.yml`)
	a.isRefused(build, "asks for the collection acme.tools >=2, but the image would get 1.0.0")
	a.run(`echo 'collections: [{name: acme.based, version: 4.0.0}]' > requirements.yml`)
	a.isRefused(build, "the collection acme.based 4.0.0, which is missing")
	a.run(`rm requirements.yml && echo '- acme.unlisted.module: {}' >> shared/app/tasks/main.yml`)
	a.isRefused(build, "shared/app/tasks/main.yml uses the collection acme.unlisted")
}

func TestAScaffoldCoversARolesNeighboursAndHasAValidSample(t *testing.T) {
	w, a := newWorldWithoutRole(t), newAuthor(t)
	a.run(`mkdir -p ../src/{app/{tasks,meta,defaults},{included,needed,unused}/tasks}
echo '[{include_role: {name: included}}, {import_role: {name: absent}}]' > ../src/app/tasks/main.yml
echo 'dependencies: [needed]' > ../src/app/meta/main.yml
echo 'disk_size: 20' > ../src/app/defaults/main.yml
for pair in included:ServiceAccount needed:CronJob unused:Ingress; do
  echo "- k8s: {kind: ${pair#*:}}" > ../src/${pair%:*}/tasks/main.yml
done
cat > ../src/app/meta/argument_specs.yml <<END
argument_specs:
  main:
    options:
      disk_size: {type: int, required: true}
      engine_version: {required: true, choices: [13, 15]}
      users: {type: list, elements: dict, required: true, options: {is_admin: {type: bool, required: true}}}
      settings: {type: raw, required: true}
END`)
	a.sees("opwright init --plugins ansible --domain opwright.io --group "+w.ns+" --version v1 --kind Store --role ../src/app",
		"names the role absent")
	rules := a.run("cat config/rbac/role.yaml")
	w.contains("the rules", rules, "- serviceaccounts", "- cronjobs")
	w.equal("a rule for the unused role", strings.Contains(rules, "ingresses"), false)
	w.equal("the roles", a.run("echo roles/*"), "roles/included roles/needed roles/store")
	w.must(plane.CreateAll(t.Context(), w.ns, a.run("cat config/crd/bases/*; echo ---; cat config/samples/*_store.yaml")))
	a.sees("cat config/samples/*_store.yaml", "diskSize: 20", `engineVersion: "13"`, "isAdmin: false")
}
