package proxy

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/opwright/opwright/internal/kube/cluster"
)

// apis remembers what discovery said.
type apis struct {
	resources sync.Map // by API version

	mu  sync.Mutex
	tag string
}

// find returns the zero value for a resource that the cluster does not have.
func (a *apis) find(c *cluster.Client, version, plural string) (metav1.APIResource, error) {
	known, _ := a.resources.Load(version)
	resources, _ := known.([]metav1.APIResource)
	named := func(r metav1.APIResource) bool { return r.Name == plural }
	if !slices.ContainsFunc(resources, named) {
		list, err := c.Discovery.ServerResourcesForGroupVersion(version)
		if err != nil {
			return metav1.APIResource{}, client.IgnoreNotFound(err)
		}
		resources = list.APIResources
		a.resources.Store(version, resources)
	}
	if i := slices.IndexFunc(resources, named); i >= 0 {
		return resources[i], nil
	}
	return metav1.APIResource{}, nil
}

// APIs returns a word that changes whenever the cluster's APIs do, or none if the server cannot tell.
func (s *Server) APIs(ctx context.Context) string {
	s.apis.mu.Lock()
	defer s.apis.mu.Unlock()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.target.JoinPath("apis").String(), nil)
	if err != nil {
		return ""
	}
	request.Header.Set("Accept", discovery.AcceptV2)
	request.Header.Set("If-None-Match", s.apis.tag)
	reply, err := s.plain.RoundTrip(request)
	if err != nil {
		return ""
	}
	defer reply.Body.Close()
	if _, _ = io.Copy(io.Discard, reply.Body); reply.StatusCode != http.StatusNotModified {
		s.apis.tag = reply.Header.Get("ETag")
		s.apis.resources.Clear()
	}
	word := strings.Trim(s.apis.tag, `"`)
	return word[:min(len(word), 32)]
}
