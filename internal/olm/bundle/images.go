package bundle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

const relatedPrefix = "RELATED_IMAGE_"

// Containers lists those of a pod, the init containers last.
func Containers(pod *corev1.PodSpec) (all []*corev1.Container) {
	for _, list := range [][]corev1.Container{pod.Containers, pod.InitContainers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

type related struct {
	v1alpha1.RelatedImage
	// holder tells apart two images of one name.
	holder string
}

// relatedImages lists those that the Deployments name, and then those of the base that these do not replace.
func relatedImages(deployments []*appsv1.Deployment, written []v1alpha1.RelatedImage) (all []v1alpha1.RelatedImage, err error) {
	found, err := findRelated(deployments)
	for _, image := range found {
		if slices.ContainsFunc(all, func(other v1alpha1.RelatedImage) bool { return other.Image == image.Image }) {
			continue
		}
		if slices.ContainsFunc(found, func(other related) bool { return other.Image == image.Image && other.Name != image.Name }) {
			image.Name = ""
		} else if slices.ContainsFunc(found, func(other related) bool { return other.Name == image.Name && other.Image != image.Image }) {
			image.Name = image.holder + "-" + image.Name
		}
		all = append(all, image.RelatedImage)
	}
	for _, image := range written {
		if !slices.ContainsFunc(found, func(other related) bool { return other.Name == image.Name || other.Image == image.Image }) {
			all = append(all, image)
		}
	}
	return all, err
}

func findRelated(deployments []*appsv1.Deployment) (found []related, err error) {
	for _, deployment := range deployments {
		containers := Containers(&deployment.Spec.Template.Spec)
		for _, container := range containers {
			holder := deployment.Name
			if len(containers) > 1 {
				holder += "-" + container.Name
			}
			for _, variable := range container.Env {
				if name, is := strings.CutPrefix(variable.Name, relatedPrefix); is && variable.ValueFrom != nil {
					return nil, fmt.Errorf("%s in the Deployment %s has valueFrom: a bundle needs the image as its value", variable.Name, deployment.Name)
				} else if is && variable.Value != "" {
					found = append(found, related{v1alpha1.RelatedImage{Name: strings.ReplaceAll(strings.ToLower(name), "_", "-"), Image: variable.Value}, holder})
				}
			}
		}
	}
	return found, nil
}

// pinImages replaces each tag with its digest. All images are then related ones, as a mirror needs.
func (a *assembly) pinImages(all []v1alpha1.RelatedImage, annotations map[string]string) ([]v1alpha1.RelatedImage, error) {
	pinned := map[string]string{"": ""}
	var images []*string
	for _, deployment := range a.deployments {
		for _, container := range Containers(&deployment.Spec.Template.Spec) {
			if !slices.ContainsFunc(all, func(other v1alpha1.RelatedImage) bool { return other.Image == container.Image }) {
				all = append(all, v1alpha1.RelatedImage{Name: container.Name, Image: container.Image})
			}
			images = append(images, &container.Image)
			for i, variable := range container.Env {
				if strings.HasPrefix(variable.Name, relatedPrefix) {
					images = append(images, &container.Env[i].Value)
				}
			}
		}
	}
	for i := range all {
		images = append(images, &all[i].Image)
	}
	announced := annotations["containerImage"]
	for _, image := range append(images, &announced) {
		if _, known := pinned[*image]; !known {
			var err error
			if pinned[*image], err = a.Pin(*image); err != nil {
				return nil, err
			}
		}
		*image = pinned[*image]
	}
	if announced != "" {
		annotations["containerImage"] = announced
	}
	return all, nil
}
