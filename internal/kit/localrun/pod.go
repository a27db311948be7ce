package localrun

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/kube/cluster"
)

// readsField reports whether a variable of the container comes from this field of its pod.
func (o *Operator) readsField(path string) bool {
	return slices.ContainsFunc(o.container.Env, func(v corev1.EnvVar) bool {
		return v.ValueFrom != nil && v.ValueFrom.FieldRef != nil && v.ValueFrom.FieldRef.FieldPath == path
	})
}

// AddPod puts the operator's pod into a sandbox, if the operator is told its name. Some read their version from it.
// On another cluster that pod would run.
func (o *Operator) AddPod(ctx context.Context, c *sandbox.Cluster) {
	if !o.readsField("metadata.name") {
		return
	}
	pods := c.Core.Pods(o.pod.Namespace)
	_ = pods.Delete(ctx, o.pod.Name, metav1.DeleteOptions{})
	var err error
	// A namespace gets its default account a moment after it is made.
	_ = sandbox.Until(ctx, time.Second, func() (bool, error) {
		_, err = pods.Create(ctx, &o.pod, metav1.CreateOptions{})
		return err == nil, nil
	})
	if err != nil {
		o.Say("The operator will not find its own pod: %v", err)
	}
}

// AsDeployed takes the variables of the operator's pod in a cluster, where it may have any namespace.
// With no such pod, an operator that serves the namespace that it is in counts as being in the resource's.
func (o *Operator) AsDeployed(ctx context.Context, c *cluster.Client, resourceNamespace string) {
	if o.Deployment.Name == "" {
		return
	}
	// Installers other than the manifests keep the account's name more often than the labels.
	options := metav1.ListOptions{FieldSelector: "spec.serviceAccountName=" + o.Account}
	if o.Account == "default" {
		options.LabelSelector = labels.Set(o.pod.Labels).String()
	}
	isOperator := func(each corev1.Container) bool { return each.Name == o.container.Name }
	for _, namespace := range []string{resourceNamespace, metav1.NamespaceAll} {
		list, err := c.Core.Pods(namespace).List(ctx, options)
		if err != nil {
			continue
		}
		for _, pod := range list.Items {
			if slices.ContainsFunc(pod.Spec.Containers, isOperator) {
				o.pod.ObjectMeta = pod.ObjectMeta
				o.takeSettings()
				return
			}
		}
	}
	if o.SampleNamespace() == o.pod.Namespace {
		o.pod.Namespace = resourceNamespace
		o.takeSettings()
	}
}
