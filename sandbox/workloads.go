package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

const (
	// simulateAnnotation is "hold" to leave an object alone, or "fail" to fail a Job or a Pod.
	simulateAnnotation = "sandbox.opwright.io/simulate"
	simulated          = "Simulated by opwright-sandbox: no container runs"
)

// simulateWorkloads stands in for the kubelet and the workload controllers. It writes status only.
func simulateWorkloads(ctx context.Context, client kubernetes.Interface, typed informers.SharedInformerFactory) error {
	apps, core := client.AppsV1(), client.CoreV1()
	return errors.Join(
		simulate(ctx, typed.Apps().V1().Deployments().Informer(), apps.Deployments, readyDeployment),
		simulate(ctx, typed.Apps().V1().StatefulSets().Informer(), apps.StatefulSets, readyStatefulSet),
		simulate(ctx, typed.Apps().V1().DaemonSets().Informer(), apps.DaemonSets, readyDaemonSet),
		simulate(ctx, typed.Batch().V1().Jobs().Informer(), client.BatchV1().Jobs, finishJob),
		simulate(ctx, typed.Core().V1().Pods().Informer(), core.Pods, runPod),
		simulate(ctx, typed.Core().V1().PersistentVolumeClaims().Informer(), core.PersistentVolumeClaims,
			func(c *corev1.PersistentVolumeClaim) { c.Status.Phase = corev1.ClaimBound }),
		simulate(ctx, typed.Policy().V1().PodDisruptionBudgets().Informer(), client.PolicyV1().PodDisruptionBudgets,
			func(b *policyv1.PodDisruptionBudget) { b.Status.ObservedGeneration = b.Generation }),
	)
}

type object interface {
	metav1.Object
	runtime.Object
}

type statusWriter[T object] interface {
	UpdateStatus(context.Context, T, metav1.UpdateOptions) (T, error)
}

func simulate[T object, W statusWriter[T]](ctx context.Context, informer cache.SharedIndexInformer, in func(namespace string) W, advance func(T)) error {
	handle := func(seen any) {
		before := seen.(T)
		if before.GetDeletionTimestamp() != nil || before.GetAnnotations()[simulateAnnotation] == "hold" {
			return
		}
		after := before.DeepCopyObject().(T)
		if advance(after); equality.Semantic.DeepEqual(before, after) {
			return
		}
		// A conflict means that a newer event is on its way.
		_, err := in(after.GetNamespace()).UpdateStatus(ctx, after, metav1.UpdateOptions{})
		if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			klog.ErrorS(err, "Could not simulate a workload", "object", klog.KObj(after))
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: handle, UpdateFunc: func(_, seen any) { handle(seen) }})
	return err
}

func readyDeployment(d *appsv1.Deployment) {
	n := *d.Spec.Replicas
	d.Status = appsv1.DeploymentStatus{
		ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
		Conditions: []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable", Message: simulated},
			{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable", Message: simulated},
		},
	}
}

func readyStatefulSet(s *appsv1.StatefulSet) {
	n := *s.Spec.Replicas
	s.Status = appsv1.StatefulSetStatus{
		ObservedGeneration: s.Generation, Replicas: n, CurrentReplicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
		CurrentRevision: "simulated", UpdateRevision: "simulated",
	}
}

func readyDaemonSet(d *appsv1.DaemonSet) {
	d.Status = appsv1.DaemonSetStatus{
		ObservedGeneration: d.Generation, DesiredNumberScheduled: 1, CurrentNumberScheduled: 1,
		UpdatedNumberScheduled: 1, NumberReady: 1, NumberAvailable: 1,
	}
}

func finishJob(j *batchv1.Job) {
	if len(j.Status.Conditions) > 0 || j.Spec.Suspend != nil && *j.Spec.Suspend {
		return
	}
	now := metav1.Now()
	// The API server accepts a final condition only together with its interim one.
	reached := []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete}
	j.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1}
	if j.Annotations[simulateAnnotation] == "fail" {
		reached = []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed}
		j.Status = batchv1.JobStatus{StartTime: &now, Failed: 1}
	}
	for _, kind := range reached {
		j.Status.Conditions = append(j.Status.Conditions, batchv1.JobCondition{
			Type: kind, Status: corev1.ConditionTrue, Reason: "Simulated", Message: simulated, LastTransitionTime: now,
		})
	}
}

func runPod(p *corev1.Pod) {
	if p.Status.Phase != corev1.PodPending {
		return
	}
	p.Status.Message = simulated
	switch {
	case p.Annotations[simulateAnnotation] == "fail":
		p.Status.Phase = corev1.PodFailed
	case p.Spec.RestartPolicy == corev1.RestartPolicyAlways || slices.ContainsFunc(p.Spec.Containers, idles):
		p.Status.Phase, p.Status.PodIP = corev1.PodRunning, "192.0.2.1" // reserved for documentation, so it leads nowhere
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		for _, container := range p.Spec.Containers {
			p.Status.ContainerStatuses = append(p.Status.ContainerStatuses, corev1.ContainerStatus{
				Name: container.Name, Image: container.Image, Ready: true, Started: new(true),
				State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: p.CreationTimestamp}},
			})
		}
	default:
		p.Status.Phase = corev1.PodSucceeded
	}
}

// idles reports whether a container is there only to have commands run in it, and so would never end.
func idles(c corev1.Container) bool {
	command := strings.Join(slices.Concat(c.Command, c.Args), " ")
	return strings.Contains(command, "sleep infinity") || strings.Contains(command, "tail -f /dev/null")
}
