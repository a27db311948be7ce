package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// Refusal rebuilds the authorizer's refusal from a stored message.
func Refusal(message string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: http.StatusForbidden, Message: message}}
}

// A webhook or a policy may refuse with any status code, so only the text tells that it did.
var admissionRefusal = regexp.MustCompile(`^admission webhook ".*" denied the request|ValidatingAdmissionPolicy '.*' .*denied request`)

// IsDenial reports whether admission refused an object for its content.
func IsDenial(err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && admissionRefusal.MatchString(refusal.ErrStatus.Message)
}

// IsTransient reports whether the same request may well succeed in a moment.
func IsTransient(err error) bool {
	if IsDenial(err) {
		return false
	}
	if _, unanswered := errors.AsType[*url.Error](err); unanswered {
		return true
	}
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.ErrUnexpectedEOF) ||
		apierrors.IsConflict(err) || apierrors.IsTooManyRequests(err) || apierrors.IsUnauthorized(err) ||
		apierrors.IsResourceExpired(err) || apierrors.IsServerTimeout(err) || apierrors.IsTimeout(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsInternalError(err)
}

// IsGone reports whether the object, or even its kind, does not exist.
func IsGone(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }
