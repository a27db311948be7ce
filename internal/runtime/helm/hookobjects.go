package helm

import (
	"iter"
	"slices"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/apply"
)

// hookObject is an object of a hook as the chart rendered it, and a copy with its namespace.
type hookObject struct{ source, placed *unstructured.Unstructured }

// isTest holds for a hook that only the helm CLI runs.
func isTest(hook *helmrelease.Hook) bool {
	return !slices.ContainsFunc(hook.Events, func(event helmrelease.HookEvent) bool { return event != helmrelease.HookTest })
}

// hookObjects gives each named object that a revision's hooks may make.
func hookObjects(p *pass, v *revision) iter.Seq2[kube.Ref, hookObject] {
	return func(yield func(kube.Ref, hookObject) bool) {
		if v == nil {
			return
		}
		for _, document := range v.output.Documents {
			if document.Hook == nil || isTest(document.Hook) {
				continue
			}
			for _, object := range document.Objects() {
				placed := object.DeepCopy()
				if ref, err := p.place(placed); err == nil && !yield(ref, hookObject{object, placed}) {
					return
				}
			}
		}
	}
}

// hookRefs names the hook objects that go with the release.
func hookRefs(p *pass, v *revision) (refs []kube.Ref) {
	for ref, object := range hookObjects(p, v) {
		if !isKept(object.placed) && ref.Kind != kube.CRDKind {
			refs = append(refs, ref)
		}
	}
	return refs
}

// hookVersions gives what a revision's hooks set in one object.
func hookVersions(p *pass, v *revision, ref kube.Ref) (versions []*apply.Wanted) {
	for other, object := range hookObjects(p, v) {
		if other.ID() == ref.ID() {
			versions = append(versions, apply.Want(object.placed))
		}
	}
	return versions
}
