package helm

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
)

// preflight notes which new objects exist already, and finds what is sure to fail before anything is touched.
// A plain install is not tried first, since it can be undone.
func (s *objectSet) preflight() error {
	op, hasHooks := s.revision.State.Operation, len(s.revision.output.Hooks(verbs[s.revision.Status()].pre)) > 0
	addsObjects := false
	for _, w := range s.writes {
		if len(w.earlier) > 0 {
			continue
		}
		seen, err := s.pass.seen(w.ref)
		if err != nil {
			return err
		}
		if seen != nil {
			op.Found = append(op.Found, w.ref)
		}
		addsObjects = true
	}
	if s.revision.State.Install && !hasHooks {
		return nil
	}
	if err := s.checkClaims(); err != nil {
		return err
	}
	// In a preview every write is a dry run anyway.
	if s.pass.DryRun || s.pass.Enabled(skipDryRunAnnotation) {
		return nil
	}
	err := s.dryRun(addsObjects)
	if _, refused := errors.AsType[blockedError](err); refused && hasHooks {
		return fmt.Errorf("%w. If a hook makes way for this change, annotate the resource with %s=true", err, skipDryRunAnnotation)
	}
	return err
}

// checkClaims refuses someone else's objects.
func (s *objectSet) checkClaims() error {
	for _, w := range s.writes {
		if len(w.earlier) > 0 {
			continue
		}
		live, err := s.pass.find(w.ref)
		if live != nil {
			err = s.pass.marks.checkClaim(w.object, live, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dryRun tries every write, so that the error names all the objects that stand in the way.
func (s *objectSet) dryRun(addsObjects bool) error {
	var blocked blockedError
	redefined := s.redefinedGroups()
	for _, w := range s.writes {
		current, err := s.applier.isCurrent(w)
		if err != nil {
			return err
		}
		if current || slices.Contains(redefined, w.ref.GVK().Group) {
			continue
		}
		w.options.DryRun, w.beforeChange = true, nil
		_, err = s.applier.write(w)
		if cluster.IsTransient(err) && !apierrors.IsInternalError(err) {
			return err
		}
		if !isCertain(err, addsObjects) {
			continue
		}
		if inner, ok := errors.AsType[blockedError](err); ok {
			blocked.objects = append(blocked.objects, inner.objects...)
		}
		blocked.cause = errors.Join(blocked.cause, err)
	}
	if blocked.cause == nil {
		return nil
	}
	return blocked
}

// isCertain reports whether a dry run's refusal will also meet the real write. Many depend on what comes before that:
// a missing namespace or service account, a quota, a webhook that this very revision mends, or a port that it frees.
func isCertain(err error, addsObjects bool) bool {
	switch {
	case err == nil:
		return false
	case cluster.IsDenial(err), apierrors.IsForbidden(err):
		return !addsObjects && !strings.Contains(err.Error(), "exceeded quota") && !strings.Contains(err.Error(), "attempting to grant")
	case apierrors.IsInvalid(err):
		return !strings.Contains(err.Error(), "already allocated")
	}
	// An object that does not fit its type is a bad request. So is any dry run that a webhook cannot take part in.
	return apierrors.IsBadRequest(err) && !strings.Contains(err.Error(), "admission webhook")
}

// redefinedGroups names the API groups whose CRDs the revision brings, so that today's schemas say nothing of their objects.
func (s *objectSet) redefinedGroups() (groups []string) {
	for _, document := range s.revision.output.Documents {
		for _, object := range document.Objects() {
			if object.GetKind() == kube.CRDKind {
				group, _, _ := unstructured.NestedString(object.Object, "spec", "group")
				groups = append(groups, group)
			}
		}
	}
	return groups
}
