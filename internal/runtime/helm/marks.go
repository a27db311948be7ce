package helm

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/runtime/dependents"
)

// Helm's marks.
const (
	managedByLabel   = "app.kubernetes.io/managed-by"
	releaseName      = "meta.helm.sh/release-name"
	releaseNamespace = "meta.helm.sh/release-namespace"
	resourcePolicy   = "helm.sh/resource-policy"
)

// marks writes and reads the labels, annotations and references that say whose an object is.
type marks struct {
	owner dependents.Owner
	chart string
}

// mark says whose a placed object is. With collect, garbage collection is a backstop where Kubernetes allows it.
func (m marks) mark(object *unstructured.Unstructured, collect bool) error {
	for _, field := range []string{"labels", "annotations"} {
		found, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", field)
		entries, isMap := found.(map[string]any)
		if found != nil && !isMap {
			return fmt.Errorf("%s: metadata.%s must be a map", kube.RefTo(object), field)
		}
		for key, value := range entries {
			if value == nil {
				entries[key] = ""
			} else if _, isText := value.(string); !isText {
				return fmt.Errorf("%s: the value of %s in metadata.%s must be a string, quote it", kube.RefTo(object), key, field)
			}
		}
	}
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{chartLabel: m.chart}))
	if collect && m.owner.CanReference(kube.RefTo(object)) {
		object.SetOwnerReferences(m.owner.Adopt(object.GetOwnerReferences()))
	} else {
		m.owner.Annotate(object)
	}
	return nil
}

// markForRelease adds Helm's marks too, which hooks and the objects under crds/ do not get.
func (m marks) markForRelease(object *unstructured.Unstructured) error {
	if err := m.mark(object, !isKept(object)); err != nil {
		return err
	}
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{managedByLabel: "Helm"}))
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{releaseName: m.owner.Name, releaseNamespace: m.owner.Namespace}))
	return nil
}

// unmark takes away what would have an object deleted with the resource.
func (m marks) unmark(object *unstructured.Unstructured) {
	object.SetOwnerReferences(slices.DeleteFunc(object.GetOwnerReferences(), m.owner.Is))
	if claimed, _ := m.owner.Claim(object); claimed {
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations", dependents.PrimaryResource)
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations", dependents.PrimaryResourceType)
	}
}

func (m marks) hasHelmMarks(live *unstructured.Unstructured) bool {
	annotations := live.GetAnnotations()
	return live.GetLabels()[managedByLabel] == "Helm" && annotations[releaseName] == m.owner.Name &&
		annotations[releaseNamespace] == m.owner.Namespace
}

// isOurs reports whether an object is the resource's, or its release's and nobody else's.
func (m marks) isOurs(live *unstructured.Unstructured) bool {
	claimed, other := m.owner.Claim(live)
	return claimed || other == "" && m.hasHelmMarks(live)
}

// isClaimed reports whether an object has the marks of this very resource, which only the operator gives it.
func (m marks) isClaimed(live *unstructured.Unstructured) bool {
	claimed, _ := m.owner.Claim(live)
	return claimed && !slices.ContainsFunc(live.GetOwnerReferences(), func(o metav1.OwnerReference) bool {
		return m.owner.Is(o) && o.UID != m.owner.UID
	})
}

// isShared holds for an object from crds/, or a CRD from a hook. It has the marks of the resource that happened to come first,
// but it is no part of that release, and all releases rely on it.
func (m marks) isShared(live *unstructured.Unstructured) bool {
	isHook := live.GetAnnotations()[helmrelease.HookAnnotation] != "" && live.GetKind() != kube.CRDKind
	return live.GetNamespace() != m.owner.Namespace && live.GetAnnotations()[releaseName] == "" && !isHook
}

// mayReuseHook reports whether a hook may write over an object that an earlier run left. Helm gives hooks
// none of its marks, and a restore drops ours, so any hook object that is nobody else's will do.
func (m marks) mayReuseHook(live *unstructured.Unstructured) bool {
	_, other := m.owner.Claim(live)
	return m.isOurs(live) || other == "" && live.GetAnnotations()[helmrelease.HookAnnotation] != "" && !m.isElsewhere(live)
}

// isElsewhere holds for an object in another namespace. What has no owner there may be another tenant's.
func (m marks) isElsewhere(live *unstructured.Unstructured) bool {
	return live.GetNamespace() != "" && live.GetNamespace() != m.owner.Namespace
}

// isClaimedOrOwnHook also holds for a hook object that the operator made, and that a restore has left with no owner.
func (m marks) isClaimedOrOwnHook(live *unstructured.Unstructured) bool {
	_, other := m.owner.Claim(live)
	isOwnHook := live.GetLabels()[chartLabel] == m.chart && live.GetAnnotations()[hookRunAnnotation] != ""
	return m.isClaimed(live) || other == "" && isOwnHook && live.GetNamespace() == m.owner.Namespace
}

// checkClaim refuses an object that is someone else's. One that the release already had may have lost its marks.
func (m marks) checkClaim(wanted, live *unstructured.Unstructured, had bool) error {
	claimed, other := m.owner.Claim(live)
	controller := metav1.GetControllerOf(live)
	if controller != nil && slices.ContainsFunc(wanted.GetOwnerReferences(), func(o metav1.OwnerReference) bool {
		return o.UID == controller.UID
	}) {
		other = ""
	}
	ref, name, namespace := kube.RefTo(wanted), live.GetAnnotations()[releaseName], live.GetAnnotations()[releaseNamespace]
	switch {
	case claimed:
		return nil
	case other != "":
		return fmt.Errorf("%s exists and belongs to %s", ref, other)
	case name != "" && (name != m.owner.Name || namespace != m.owner.Namespace):
		return fmt.Errorf("%s exists and belongs to the release %s/%s", ref, namespace, name)
	case !had && !m.hasHelmMarks(live):
		return fmt.Errorf("%s exists and is not part of the release: delete it, or give it the label %s=Helm and the annotations %s=%s and %s=%s",
			ref, managedByLabel, releaseName, m.owner.Name, releaseNamespace, m.owner.Namespace)
	}
	return nil
}

func isKept(object *unstructured.Unstructured) bool {
	policy, _, _ := unstructured.NestedString(object.Object, "metadata", "annotations", resourcePolicy)
	return strings.EqualFold(strings.TrimSpace(policy), "keep")
}
