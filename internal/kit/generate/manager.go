package generate

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube/objects"
)

const defaultContainer = "kubectl.kubernetes.io/default-container"

var (
	sidecarName   = regexp.MustCompile(`(rbac|oauth2?|auth|istio|linkerd)-proxy|sidecar`)
	operatorName  = regexp.MustCompile(`manager|operator|controller`)
	operatorFlags = regexp.MustCompile(`-(leader-elect|enable-leader-election|watches-file|health-probe-bind-address)`)
)

// ErrNoManager is for manifests with no container in a Deployment.
var ErrNoManager = errors.New("the manifests have no Deployment for the operator")

// Manager finds the operator's Deployment and its container, which shares its memory.
func Manager(all []*unstructured.Unstructured) (deployment *unstructured.Unstructured, container map[string]any, err error) {
	isOther := func(o *unstructured.Unstructured) bool { return o.GetKind() != "Deployment" }
	deployments := slices.DeleteFunc(slices.Clone(all), isOther)
	pods := make([]corev1.PodTemplateSpec, len(deployments))
	for i, each := range deployments {
		template, _, _ := unstructured.NestedFieldNoCopy(each.Object, "spec", "template")
		if err := objects.Convert(template, &pods[i]); err != nil {
			return nil, nil, fmt.Errorf("the Deployment %s: %w", each.GetName(), err)
		}
	}
	pod, index := ManagerAmong(pods)
	if pod < 0 {
		return nil, nil, ErrNoManager
	}
	containers, _, _ := unstructured.NestedFieldNoCopy(deployments[pod].Object, "spec", "template", "spec", "containers")
	container, _ = containers.([]any)[index].(map[string]any)
	return deployments[pod], container, nil
}

// ManagerAmong picks the operator's container, for every command. It returns -1 if there is no container.
func ManagerAmong(pods []corev1.PodTemplateSpec) (pod, container int) {
	pod, container = -1, -1
	for i, template := range pods {
		candidate := managerOf(template)
		if candidate < 0 {
			continue
		}
		// An annotation tells only which container of its own pod matters, so pods are compared without it.
		if pod < 0 || isLikelier(template.Spec.Containers[candidate], pods[pod].Spec.Containers[container], "") {
			pod, container = i, candidate
		}
	}
	return pod, container
}

func managerOf(pod corev1.PodTemplateSpec) int {
	best := -1
	for i, each := range pod.Spec.Containers {
		if best < 0 || isLikelier(each, pod.Spec.Containers[best], pod.Annotations[defaultContainer]) {
			best = i
		}
	}
	return best
}

// isLikelier goes by the first clue that only one of two containers has.
func isLikelier(a, b corev1.Container, annotated string) bool {
	for _, clue := range []func(c corev1.Container) bool{
		func(c corev1.Container) bool { return c.Name == "manager" },
		func(c corev1.Container) bool { return !sidecarName.MatchString(c.Name + " " + path.Base(c.Image)) },
		func(c corev1.Container) bool { return c.Name == annotated },
		func(c corev1.Container) bool {
			return operatorFlags.MatchString(fmt.Sprint(c.Command, c.Args)) ||
				slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == "WATCH_NAMESPACE" })
		},
		func(c corev1.Container) bool { return operatorName.MatchString(c.Name) },
		func(c corev1.Container) bool { return operatorName.MatchString(path.Base(c.Image)) },
	} {
		if clue(a) != clue(b) {
			return clue(a)
		}
	}
	return false
}
