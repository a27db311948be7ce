package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/kube"
)

const namespace = metav1.NamespaceDefault

// stage is a sandbox with one example's operator on it.
type stage struct {
	*sandbox.Sandbox
	ctx      context.Context
	example  string
	account  *sandbox.Account
	operator *sandbox.Process
	told     []types.UID // events
}

func sample(apiVersion, kind string) kube.Ref {
	return kube.Ref{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: "sample"}
}

func say(format string, args ...any) { fmt.Printf("   "+format+"\n", args...) }

func (s *stage) open() (err error) {
	began := time.Now()
	if s.Sandbox, err = sandbox.Start(s.ctx, "bin/opwright-sandbox"); err != nil {
		return err
	}
	version, err := s.Discovery.ServerVersion()
	if err != nil {
		return err
	}
	say("Kubernetes %s was ready after %s. No container runs: a stand-in marks workloads ready.", version, since(began))
	if err := s.create("crd.yaml", "rbac.yaml"); err != nil {
		return err
	}
	if s.account, err = s.Account(s.ctx, namespace, "operator"); err != nil {
		return err
	}
	program, err := filepath.Abs("bin/" + s.example + "-operator")
	if err != nil {
		return err
	}
	cmd := exec.Command(program, append([]string{"run", "--metrics-bind-address=0", "--health-probe-bind-address=0"}, stories[s.example].flags...)...)
	cmd.Dir, cmd.Env = filepath.Join("examples", s.example), append(os.Environ(), "KUBECONFIG="+s.account.Kubeconfig, "WATCH_NAMESPACE="+namespace, "TMPDIR="+s.Dir)
	say("Running %s-operator in %s, under the role in its config/rbac.yaml.", s.example, cmd.Dir)
	s.operator, err = sandbox.Run(cmd, s.Dir)
	return err
}

func (s *stage) close(showLog bool) (err error) {
	if s.operator != nil {
		if err = s.operator.Stop(); showLog {
			fmt.Fprint(os.Stderr, "\nThe operator's log:\n", s.operator.Output())
		}
	}
	if s.Sandbox != nil {
		err = errors.Join(err, s.Stop())
	}
	return err
}

// create makes the objects in the example's config files that match.
func (s *stage) create(patterns ...string) error {
	for _, pattern := range patterns {
		files, _ := filepath.Glob(filepath.Join("examples", s.example, "config", pattern))
		for _, file := range files {
			text, err := os.ReadFile(file)
			if err == nil {
				err = s.CreateAll(s.ctx, namespace, string(text))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *stage) patch(ref kube.Ref, patch string) error {
	_, err := s.Patch(s.ctx, ref, types.MergePatchType, []byte(patch))
	return err
}

func (s *stage) delete(ref kube.Ref) error {
	object, err := s.Find(s.ctx, ref)
	if object == nil {
		return errors.Join(err, fmt.Errorf("%s does not exist", ref))
	}
	return s.Delete(s.ctx, ref, object.GetUID())
}

// await waits until an object, nil if there is none, is as expected, and says how long that took.
func (s *stage) await(ref kube.Ref, what string, holds func(*unstructured.Unstructured) bool) error {
	began := time.Now()
	err := sandbox.Until(s.ctx, time.Minute, func() (bool, error) {
		object, err := s.Find(s.ctx, ref)
		return holds(object), err
	})
	if err != nil {
		return fmt.Errorf("expected that %s %s: %w", ref, what, err)
	}
	say("%s %s after %s.", ref, what, since(began))
	return nil
}

func (s *stage) awaitData(ref kube.Ref, key, want string) error {
	return s.await(ref, fmt.Sprintf("has %s: %s", key, want), func(o *unstructured.Unstructured) bool { return data(o, key) == want })
}

func (s *stage) awaitGone(refs ...kube.Ref) error {
	for _, ref := range refs {
		if err := s.await(ref, "is gone", func(o *unstructured.Unstructured) bool { return o == nil }); err != nil {
			return err
		}
	}
	return nil
}

func data(object *unstructured.Unstructured, key string) (text string) {
	if object != nil {
		text, _, _ = unstructured.NestedString(object.Object, "data", key)
	}
	return text
}

// tell waits for a new event of this reason, and repeats it.
func (s *stage) tell(reason string) error {
	return sandbox.Until(s.ctx, time.Minute, func() (bool, error) {
		events, err := s.Core.Events(namespace).List(s.ctx, metav1.ListOptions{FieldSelector: "reason=" + reason})
		if err != nil {
			return false, err
		}
		i := slices.IndexFunc(events.Items, func(e corev1.Event) bool { return !slices.Contains(s.told, e.UID) })
		if i >= 0 {
			s.told = append(s.told, events.Items[i].UID)
			say("Event: %s", events.Items[i].Message)
		}
		return i >= 0, nil
	})
}

// expectNoRequests counts what the operator asks of the API server while nothing happens.
func (s *stage) expectNoRequests(rest time.Duration) error {
	// The last step's own requests may still be under way.
	time.Sleep(500 * time.Millisecond)
	before, err := s.account.Requests()
	if err != nil {
		return err
	}
	time.Sleep(rest)
	after, err := s.account.Requests()
	say("The API server logged %d requests from the operator in %s, and %d before.", len(after)-len(before), rest, len(before))
	if len(after) > len(before) {
		return errors.New("an idle operator should make no request")
	}
	return err
}

func since(began time.Time) time.Duration { return time.Since(began).Round(time.Millisecond) }

// inOrder stops at the first step that fails.
func inOrder(steps ...func() error) func() error {
	return func() error {
		for _, step := range steps {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	}
}
