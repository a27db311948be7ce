package proxy

import (
	"context"
	"path"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// findResource returns the zero value for a resource that the cluster does not have.
func (s *Server) findResource(ctx context.Context, version, plural string) (metav1.APIResource, error) {
	known, _ := s.apis.Load(version)
	resources, _ := known.([]metav1.APIResource)
	named := func(r metav1.APIResource) bool { return r.Name == plural }
	if !slices.ContainsFunc(resources, named) {
		address := path.Join("/apis", version)
		if version == "v1" {
			address = "/api/v1"
		}
		var list metav1.APIResourceList
		request := s.client.Discovery.RESTClient().Get().AbsPath(address).SetHeader("Accept", runtime.ContentTypeJSON)
		if err := request.Do(ctx).Into(&list); err != nil {
			return metav1.APIResource{}, client.IgnoreNotFound(err)
		}
		resources = list.APIResources
		s.apis.Store(version, resources)
	}
	if i := slices.IndexFunc(resources, named); i >= 0 {
		return resources[i], nil
	}
	return metav1.APIResource{}, nil
}
