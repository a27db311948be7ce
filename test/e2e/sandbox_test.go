package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/opwright/opwright/internal/kit/sandbox"
)

func TestSandboxReportsItsTrueVersion(t *testing.T) {
	w := newWorld(t)
	version, err := plane.Discovery.ServerVersion()
	w.must(err)
	module, err := os.ReadFile(filepath.Join(root, "sandbox", "go.mod"))
	w.must(err)
	w.contains("the sandbox's go.mod", string(module), "k8s.io/kubernetes "+version.GitVersion+"\n", "k8s.io/kubernetes v"+version.Major+"."+version.Minor+".")
}

func TestSandboxIsPrivateAndStopsCleanly(t *testing.T) {
	w := newWorld(t)
	// Its own temporary folder holds a socket, whose path must be short.
	temporary, err := os.MkdirTemp("", "")
	w.must(err)
	defer os.RemoveAll(temporary)
	cmd := exec.Command(program("opwright-sandbox"), "--kubeconfig", filepath.Join(temporary, "kubeconfig"))
	cmd.Env = append(os.Environ(), "TMPDIR="+temporary)
	second, err := sandbox.Run(cmd, w.dir)
	w.must(err)
	defer second.Kill()
	w.until("it is ready", func() bool { return strings.Contains(second.Output(), "No container runs") })
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(temporary, "kubeconfig"))
	w.must(err)
	w.contains("the address", config.Host, "https://127.0.0.1:")
	for who, token := range map[string]string{"no credential": "", "another sandbox's credential": plane.Config.BearerToken} {
		stranger := rest.AnonymousClientConfig(config)
		stranger.BearerToken = token
		if _, err := kubernetes.NewForConfigOrDie(stranger).Discovery().ServerVersion(); err == nil {
			t.Errorf("it serves a client with %s", who)
		}
	}
	w.must(second.Stop())
	left, err := os.ReadDir(temporary)
	w.must(err)
	w.equal("what it left", left, "[]")
}

func TestSandboxTakesNoOtherFolderForItsData(t *testing.T) {
	w := newWorld(t)
	w.write("notes.txt", "mine")
	output, err := exec.Command(program("opwright-sandbox"), "--data-dir", w.dir).CombinedOutput()
	if err == nil {
		t.Error("it started")
	}
	w.contains("its output", string(output), "has files that no sandbox wrote")
}

func TestSandboxOverwritesNoOtherKubeconfig(t *testing.T) {
	w := newWorld(t)
	w.write("config", "{apiVersion: v1, kind: Config, clusters: [{name: production, cluster: {server: 'https://127.0.0.1:1'}}]}")
	output, err := exec.Command(program("opwright-sandbox"), "--kubeconfig", filepath.Join(w.dir, "config")).CombinedOutput()
	if err == nil {
		t.Error("it started")
	}
	w.contains("its output", string(output), "was not written by a sandbox")
}
