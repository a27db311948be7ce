package generate

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// Overlay is the folder that has the whole operator.
const Overlay = "config/default"

// Kustomize builds a folder, and returns its objects in an order in which they can be applied.
func Kustomize(folder string) (objects []*unstructured.Unstructured, err error) {
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy
	built, err := krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), folder)
	if err != nil {
		return nil, fmt.Errorf("building %s: %w", folder, err)
	}
	for _, resource := range built.Resources() {
		text, err := resource.MarshalJSON()
		object := &unstructured.Unstructured{}
		if err == nil {
			err = object.UnmarshalJSON(text)
		}
		if err != nil {
			return nil, fmt.Errorf("building %s: %s: %w", folder, resource.CurId(), err)
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// Manager finds the operator's Deployment and its container, which shares its memory.
func Manager(objects []*unstructured.Unstructured) (deployment *unstructured.Unstructured, container map[string]any, err error) {
	for _, object := range objects {
		found, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "template", "spec", "containers")
		containers, _ := found.([]any)
		for _, each := range containers {
			fields, _ := each.(map[string]any)
			if object.GetKind() == "Deployment" && (container == nil || fields["name"] == "manager" && container["name"] != "manager") {
				deployment, container = object, fields
			}
		}
	}
	if container == nil {
		return nil, nil, fmt.Errorf("%s has no Deployment for the operator", Overlay)
	}
	return deployment, container, nil
}
