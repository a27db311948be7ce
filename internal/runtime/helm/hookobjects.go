package helm

import (
	"iter"
	"slices"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/apply"
)

// hookObjects gives a placed copy of each named object that a revision's hooks may make. Tests are the helm CLI's.
func hookObjects(p *pass, v *revision) iter.Seq2[kube.Ref, *unstructured.Unstructured] {
	isNoTest := func(event helmrelease.HookEvent) bool { return event != helmrelease.HookTest }
	return func(yield func(kube.Ref, *unstructured.Unstructured) bool) {
		if v == nil {
			return
		}
		for _, document := range v.output.Documents {
			if document.Hook == nil || !slices.ContainsFunc(document.Hook.Events, isNoTest) {
				continue
			}
			for _, object := range document.Objects() {
				placed := object.DeepCopy()
				if ref, err := p.place(placed); err == nil && !yield(ref, placed) {
					return
				}
			}
		}
	}
}

// hookRefs names the hook objects that go with the release.
func hookRefs(p *pass, v *revision) (refs []kube.Ref) {
	for ref, object := range hookObjects(p, v) {
		if !isKept(object) && ref.Kind != kube.CRDKind {
			refs = append(refs, ref)
		}
	}
	return refs
}

// hookVersions gives what a revision's hooks set in one object.
func hookVersions(p *pass, v *revision, ref kube.Ref) (versions []*apply.Wanted) {
	for other, object := range hookObjects(p, v) {
		if other.ID() == ref.ID() {
			versions = append(versions, apply.Want(object))
		}
	}
	return versions
}
