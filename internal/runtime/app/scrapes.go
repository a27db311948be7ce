package app

import (
	"context"
	"crypto/sha256"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/opwright/opwright/internal/kube/cluster"
)

const (
	rememberedScrapers = 256
	verdictLifetime    = 30 * time.Second
)

// reviewScrapes asks the API server who scrapes, and whether they may.
// controller-runtime's filter does the same, but links CEL, gRPC and OpenTelemetry: a sixth of the binary.
func reviewScrapes(config *rest.Config, httpClient *http.Client) (server.Filter, error) {
	client, err := cluster.NewTyped(config, httpClient)
	verdicts := cache.NewLRUExpireCache(rememberedScrapers)
	return func(log logr.Logger, next http.Handler) (http.Handler, error) {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			key := sha256.Sum256([]byte(r.Method + " " + r.URL.Path + " " + r.Header.Get("Authorization")))
			code, known := verdicts.Get(key)
			if !known {
				var err error
				if code, err = review(r.Context(), client, r); err != nil {
					log.Info("A scrape could not be reviewed", "problem", err.Error())
				} else {
					verdicts.Add(key, code, verdictLifetime)
				}
			}
			if code != http.StatusOK {
				http.Error(w, http.StatusText(code.(int)), code.(int))
				return
			}
			next.ServeHTTP(w, r)
		}), nil
	}, err
}

func review(ctx context.Context, client cluster.Typed, r *http.Request) (code int, err error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return http.StatusUnauthorized, nil
	}
	who, err := client.Authentication.TokenReviews().Create(ctx, &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
	if err != nil {
		return http.StatusInternalServerError, err
	} else if !who.Status.Authenticated {
		return http.StatusUnauthorized, nil
	}
	user := who.Status.User
	wish := authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Path: r.URL.Path, Verb: strings.ToLower(r.Method)},
	}
	for key, values := range user.Extra {
		wish.Extra[key] = authorizationv1.ExtraValue(values)
	}
	may, err := client.Authorization.SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: wish}, metav1.CreateOptions{})
	if err != nil {
		return http.StatusInternalServerError, err
	} else if !may.Status.Allowed {
		return http.StatusForbidden, nil
	}
	return http.StatusOK, nil
}
