package connect

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// ShellImage unpacks files in a pod.
	ShellImage = "registry.access.redhat.com/ubi9/ubi:9.8"
	// A ConfigMap holds 1 MiB.
	partSize = 900 << 10
)

// Delivery brings content of any size into a pod's first container: through ConfigMaps, and a container that unpacks them.
type Delivery struct {
	Write func(io.Writer) error
	// Unpack is a shell command that reads the content and writes below Folder.
	Image, Unpack, Folder string
}

// StartPod creates a pod, and then the ConfigMaps of its delivery, which go with it.
func (c *Cluster) StartPod(ctx context.Context, pod *corev1.Pod, d Delivery, restricted bool) error {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	if err := cmp.Or(d.Write(zipper), zipper.Close()); err != nil {
		return err
	}
	parts := slices.Collect(slices.Chunk(packed.Bytes(), partSize))
	name := func(part int) string { return fmt.Sprintf("%s-%03d", pod.Name, part) }
	sources := &corev1.ProjectedVolumeSource{}
	for i := range parts {
		sources.Sources = append(sources.Sources, corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: name(i)}}})
	}
	d.attach(&pod.Spec, sources)
	if restricted {
		restrict(&pod.Spec)
		// OpenShift hands out users itself. Elsewhere, an image that names none would be refused as root.
		if _, err := c.Mapping(schema.GroupVersionKind{Group: "security.openshift.io", Version: "v1", Kind: "SecurityContextConstraints"}); err != nil {
			pod.Spec.SecurityContext.RunAsUser = new(int64(1001))
		}
	}
	made, err := c.Make(ctx, c.Ref("v1", "Pod", pod.Name), pod)
	for i := 0; err == nil && i < len(parts); i++ {
		_, err = c.Make(ctx, c.Ref("v1", "ConfigMap", name(i)), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, OwnerReferences: OwnedBy(made)},
			BinaryData: map[string][]byte{fmt.Sprintf("part-%03d", i): parts[i]},
		})
	}
	return err
}

// OwnedBy makes an object go with another.
func OwnedBy(owner *unstructured.Unstructured) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID()}}
}

func (d Delivery) attach(pod *corev1.PodSpec, sources *corev1.ProjectedVolumeSource) {
	content := corev1.VolumeMount{Name: "content", MountPath: d.Folder}
	pod.Volumes = append(pod.Volumes,
		corev1.Volume{Name: "packed", VolumeSource: corev1.VolumeSource{Projected: sources}},
		corev1.Volume{Name: content.Name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	pod.InitContainers = append(pod.InitContainers, corev1.Container{
		Name: "unpack", Image: d.Image, Command: []string{"sh", "-c", "cat /packed/part-* | gzip -d | " + d.Unpack},
		VolumeMounts: []corev1.VolumeMount{{Name: "packed", MountPath: "/packed"}, content},
	})
	pod.Containers[0].VolumeMounts = append(pod.Containers[0].VolumeMounts, content)
}

// restrict meets the restricted Pod Security Standard, in every container.
func restrict(pod *corev1.PodSpec) {
	pod.SecurityContext = &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}}
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			containers[i].SecurityContext = &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			}
		}
	}
}

// PodObstacle says why a pod is not ready.
func PodObstacle(pod *corev1.Pod) string {
	describe := func(parts ...string) string {
		return "the pod " + pod.Name + " " + strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil && waiting.Reason != "PodInitializing" {
			return describe("waits for its container "+container.Name, waiting.Reason, waiting.Message)
		} else if ended := container.State.Terminated; ended != nil && ended.ExitCode != 0 {
			return describe(fmt.Sprintf("has its container %s exit with %d", container.Name, ended.ExitCode), ended.Reason, ended.Message)
		}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			return ""
		} else if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return describe("is not scheduled", condition.Message)
		}
	}
	return describe("is "+string(pod.Status.Phase)+" and not ready", pod.Status.Message)
}
