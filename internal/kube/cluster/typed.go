package cluster

import (
	"context"
	"errors"
	"net/http"

	authorization "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	authenticationv1 "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorizationv1 "k8s.io/client-go/kubernetes/typed/authorization/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// Typed serves some built-in kinds over protobuf. It is not for watches.
// A whole clientset would add megabytes to each runtime.
type Typed struct {
	Core           corev1.CoreV1Interface
	Coordination   coordinationv1.CoordinationV1Interface
	Authentication authenticationv1.AuthenticationV1Interface
	Authorization  authorizationv1.AuthorizationV1Interface
	Discovery      discovery.DiscoveryInterface
}

// NewTyped shares one connection among them.
func NewTyped(config *rest.Config, httpClient *http.Client) (t Typed, err error) {
	var errs [5]error
	t.Core, errs[0] = corev1.NewForConfigAndClient(config, httpClient)
	t.Coordination, errs[1] = coordinationv1.NewForConfigAndClient(config, httpClient)
	t.Authentication, errs[2] = authenticationv1.NewForConfigAndClient(config, httpClient)
	t.Authorization, errs[3] = authorizationv1.NewForConfigAndClient(config, httpClient)
	t.Discovery, errs[4] = discovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	return t, errors.Join(errs[:]...)
}

// May asks the API server whether this client is allowed something.
func (t Typed) May(ctx context.Context, wish authorization.ResourceAttributes) (bool, error) {
	review, err := t.Authorization.SelfSubjectAccessReviews().Create(ctx,
		&authorization.SelfSubjectAccessReview{Spec: authorization.SelfSubjectAccessReviewSpec{ResourceAttributes: &wish}}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}
