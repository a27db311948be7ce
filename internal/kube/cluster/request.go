package cluster

import (
	"net/http"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

var paths = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// ReadRequest says what a request asks for, as the API server would read it.
func ReadRequest(r *http.Request) (*request.RequestInfo, error) { return paths.NewRequestInfo(r) }
