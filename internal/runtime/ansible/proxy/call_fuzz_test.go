package proxy

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/opwright/opwright/internal/kube/cluster"
)

func FuzzPaths(f *testing.F) {
	verbs := []string{"get", "list", "watch"}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(metav1.APIResourceList{APIResources: []metav1.APIResource{
			{Name: "pods", Kind: "Pod", Namespaced: true, Verbs: verbs}, {Name: "namespaces", Kind: "Namespace", Verbs: verbs},
		}})
	}))
	defer server.Close()
	client := &cluster.Client{Typed: cluster.Typed{Discovery: discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1})}}
	for _, seed := range []string{
		"/", "/api/v1/namespaces/a", "/api/v1/namespaces/a/status", "/api/v1/namespaces/a/pods/b/exec", "/api/v1/watch/pods",
		"/apis/a/v1/namespaces/a/pods/b?dryRun=All", "/api/v1/pods?fieldSelector=metadata.name%3Da", "//api//v1/pods/",
	} {
		f.Add(http.MethodGet, seed)
		f.Add(http.MethodPatch, seed)
	}
	f.Fuzz(func(t *testing.T, method, target string) {
		address, err := url.ParseRequestURI(target)
		if err != nil {
			return
		}
		call, _ := (&Server{client: client}).classify(&http.Request{Method: method, URL: address})
		if call == nil {
			return
		}
		reads := method == http.MethodGet || method == http.MethodHead
		if call.Writes() == reads || call.Kind == "Namespace" && call.Namespace != "" || strings.Contains(call.Namespace+call.Name, "/") {
			t.Errorf("%s %s is taken for %+v", method, target, call)
		}
	})
}
