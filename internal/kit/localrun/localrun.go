// Package localrun runs a project's Deployment as a local process, under its own service account.
package localrun

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kit/generate"
	"github.com/opwright/opwright/internal/kit/programs"
	"github.com/opwright/opwright/internal/kit/project"
	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/kube"
)

// Samples is a project's folder for them.
const Samples = "config/samples"

// Needed returns what an operator needs of its manifests when it runs outside a pod.
func Needed(built []*unstructured.Unstructured) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(built), func(object *unstructured.Unstructured) bool {
		if object.GetKind() == kube.CRDKind {
			// The API server cannot reach a webhook that is not in a pod.
			unstructured.RemoveNestedField(object.Object, "spec", "conversion")
			return false
		}
		return !slices.Contains([]string{"Namespace", "ServiceAccount", "Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding", "ConfigMap", "Secret"}, object.GetKind())
	})
}

// Operator is how the process is started.
type Operator struct {
	// Deployment has no name where the manifests have none.
	Deployment kube.Ref
	Account    string
	Variables  map[string]string
	// Args start with the program, once that is known.
	Args []string
	// Scratch is a private folder.
	Scratch string
	Say     func(format string, args ...any)
}

// New is an operator with no Deployment. Kind is empty outside a project.
func New(kind project.Kind, scratch string, say func(string, ...any)) *Operator {
	o := &Operator{Deployment: kube.Ref{Namespace: "default"}, Scratch: scratch, Say: say, Variables: Variables(kind, scratch)}
	o.Variables["WATCH_NAMESPACE"], o.Variables["ENABLE_WEBHOOKS"] = "", "false"
	return o
}

// Variables lets a runtime find a project's content where it lies, and not where its image has it.
func Variables(kind project.Kind, scratch string) map[string]string {
	variables := map[string]string{"TMPDIR": scratch}
	if kind == project.Ansible {
		variables["ANSIBLE_ROLES_PATH"] = strings.TrimSuffix("roles:"+os.Getenv("ANSIBLE_ROLES_PATH"), ":")
		if folder, err := filepath.Abs("collections"); err == nil && fsutil.Exists(folder) {
			variables["ANSIBLE_COLLECTIONS_PATH"] = folder
		}
	}
	return variables
}

// Read takes the account, the variables and the arguments from the Deployment.
func (o *Operator) Read(built []*unstructured.Unstructured) error {
	deployment, fields, err := generate.Manager(built)
	if err != nil {
		return err
	}
	o.Deployment = kube.RefTo(deployment)
	o.Deployment.Namespace = cmp.Or(o.Deployment.Namespace, "default")
	var container corev1.Container
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &container); err != nil {
		return fmt.Errorf("the container of %s: %w", o.Deployment, err)
	}
	account, _, _ := unstructured.NestedString(deployment.Object, "spec", "template", "spec", "serviceAccountName")
	o.Account = cmp.Or(account, "default")
	for _, variable := range container.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
			o.Variables[variable.Name] = variable.Value
		case from.FieldRef != nil:
			o.Variables[variable.Name] = map[string]string{"metadata.namespace": o.Deployment.Namespace, "metadata.name": "dev"}[from.FieldRef.FieldPath]
		default:
			o.Say("%s comes from another object in the Deployment, so here it comes from your environment", variable.Name)
		}
	}
	o.Variables["TMPDIR"], o.Args = o.Scratch, arguments(container, o.Variables)
	return nil
}

// SampleNamespace is one that it watches.
func (o *Operator) SampleNamespace() string {
	watched, _, _ := strings.Cut(o.Variables["WATCH_NAMESPACE"], ",")
	return cmp.Or(watched, "default")
}

// Flags that make sense only in a pod.
var podFlag = regexp.MustCompile(`^--?(leader-elect|enable-leader-election|metrics-|health-probe|webhook-|proxy-port|zap-encoder|shards)`)

// arguments are the container's, less those for a pod. A server that it names an address for is turned off.
func arguments(container corev1.Container, variables map[string]string) (args []string) {
	for i := 0; i < len(container.Args); i++ {
		arg := container.Args[i]
		if !podFlag.MatchString(arg) {
			for name, value := range variables {
				arg = strings.ReplaceAll(arg, "$("+name+")", value)
			}
			args = append(args, arg)
			continue
		}
		name, _, hasValue := strings.Cut(arg, "=")
		if !hasValue && i+1 < len(container.Args) && !strings.HasPrefix(container.Args[i+1], "-") {
			i++
		}
		if strings.HasSuffix(name, "-bind-address") || name == "--metrics-addr" {
			args = append(args, name+"=0")
		}
	}
	return args
}

// Build finds or compiles the project's program. It serves its metrics at an address, which may be 0.
func (o *Operator) Build(ctx context.Context, p *project.Project, metrics string) error {
	if p.Kind() == project.Go {
		return o.compile(ctx, p, metrics)
	}
	program, err := programs.Find(p.Kind().Short() + "-operator")
	args := slices.DeleteFunc(o.Args, func(arg string) bool { return arg == "run" || arg == "--metrics-addr=0" })
	o.Args = slices.Concat([]string{program, "run"}, args, []string{"--metrics-bind-address=" + metrics, "--health-probe-bind-address=0"})
	if p.Kind() == project.Ansible {
		o.Args = append(o.Args, "--proxy-port=0")
	}
	return err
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
