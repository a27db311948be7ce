package cluster

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
)

// Quotas and admission policies also answer 403. Only the text tells the authorizer from them.
var authorizerRefusal = regexp.MustCompile(`cannot \w+ resource "|attempting to grant RBAC permissions|can't set finalizers on`)

// MissingPermission returns advice if err is, or wraps, a refusal by the authorizer, and otherwise nil.
func MissingPermission(err error) error {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || refusal.ErrStatus.Code != http.StatusForbidden || !authorizerRefusal.MatchString(refusal.ErrStatus.Message) {
		return nil
	}
	return fmt.Errorf("missing permission, add it to the operator's role: %w", refusal)
}

// IsGone reports whether the object, or even its kind, does not exist.
func IsGone(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }
