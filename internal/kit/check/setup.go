package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kit/generate"
	"github.com/opwright/opwright/internal/kit/localrun"
	"github.com/opwright/opwright/internal/kit/project"
	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/status"
)

type object = *unstructured.Unstructured

// subject is the operator and all that it is given, read before anything starts.
type subject struct {
	*localrun.Operator
	project *project.Project
	samples []object
	script  script
	// unbound says that the manifests have no account, so that the operator runs as an administrator.
	unbound bool
}

func readSubject(o Options, scratch string) (s *subject, err error) {
	s = &subject{}
	if s.project, err = project.Open(); err == nil && o.Command == "" {
		err = s.project.Runnable()
	} else if errors.Is(err, project.ErrMissing) && o.Command != "" {
		err = nil
	} else if errors.Is(err, project.ErrMissing) {
		err = fmt.Errorf("%w, or name any operator with --command", err)
	}
	if err != nil {
		return nil, err
	}
	s.Operator = localrun.New(scratch, o.Say)
	if err := s.Load(o.Paths.Manifests); errors.Is(err, generate.ErrNoManager) && o.Command != "" {
		s.findAccount()
	} else if err != nil {
		return nil, err
	}
	if s.samples, err = s.ReadSamples(o.Paths.Samples); err != nil {
		return nil, err
	} else if len(s.samples) == 0 {
		return nil, fmt.Errorf("there are no samples to judge the operator by: put a resource in %s, or give --samples",
			localrun.Samples)
	}
	s.script, err = readScript(o.Script)
	return s, err
}

func (s *subject) findAccount() {
	if i := slices.IndexFunc(s.Manifests, func(o object) bool { return o.GetKind() == "ServiceAccount" }); i >= 0 {
		s.Account, s.Deployment.Namespace = s.Manifests[i].GetName(), cmp.Or(s.Manifests[i].GetNamespace(), "default")
	} else {
		s.Account, s.unbound = "operator", true
	}
}

func (s *subject) build(ctx context.Context, command string) error {
	if command != "" {
		s.Shell(s.project, command)
		return nil
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer free.Close()
	return s.Build(ctx, s.project, free.Addr().String())
}

const administrator = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: operator}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: operator},
  roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: operator, namespace: default}]}`

func (t *trial) install(ctx context.Context) error {
	needed := t.Needed()
	for _, each := range needed {
		if err := t.create(ctx, "default", each); err != nil {
			return err
		}
	}
	for _, each := range needed {
		if kind, _, _ := unstructured.NestedString(each.Object, "spec", "names", "kind"); kind != "" {
			if err := t.awaitServed(ctx, each); err != nil {
				return err
			}
		}
	}
	t.AddPod(ctx, t.sandbox.Cluster)
	if t.unbound {
		return t.sandbox.CreateAll(ctx, "default", administrator)
	}
	return nil
}

func (t *trial) awaitServed(ctx context.Context, crd object) error {
	return sandbox.Until(ctx, t.Timeout, func() (bool, error) {
		live, err := t.sandbox.Find(ctx, kube.RefTo(crd))
		return live != nil && status.Find(live, "Established").Status == "True", err
	})
}

// create also makes the object's namespace, if need be.
func (t *trial) create(ctx context.Context, namespace string, each object) error {
	ref, err := t.sandbox.Place(ctx, namespace, each)
	if err != nil {
		return fmt.Errorf("%s: %w, or give its file with --manifests", ref, err)
	}
	if ref.Namespace != "" {
		_, _ = t.sandbox.Core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ref.Namespace}}, metav1.CreateOptions{})
	}
	t.given[ref.ID()] = true
	if _, err := t.sandbox.Create(ctx, each); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("the API server refuses %s: %w", ref, err)
	}
	return nil
}
