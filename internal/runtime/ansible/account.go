package ansible

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/controller"
)

// Where the operator cannot tell whether a namespace is being deleted, it tries a refused finalizer for this long.
const refusalPatience = 5 * time.Minute

// abandonsFinalizer reports whether to let a resource go although its finalizer's run failed, with its account refused.
// Deleting a namespace deletes the account's role bindings too, so that run would never succeed and the namespace never go.
func abandonsFinalizer(ctx context.Context, p *controller.Pass) bool {
	terminating, known := namespaceIsTerminating(ctx, p)
	if known {
		return terminating
	}
	return time.Since(p.Resource.GetDeletionTimestamp().Time) > refusalPatience
}

// namespaceIsTerminating asks in two ways, since few operators may read namespaces but most may create their own kind.
func namespaceIsTerminating(ctx context.Context, p *controller.Pass) (terminating, known bool) {
	namespace, err := p.Client.Core.Namespaces().Get(ctx, p.Owner.Namespace, metav1.GetOptions{})
	if err == nil {
		return namespace.DeletionTimestamp != nil, true
	}
	if !apierrors.IsForbidden(err) {
		return false, true
	}
	probe := &unstructured.Unstructured{}
	probe.SetGroupVersionKind(p.Owner.GVK())
	probe.SetNamespace(p.Owner.Namespace)
	probe.SetName(p.Owner.Name)
	// The API server looks at the namespace right after the operator's rights, and before the object.
	_, err = p.Client.With(cluster.WriteOptions{DryRun: true}).Create(ctx, probe)
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause), cluster.MissingPermission(err) == nil
}
