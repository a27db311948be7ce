package proxy

import (
	"context"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A run can do without knowing whether the APIs have changed, so it does not wait long for that.
const apisTimeout = 5 * time.Second

// apis remembers what discovery said.
type apis struct {
	resources sync.Map // by API version

	// mu is never held during a request, or one lost reply would stop every run.
	mu  sync.Mutex
	tag string
}

// findResource returns the zero value for a resource that the cluster does not have.
func (s *Server) findResource(ctx context.Context, version, plural string) (metav1.APIResource, error) {
	known, _ := s.apis.resources.Load(version)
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
		s.apis.resources.Store(version, resources)
	}
	if i := slices.IndexFunc(resources, named); i >= 0 {
		return resources[i], nil
	}
	return metav1.APIResource{}, nil
}

// APIs returns a word that changes whenever the cluster's APIs do, or none if the server cannot tell.
func (s *Server) APIs(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, apisTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.target.JoinPath("apis").String(), nil)
	if err != nil {
		return ""
	}
	tag := s.apis.lastTag()
	request.Header.Set("Accept", discovery.AcceptV2)
	request.Header.Set("If-None-Match", tag)
	reply, err := s.plain.RoundTrip(request)
	if err != nil {
		return ""
	}
	defer reply.Body.Close()
	_, _ = io.Copy(io.Discard, reply.Body)
	if reply.StatusCode != http.StatusNotModified {
		tag = reply.Header.Get("ETag")
		s.apis.changed(tag)
	}
	word := strings.Trim(tag, `"`)
	return word[:min(len(word), 32)]
}

func (a *apis) lastTag() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.tag
}

func (a *apis) changed(tag string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.tag = tag
	a.resources.Clear()
}
