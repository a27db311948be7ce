package dependents

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kube"
)

// Operator SDK's marks for a dependent that cannot have an owner reference.
const (
	PrimaryResource     = "operator-sdk/primary-resource"
	PrimaryResourceType = "operator-sdk/primary-resource-type"
)

// Owner is a resource that has dependents.
type Owner struct {
	kube.Ref
	UID types.UID
}

// OwnerOf describes a resource as an owner.
func OwnerOf(resource *unstructured.Unstructured) Owner {
	return Owner{kube.RefTo(resource), resource.GetUID()}
}

// CanReference reports whether Kubernetes allows the object an owner reference to o.
func (o Owner) CanReference(object kube.Ref) bool {
	return o.Namespace == "" || o.Namespace == object.Namespace
}

// Reference is a controller reference to o.
func (o Owner) Reference() metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: o.APIVersion, Kind: o.Kind, Name: o.Name, UID: o.UID, Controller: new(true), BlockOwnerDeletion: new(true),
	}
}

// Is reports whether a reference names o, or a resource of its name that it has replaced, as after a restore.
func (o Owner) Is(reference metav1.OwnerReference) bool {
	return reference.Name == o.Name && kindOf(reference) == o.GVK().GroupKind()
}

// Adopt returns references with one to o. It is the controller unless another is.
func (o Owner) Adopt(references []metav1.OwnerReference) []metav1.OwnerReference {
	references = slices.DeleteFunc(slices.Clone(references), o.Is)
	own := o.Reference()
	if slices.ContainsFunc(references, isController) {
		own.Controller = nil
	}
	return append(references, own)
}

func isController(reference metav1.OwnerReference) bool {
	return reference.Controller != nil && *reference.Controller
}

// Annotate marks an object as o's without exposing it to garbage collection.
func (o Owner) Annotate(object metav1.Object) {
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), map[string]string{
		PrimaryResource: o.Namespace + "/" + o.Name, PrimaryResourceType: o.GVK().GroupKind().String(),
	}))
}

// Claim reports whether an object is marked as o's and, if not, names the resource whose it is, if any.
func (o Owner) Claim(object metav1.Object) (ours bool, other string) {
	references, annotations := object.GetOwnerReferences(), object.GetAnnotations()
	// A reference has no namespace. One on an object elsewhere names a resource of that namespace, which may have o's name.
	isNear := o.Namespace == "" || o.Namespace == object.GetNamespace()
	if slices.ContainsFunc(references, func(r metav1.OwnerReference) bool { return o.Is(r) && (isNear || r.UID == o.UID) }) {
		return true, ""
	}
	if name, kind := annotations[PrimaryResource], annotations[PrimaryResourceType]; name != "" {
		if name == o.Namespace+"/"+o.Name && kind == o.GVK().GroupKind().String() {
			return true, ""
		}
		return false, kind + " " + name
	}
	if i := slices.IndexFunc(references, isController); i >= 0 {
		return false, kindOf(references[i]).String() + " " + object.GetNamespace() + "/" + references[i].Name
	}
	return false, ""
}
