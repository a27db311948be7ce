// Package localrun runs a project's Deployment as a local process, under its own service account.
package localrun

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kit/programs"
	"github.com/opwright/opwright/internal/kit/project"
	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/kube"
)

// Operator is how the process is started.
type Operator struct {
	// Manifests are all objects that install the operator.
	Manifests []*unstructured.Unstructured
	// Deployment has no name where the manifests have none.
	Deployment kube.Ref
	Account    string
	Variables  map[string]string
	// Args start with the program, once that is known.
	Args []string
	// WatchesFile is the one that a runtime is given.
	WatchesFile string
	// Scratch is a private folder.
	Scratch string
	Say     func(format string, args ...any)

	// pod is the one that the process stands for, and container its part of that.
	pod       corev1.Pod
	container corev1.Container
}

// New is an operator with no Deployment.
func New(scratch string, say func(string, ...any)) *Operator {
	return &Operator{
		Deployment: kube.Ref{Namespace: "default"}, WatchesFile: project.WatchesFile, Scratch: scratch, Say: say,
		Variables: map[string]string{"WATCH_NAMESPACE": "", "ENABLE_WEBHOOKS": "false", "TMPDIR": scratch},
	}
}

// Build finds or compiles the project's program. It serves its metrics at an address, which may be 0.
func (o *Operator) Build(ctx context.Context, p *project.Project, metrics string) error {
	if p.Kind() == project.Go {
		return o.compile(ctx, p, metrics)
	}
	program, err := programs.Find(p.Kind().Short() + "-operator")
	if err != nil {
		return err
	}
	flags, err := o.RuntimeFlags(p.Kind())
	flags = append(flags, "--metrics-bind-address="+metrics, "--health-probe-bind-address=0")
	o.Args = append([]string{program, "run"}, flags...)
	return err
}

// Shell takes a command in place of the project's program. The project may be nil.
func (o *Operator) Shell(p *project.Project, command string) {
	if p != nil && p.Kind() == project.Ansible {
		maps.Copy(o.Variables, o.ansibleVariables())
	}
	o.Args = []string{"sh", "-c", command}
}

func (o *Operator) compile(ctx context.Context, p *project.Project, metrics string) error {
	o.Say("Compiling")
	// Go removes the old file first, so a running operator is not disturbed.
	program := filepath.Join(o.Scratch, "manager")
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", program, p.MainPackage()).CombinedOutput(); err != nil {
		return fmt.Errorf("the operator does not compile: %w\n%s", err, output)
	}
	o.Args = slices.Insert(o.Args, 0, program)
	main, _ := os.ReadFile(filepath.Join(p.MainPackage(), "main.go"))
	for _, known := range [][2]string{
		{"BindFlags(flag.CommandLine)", "--zap-encoder=json"}, {`"metrics-bind-address"`, "--metrics-bind-address=" + metrics},
		{`"metrics-addr"`, "--metrics-addr=" + metrics}, {`"metrics-secure"`, "--metrics-secure=false"},
	} {
		if strings.Contains(string(main), known[0]) {
			o.Args = append(o.Args, known[1])
		}
	}
	return nil
}

// Command is the process with its variables.
func Command(args []string, variables map[string]string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = os.Environ()
	for name, value := range variables {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// Start runs it on a cluster that has its account.
func (o *Operator) Start(ctx context.Context, c *sandbox.Cluster) (process *sandbox.Process, err error) {
	o.Variables["KUBECONFIG"] = filepath.Join(o.Scratch, "kubeconfig")
	// A cluster makes a namespace's default account a moment after the namespace.
	_ = sandbox.Until(ctx, 3*time.Second, func() (bool, error) {
		err = c.WriteKubeconfig(ctx, o.Deployment.Namespace, o.Account, o.Variables["KUBECONFIG"])
		return err == nil, nil
	})
	if err != nil {
		return nil, err
	}
	return sandbox.Run(Command(o.Args, o.Variables), o.Scratch)
}
