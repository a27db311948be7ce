package fleet

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// proxy stands between a replica and the API server, on loopback.
type proxy struct {
	upstream http.Handler
	rule     atomic.Pointer[rule]

	mu sync.Mutex
	// open ends when the watches that are open now are cut.
	open context.Context
	cut  context.CancelFunc
}

// rule answers a request in the server's place, or returns false.
type rule func(http.ResponseWriter, *http.Request) bool

var silence = log.New(io.Discard, "", 0)

func newProxy(r *replica) *proxy {
	target, err := url.Parse(plane.Config.Host)
	r.w.must(err)
	upstream := httputil.NewSingleHostReverseProxy(target)
	upstream.ErrorLog, upstream.ErrorHandler = silence, func(http.ResponseWriter, *http.Request, error) { hangUp() }
	upstream.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(plane.Config))
	r.w.must(err)
	p := &proxy{upstream: upstream, cut: func() {}}
	p.cutWatches()
	server := httptest.NewUnstartedServer(p)
	server.EnableHTTP2, server.Config.ErrorLog = true, silence
	server.StartTLS()
	r.w.Cleanup(func() { r.close(); server.CloseClientConnections(); server.Close() })

	config, err := clientcmd.LoadFromFile(r.kubeconfig)
	r.w.must(err)
	for _, cluster := range config.Clusters {
		cluster.Server, cluster.CertificateAuthorityData = server.URL, authority(server)
	}
	r.kubeconfig = filepath.Join(r.home, "kubeconfig")
	r.w.must(clientcmd.WriteToFile(*config, r.kubeconfig))
	return p
}

func authority(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

func (p *proxy) ServeHTTP(reply http.ResponseWriter, request *http.Request) {
	p.mu.Lock()
	open := p.open
	p.mu.Unlock()
	if rule := p.rule.Load(); rule != nil && *rule != nil && (*rule)(reply, request) {
		return
	}
	if isWatch(request) {
		ctx, cancel := context.WithCancel(request.Context())
		defer cancel()
		defer context.AfterFunc(open, cancel)()
		// The proxy aborts a reply that it cannot finish, unless it has no server. A watch must end cleanly to be resumed.
		request = request.WithContext(context.WithValue(ctx, http.ServerContextKey, nil))
	}
	p.upstream.ServeHTTP(reply, request)
}

func (p *proxy) follow(rule rule) { p.rule.Store(&rule) }

func (p *proxy) cutWatches() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
	p.open, p.cut = context.WithCancel(context.Background())
}

// withhold cuts the watches, and leaves the chosen requests unanswered until the returned function is called.
// Next is then the rule. Of those requests the watches go on, and the rest are dropped.
func (p *proxy) withhold(chosen func(*http.Request) bool, next rule) (lift func()) {
	lifted := make(chan struct{})
	p.follow(func(reply http.ResponseWriter, request *http.Request) bool {
		if chosen(request) {
			select {
			case <-lifted:
			case <-request.Context().Done():
			}
			if !isWatch(request) {
				hangUp()
			}
			return next != nil && next(reply, request)
		}
		return false
	})
	p.cutWatches()
	return func() {
		p.follow(next)
		close(lifted)
	}
}

// partition is an outage in which nothing answers.
func (p *proxy) partition() (lift func()) {
	return p.withhold(func(*http.Request) bool { return true }, nil)
}

func isWatch(request *http.Request) bool { return request.URL.Query().Has("watch") }

func hangUp() { panic(http.ErrAbortHandler) }

func statusOf(err *apierrors.StatusError) metav1.Status {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return status
}

func refuse(reply http.ResponseWriter, err *apierrors.StatusError) {
	reply.Header().Set("Content-Type", "application/json")
	reply.WriteHeader(int(err.Status().Code))
	_ = json.NewEncoder(reply).Encode(statusOf(err))
}
