package e2e

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

func authority(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

// webhook lets admit judge each write of a resource in the test's namespace.
func (w *world) webhook(resource string, admit func(*unstructured.Unstructured, *admissionv1.AdmissionResponse)) {
	var called atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		var review admissionv1.AdmissionReview
		var object unstructured.Unstructured
		if err := json.NewDecoder(request.Body).Decode(&review); err != nil || object.UnmarshalJSON(review.Request.Object.Raw) != nil {
			http.Error(reply, "not an admission review", http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if called.Store(true); object.GetName() != "probe" {
			admit(&object, review.Response)
		}
		if review.Response.Patch != nil {
			review.Response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		}
		_ = json.NewEncoder(reply).Encode(review)
	}))
	w.Cleanup(server.Close)
	w.create(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: $NS}, webhooks: [{
	  name: test.opwright.io, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: %q, caBundle: %s},
	  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
	  rules: [{operations: [CREATE, UPDATE], apiGroups: ["*"], apiVersions: ["*"], resources: [%s, serviceaccounts]}]}]}`,
		server.URL, base64.StdEncoding.EncodeToString(authority(server)), resource))
	w.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: probe}}")
	w.until("the webhook is in force", func() bool {
		w.patch("ServiceAccount probe", "{automountServiceAccountToken: false}")
		return called.Load()
	})
}

// intercept puts a proxy before the API server for the operators that start from now on.
// After each write that the server has carried out, wrote may act before the operator hears of it.
func (w *world) intercept(wrote func(*http.Request)) {
	config, err := clientcmd.LoadFromFile(w.account.Kubeconfig)
	w.must(err)
	target, err := url.Parse(plane.Config.Host)
	w.must(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(plane.Config))
	w.must(err)
	proxy.ErrorHandler = func(reply http.ResponseWriter, _ *http.Request, _ error) { reply.WriteHeader(http.StatusBadGateway) }
	proxy.ModifyResponse = func(reply *http.Response) error {
		if reply.Request.Method != http.MethodGet && reply.StatusCode < 300 && !reply.Request.URL.Query().Has("dryRun") &&
			!strings.HasSuffix(reply.Request.URL.Path, "/events") {
			wrote(reply.Request)
		}
		return nil
	}
	server := httptest.NewUnstartedServer(proxy)
	server.EnableHTTP2 = true
	server.StartTLS()
	w.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	for _, cluster := range config.Clusters {
		cluster.Server, cluster.CertificateAuthorityData = server.URL, authority(server)
	}
	path := filepath.Join(w.TempDir(), "kubeconfig")
	w.must(clientcmd.WriteToFile(*config, path))
	w.env = append(w.env, "KUBECONFIG="+path)
}
