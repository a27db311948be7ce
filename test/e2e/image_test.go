package e2e

import (
	"io"
	"log"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/opwright/opwright/internal/kit/sandbox"
)

func startRegistry(t *testing.T) (host string) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// unpack pulls an image into the test's folder.
func (w *world) unpack(tag string) *v1.ConfigFile {
	image, err := crane.Pull(tag)
	w.must(err)
	tar := exec.Command("tar", "-x", "--no-same-owner", "-C", w.dir)
	tar.Stdin = mutate.Extract(image)
	w.must(tar.Run())
	file, err := image.ConfigFile()
	w.must(err)
	return file
}

func TestHelmImageIsReproducibleAndRuns(t *testing.T) {
	w, a, tag := newWorld(t), newAuthor(t), startRegistry(t)+"/shop:1"
	a.run("opwright init --plugins helm --domain opwright.io --group test --version v1 --kind Web")
	build := "opwright image build --push --tag " + tag + " 2>/dev/null"
	first := a.run(build)
	w.equal("the digest of a copy", a.run("umask 077 && cp -r . ../copy && cd ../copy && "+build), first)

	config := w.unpack(tag).Config
	w.equal("the user", config.User, "1001:0")
	w.equal("the entrypoint", config.Entrypoint, "[/usr/local/bin/helm-operator run --watches-file=./watches.yaml]")
	a.sees("cat "+w.dir+"/etc/ssl/certs/ca-certificates.crt", "BEGIN CERTIFICATE")

	cmd := exec.Command(filepath.Join(w.dir, config.Entrypoint[0]),
		slices.Concat(config.Entrypoint[1:], []string{"--metrics-bind-address=0", "--health-probe-bind-address=0"})...)
	cmd.Dir, cmd.Env = filepath.Join(w.dir, config.WorkingDir), config.Env
	cmd.Env = append(cmd.Env, "KUBECONFIG="+plane.Kubeconfig, "WATCH_NAMESPACE="+w.ns)
	process, err := sandbox.Run(cmd, t.TempDir())
	w.must(err)
	defer process.Kill()
	w.web("a", "{}")
	w.ready("a")
	w.appears("Deployment a-web")
}

func TestAnsibleImageLayersOntoItsBase(t *testing.T) {
	w, a, host := newWorldWithoutRole(t), newAuthor(t), startRegistry(t)
	a.run("opwright init --plugins ansible --group demo --version v1 --kind Web")
	// The registry stands in for a Galaxy that has nothing.
	build := "ANSIBLE_GALAXY_SERVER=http://" + host + "/none opwright image build --push --tag " + host + "/shop:1"
	a.isRefused(build, "--base")

	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: v1.Config{
		Entrypoint: []string{"/tini", "--", "old"}, Env: []string{"LANG=C.UTF-8"},
	}})
	w.must(err)
	w.must(crane.Push(base, host+"/base:1"))
	build += " --base " + host + "/base:1"
	a.run(build)
	config := w.unpack(host + "/shop:1").Config
	w.equal("the entrypoint", config.Entrypoint, "[/tini -- /usr/local/bin/ansible-operator run --watches-file=./watches.yaml]")
	w.contains("the environment", strings.Join(config.Env, " "), "LANG=C.UTF-8", "HOME=/opt/ansible")
	a.sees("cat "+w.dir+"/opt/ansible/roles/web/tasks/main.yml", "greeting")

	a.run("echo private > ../outside && ln -s ../../../outside roles/web/link")
	a.isRefused(build, "roles/web/link")
}
