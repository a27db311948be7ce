package proxy

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
)

// Call is a request for objects of a kind that is stored, and what came of it.
type Call struct {
	// Ref has no name for a list.
	kube.Ref
	// Verb is as in RBAC.
	Verb, Subresource, Selector string
	// Manager is the field manager that the API server records for this client.
	Manager string
	DryRun  bool
	// Sent is the body of a write, if it is an object or a part of one.
	Sent *unstructured.Unstructured

	// Code is the reply's status.
	Code int
	// Objects are those of the reply. A deletion has none.
	Objects []*unstructured.Unstructured
	// Replaced is the very version that a write to the owner itself changed, if that is known.
	Replaced *unstructured.Unstructured

	path string
	// hasTail says that the path goes on after the subresource, where a gateway might resolve ".." to another object.
	hasTail bool
}

// Writes reports whether the call asks for a change.
func (c *Call) Writes() bool { return c.Verb != "get" && c.Verb != "list" }

// isStream reports whether a request may rightly go on for as long as its run does.
func isStream(r *http.Request) bool {
	info, err := cluster.ReadRequest(r)
	if err != nil {
		return false
	}
	var follows bool
	values := r.URL.Query()["follow"]
	_ = runtime.Convert_Slice_string_To_bool(&values, &follows, nil)
	return info.Verb == "watch" || info.Subresource == "log" && follows || r.Header.Get("Upgrade") != ""
}

// classify returns nil for a request that is only passed on: discovery, streams, and kinds such as reviews.
func (s *Server) classify(r *http.Request) (*Call, error) {
	info, err := cluster.ReadRequest(r)
	if err != nil || !info.IsResourceRequest || info.Verb == "watch" || info.Verb == "" ||
		slices.Contains([]string{"log", "exec", "attach", "portforward", "proxy"}, info.Subresource) {
		return nil, nil
	}
	version := schema.GroupVersion{Group: info.APIGroup, Version: info.APIVersion}.String()
	resource, err := s.findResource(r.Context(), version, info.Resource)
	if err != nil || !sets.New(resource.Verbs...).HasAll("get", "list", "watch") {
		return nil, err
	}
	query := r.URL.Query()
	agent, _, _ := strings.Cut(r.UserAgent(), "/")
	call := &Call{
		Ref:  kube.Ref{APIVersion: version, Kind: resource.Kind, Name: info.Name},
		Verb: info.Verb, Subresource: info.Subresource, Selector: query.Get("labelSelector"),
		Manager: cmp.Or(query.Get("fieldManager"), agent), DryRun: query.Has("dryRun"),
		path: r.URL.Path, hasTail: len(info.Parts) > 3,
	}
	if resource.Namespaced {
		call.Namespace = info.Namespace
	}
	return call, nil
}
