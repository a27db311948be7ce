// Package kube names Kubernetes objects. The packages below it are what both the runtimes and the kit need of Kubernetes.
package kube

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Ref names an object. With no name it stands for all of its kind in the namespace.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
}

// RefTo names object.
func RefTo(object *unstructured.Unstructured) Ref {
	return Ref{object.GetAPIVersion(), object.GetKind(), object.GetNamespace(), object.GetName()}
}

// IsSecret reports whether an object is a Secret.
func IsSecret(object *unstructured.Unstructured) bool {
	return object.GetKind() == "Secret" && object.GetAPIVersion() == "v1"
}

// HelmRecordType is the type of the Secrets that hold Helm's releases.
const HelmRecordType = "helm.sh/release.v1"

// GeneratedValuesType is the type of the Secret that holds a release's generated values.
const GeneratedValuesType = "opwright.io/generated.v1"

// IsHelmRecord reports whether an object holds a Helm release or its generated values, and so is none of the chart's.
func IsHelmRecord(object *unstructured.Unstructured) bool {
	return object.Object["type"] == HelmRecordType || object.Object["type"] == GeneratedValuesType
}

// CRDKind is the kind of a CRD.
const CRDKind = "CustomResourceDefinition"

// GVK is the object's group, version and kind.
func (r Ref) GVK() schema.GroupVersionKind { return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind) }

// Key is the object's namespace and name.
func (r Ref) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: r.Namespace, Name: r.Name}
}

// ID is equal for two refs that name one object through different API versions.
type ID struct {
	schema.GroupKind
	types.NamespacedName
}

// ID identifies the object regardless of API version.
func (r Ref) ID() ID { return ID{r.GVK().GroupKind(), r.Key()} }

func (r Ref) String() string {
	switch {
	case r.Name == "":
		return r.Kind + " list"
	case r.Namespace == "":
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}
