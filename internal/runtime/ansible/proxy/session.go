package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/opwright/opwright/internal/runtime/dependents"
)

// Observer is told of a run's requests for objects, one call at a time.
type Observer interface {
	Before(*Call)
	After(*Call)
	// Mandate ends when the resource may pass to another replica. No write is sent after that.
	Mandate() context.Context
}

// Run says for whom a session's requests are made.
type Run struct {
	Owner dependents.Owner
	// Account is the user that its requests are made as. It is empty where that is the operator.
	Account string
	// Marks says that what it creates is marked as the owner's.
	Marks bool
}

// Session is one run's use of the proxy.
type Session struct {
	Run
	Token string

	server   *Server
	observer Observer
	ctx      context.Context
	cancel   context.CancelFunc

	accountRefused atomic.Bool

	observing sync.Mutex
	// Each request holds this for reading, so that Close can wait for all.
	active sync.RWMutex
}

// Open admits a run.
func (s *Server) Open(run Run, observer Observer) *Session {
	session := &Session{Run: run, server: s, observer: observer}
	session.ctx, session.cancel = context.WithCancel(context.Background())
	// A kind may have been defined anew, with another scope or name.
	s.apis.Clear()
	s.admit(session)
	return session
}

// Close cuts the run's streams and waits for its writes, so that none lands after the next run has looked.
func (s *Session) Close() {
	s.server.dismiss(s)
	s.cancel()
	s.active.Lock()
	defer s.active.Unlock()
	s.observer = nil
}

// URL has the credential in it, because kubectl and helm send no other over plain HTTP.
func (s *Session) URL() string { return "http://run:" + s.Token + "@" + s.server.address }

// MetricsURL takes the token as a bearer's.
func (s *Session) MetricsURL() string { return "http://" + s.server.address + MetricsPath }

// Kubeconfig leads to the proxy, and names no namespace.
func (s *Session) Kubeconfig() []byte {
	named := func(kind string, fields map[string]string) []any {
		return []any{map[string]any{"name": "run", kind: fields}}
	}
	text, _ := json.Marshal(map[string]any{
		"apiVersion": "v1", "kind": "Config", "current-context": "run",
		"clusters": named("cluster", map[string]string{"server": s.URL()}),
		"users":    named("user", map[string]string{"token": s.Token}),
		"contexts": named("context", map[string]string{"cluster": "run", "user": "run"}),
	})
	return text
}

var silence = log.New(io.Discard, "", 0)

func (s *Session) serve(w http.ResponseWriter, r *http.Request) {
	s.active.RLock()
	defer s.active.RUnlock()
	if s.ctx.Err() != nil {
		refuse(w, apierrors.NewUnauthorized("the run has ended"))
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	if !isStream(r) {
		ctx, cancel = context.WithTimeout(ctx, requestTimeout)
		defer cancel()
	}
	r = r.WithContext(ctx)
	(&httputil.ReverseProxy{
		Rewrite: func(out *httputil.ProxyRequest) {
			out.SetURL(s.server.target)
			out.Out.Header.Del("Authorization")
			// The replies are read here too: the transport unpacks them, and Kubernetes' clients all take JSON.
			out.Out.Header.Del("Accept-Encoding")
			if strings.Contains(r.Header.Get("Accept"), "vnd.kubernetes.protobuf") {
				out.Out.Header.Set("Accept", withoutProtobuf(r.Header.Get("Accept")))
			}
		},
		Transport: roundTripper(func(out *http.Request) (*http.Response, error) { return s.roundTrip(r, out) }),
		ErrorLog:  silence,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			refusal, ok := errors.AsType[*apierrors.StatusError](err)
			if !ok {
				refusal = apierrors.NewServiceUnavailable("the operator's proxy got no answer from the API server: " + err.Error())
			}
			refuse(w, refusal)
		},
	}).ServeHTTP(w, r)
}

func withoutProtobuf(accept string) string {
	return strings.ReplaceAll(accept, "application/vnd.kubernetes.protobuf", "application/json")
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (s *Session) observe(tell func(Observer, *Call), call *Call) {
	s.observing.Lock()
	defer s.observing.Unlock()
	tell(s.observer, call)
}
