package dev

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/opwright/opwright/internal/cluster"
	"github.com/opwright/opwright/internal/files"
	"github.com/opwright/opwright/internal/generate"
	"github.com/opwright/opwright/internal/programs"
	"github.com/opwright/opwright/internal/project"
	"github.com/opwright/opwright/internal/testbed"
)

// operator is the project's Deployment, run as a local process.
type operator struct {
	cmd                *exec.Cmd
	namespace, account string
	sampleNamespace    string

	process *testbed.Process
	file    *os.File
	log     *bufio.Reader
	partial string
	exited  bool
}

// Flags that make sense only in a pod.
var podFlag = regexp.MustCompile(`^--?(leader-elect|enable-leader-election|metrics-|health-probe|webhook-|proxy-port|zap-encoder)`)

// prepareOperator does all that can fail before the running operator is stopped.
func (s *session) prepareOperator(ctx context.Context, built []*unstructured.Unstructured) (*operator, error) {
	deployment, fields, err := generate.Manager(built)
	if err != nil {
		return nil, err
	}
	var container corev1.Container
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &container); err != nil {
		return nil, fmt.Errorf("the container of %s: %w", cluster.RefTo(deployment), err)
	}
	account, _, _ := unstructured.NestedString(deployment.Object, "spec", "template", "spec", "serviceAccountName")
	o := &operator{namespace: cmp.Or(deployment.GetNamespace(), "default"), account: cmp.Or(account, "default")}
	deployment.SetNamespace(o.namespace)
	if live, _ := s.Find(ctx, cluster.RefTo(deployment)); live != nil {
		return nil, fmt.Errorf("%s runs in this cluster, and two operators would fight: remove it first", cluster.RefTo(live))
	}
	variables := s.environment(container, o.namespace)
	watched, _, _ := strings.Cut(variables["WATCH_NAMESPACE"], ",")
	o.sampleNamespace = cmp.Or(watched, "default")
	if o.cmd, err = s.command(ctx, arguments(container, variables)); err != nil {
		return nil, err
	}
	o.cmd.Env = os.Environ()
	for name, value := range variables {
		o.cmd.Env = append(o.cmd.Env, name+"="+value)
	}
	return o, nil
}

func (s *session) environment(container corev1.Container, namespace string) map[string]string {
	variables := map[string]string{"WATCH_NAMESPACE": "", "ENABLE_WEBHOOKS": "false"}
	if s.project.Kind() == project.Ansible {
		variables["ANSIBLE_ROLES_PATH"] = strings.TrimSuffix("roles:"+os.Getenv("ANSIBLE_ROLES_PATH"), ":")
		if folder, err := filepath.Abs("collections"); err == nil && files.Exists(folder) {
			variables["ANSIBLE_COLLECTIONS_PATH"] = folder
		}
	}
	for _, variable := range container.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
			variables[variable.Name] = variable.Value
		case from.FieldRef != nil:
			variables[variable.Name] = map[string]string{"metadata.namespace": namespace, "metadata.name": "dev"}[from.FieldRef.FieldPath]
		default:
			s.say("%s comes from another object in the Deployment, so here it comes from your environment", variable.Name)
		}
	}
	variables["KUBECONFIG"], variables["TMPDIR"] = filepath.Join(s.scratch, "kubeconfig"), s.scratch
	return variables
}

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
		if strings.HasSuffix(name, "-bind-address") {
			args = append(args, name+"=0")
		} else if name == "--metrics-addr" {
			args = append(args, "--metrics-addr=0")
		}
	}
	return args
}

func (s *session) command(ctx context.Context, args []string) (*exec.Cmd, error) {
	if s.project.Kind() == project.Go {
		return s.compile(ctx, args)
	}
	program, err := programs.Find(s.project.Kind().Short() + "-operator")
	args = slices.DeleteFunc(args, func(arg string) bool { return arg == "run" || arg == "--metrics-addr=0" })
	if args = append(args, "--metrics-bind-address=0", "--health-probe-bind-address=0"); s.project.Kind() == project.Ansible {
		args = append(args, "--proxy-port=0")
	}
	return exec.Command(program, append([]string{"run"}, args...)...), err
}

func (s *session) compile(ctx context.Context, args []string) (*exec.Cmd, error) {
	s.say("Compiling")
	// Go removes the old file first, so the running operator is not disturbed.
	program := filepath.Join(s.scratch, "manager")
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", program, s.project.MainPackage()).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("the operator does not compile: %w\n%s", err, output)
	}
	if main, _ := os.ReadFile(filepath.Join(s.project.MainPackage(), "main.go")); strings.Contains(string(main), "BindFlags(flag.CommandLine)") {
		args = append(args, "--zap-encoder=json")
	}
	return exec.Command(program, args...), nil
}

func (s *session) startOperator(ctx context.Context, o *operator) (err error) {
	// A cluster makes a namespace's default account a moment after the namespace.
	_ = testbed.Until(ctx, removalPatience/10, func() (bool, error) {
		err = s.WriteKubeconfig(ctx, o.namespace, o.account, filepath.Join(s.scratch, "kubeconfig"))
		return err == nil, nil
	})
	if err != nil {
		return err
	}
	if o.process, err = testbed.Run(o.cmd, s.scratch); err != nil {
		return err
	}
	s.operator = o
	s.say("The operator runs as the service account %s/%s", o.namespace, o.account)
	o.file, err = os.Open(o.process.Log())
	o.log = bufio.NewReader(o.file)
	return err
}

func (s *session) stopOperator() {
	if o := s.operator; o != nil {
		s.showLog()
		_ = o.process.Stop()
		o.file.Close()
		_ = os.Remove(o.process.Log())
		s.operator = nil
	}
}

// showLog prints what the operator has written since the last call.
func (s *session) showLog() {
	o := s.operator
	if o == nil || o.exited {
		return
	}
	select {
	case <-o.process.Exited():
		o.exited = true
	default:
	}
	for {
		text, err := o.log.ReadString('\n')
		if o.partial += text; err != nil {
			break
		}
		s.relay(strings.TrimSpace(o.partial))
		o.partial = ""
	}
	if o.exited {
		s.say("The operator has stopped. It starts again when you save a file.")
	}
}
