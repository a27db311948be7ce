package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	appslisters "k8s.io/client-go/listers/apps/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/controller"
)

const (
	// standInAnnotation marks a pod that the sandbox has made, and has the hash of its template.
	standInAnnotation = "sandbox.opwright.io/stand-in"
	// A workload with more replicas gets only this many pods.
	maxPods   = 10
	podPeriod = 100 * time.Millisecond
)

// podMaker gives workloads their pods, for operators that look for one to run a command in.
type podMaker struct {
	client       kubernetes.Interface
	deployments  appslisters.DeploymentLister
	statefulSets appslisters.StatefulSetLister
	daemonSets   appslisters.DaemonSetLister
	pods         corelisters.PodLister
}

func newPodMaker(client kubernetes.Interface, typed informers.SharedInformerFactory) podMaker {
	apps := typed.Apps().V1()
	return podMaker{
		client: client, pods: typed.Core().V1().Pods().Lister(),
		deployments: apps.Deployments().Lister(), statefulSets: apps.StatefulSets().Lister(),
		daemonSets: apps.DaemonSets().Lister(),
	}
}

// sync is called again and again, which also retries a pod that was refused, as for a service account that comes later.
func (m podMaker) sync(ctx context.Context) {
	wanted := m.wanted()
	existing, _ := m.pods.List(labels.Everything())
	for _, pod := range existing {
		name := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
		hash, isOurs := pod.Annotations[standInAnnotation]
		if isOurs && (wanted[name] == nil || wanted[name].Annotations[standInAnnotation] != hash) {
			_ = m.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
		}
		delete(wanted, name)
	}
	for _, pod := range wanted {
		if _, err := m.client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
			klog.ErrorS(err, "Could not make a workload's pod", "pod", klog.KObj(pod))
		}
	}
}

func (m podMaker) wanted() map[types.NamespacedName]*corev1.Pod {
	var all []*corev1.Pod
	deployments, _ := m.deployments.List(labels.Everything())
	for _, d := range deployments {
		all = append(all, podsOf(d, "Deployment", &d.Spec.Template, *d.Spec.Replicas)...)
	}
	daemonSets, _ := m.daemonSets.List(labels.Everything())
	for _, d := range daemonSets {
		all = append(all, podsOf(d, "DaemonSet", &d.Spec.Template, 1)...)
	}
	statefulSets, _ := m.statefulSets.List(labels.Everything())
	for _, s := range statefulSets {
		for ordinal, pod := range podsOf(s, "StatefulSet", &s.Spec.Template, *s.Spec.Replicas) {
			all = append(all, asMemberOf(s, ordinal, pod))
		}
	}
	byName := map[types.NamespacedName]*corev1.Pod{}
	for _, pod := range all {
		byName[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = pod
	}
	return byName
}

func podsOf(owner metav1.Object, kind string, template *corev1.PodTemplateSpec, replicas int32) (pods []*corev1.Pod) {
	if owner.GetDeletionTimestamp() != nil || owner.GetAnnotations()[simulateAnnotation] == "hold" {
		return nil
	}
	hash := controller.ComputeHash(template, nil)
	for i := range min(replicas, maxPods) {
		pods = append(pods, &corev1.Pod{Spec: *template.Spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
			// No real pod of a Deployment has a name that ends like that of a StatefulSet's.
			Namespace: owner.GetNamespace(), Name: fmt.Sprintf("%s-%s-sim%02d", owner.GetName(), hash, i),
			Labels:          maps.Clone(template.Labels),
			Annotations:     labels.Merge(template.Annotations, labels.Set{standInAnnotation: hash}),
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))},
		}})
	}
	return pods
}

// asMemberOf gives a pod its name in a StatefulSet, and the volumes of its claims. The claims themselves are not made.
func asMemberOf(set *appsv1.StatefulSet, ordinal int, pod *corev1.Pod) *corev1.Pod {
	pod.Name = fmt.Sprint(set.Name, "-", ordinal)
	pod.Labels = labels.Merge(pod.Labels, labels.Set{
		appsv1.StatefulSetPodNameLabel: pod.Name, appsv1.PodIndexLabel: fmt.Sprint(ordinal),
	})
	for _, claim := range set.Spec.VolumeClaimTemplates {
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name })
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + pod.Name},
		}})
	}
	return pod
}
