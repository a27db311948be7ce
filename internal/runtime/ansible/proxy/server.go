// Package proxy lets runs reach the API server as the operator or a tenant's account, marks what they create, and tells what they touch.
//
// It caches nothing, so a run always reads its own writes.
package proxy

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/opwright/opwright/internal/kube/cluster"
)

// MetricsPath is where runs post their metrics.
const MetricsPath = "/opwright/metrics"

// Server is the proxy of all runs.
type Server struct {
	client  *cluster.Client
	target  *url.URL
	plain   http.RoundTripper
	upgrade http.RoundTripper
	metrics http.Handler
	address string
	servers []*http.Server
	// apis has what discovery said of each API version since the last run began.
	apis sync.Map
	// sessions goes by the digest of a token, so that the time of a look-up tells nothing.
	sessions sync.Map
}

// Start listens on a loopback port, or on any if that is zero.
func Start(config *rest.Config, client *cluster.Client, port int, metrics http.Handler) (s *Server, err error) {
	s = &Server{client: client, metrics: metrics}
	if s.target, _, err = rest.DefaultServerUrlFor(config); err != nil {
		return nil, err
	}
	if s.plain, err = rest.TransportFor(config); err != nil {
		return nil, err
	}
	// exec and its kin take over the connection, which HTTP/2 does not allow.
	http1 := rest.CopyConfig(config)
	http1.NextProtos = []string{"http/1.1"}
	if s.upgrade, err = rest.TransportFor(http1); err != nil {
		return nil, err
	}
	s.address, err = s.listen(port, MetricsPath, true)
	return s, err
}

// ServeMetrics also takes metrics at /metrics on another port.
func (s *Server) ServeMetrics(port int) error {
	_, err := s.listen(port, "/metrics", false)
	return err
}

func (s *Server) listen(port int, metricsPath string, forward bool) (address string, err error) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return "", err
	}
	server := &http.Server{ReadHeaderTimeout: 30 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch session := s.session(r); {
		case session == nil:
			refuse(w, apierrors.NewUnauthorized("only a live run may use the operator's proxy, with the credential in its kubeconfig"))
		case r.URL.Path == metricsPath:
			s.metrics.ServeHTTP(w, r)
		case forward:
			session.serve(w, r)
		default:
			http.NotFound(w, r)
		}
	})}
	s.servers = append(s.servers, server)
	go func() { _ = server.Serve(listener) }()
	return listener.Addr().String(), nil
}

// Stop closes the listeners and all connections.
func (s *Server) Stop() {
	for _, server := range s.servers {
		_ = server.Close()
	}
}

func (s *Server) session(r *http.Request) *Session {
	_, password, _ := r.BasicAuth()
	token := cmp.Or(password, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	found, _ := s.sessions.Load(sha256.Sum256([]byte(token)))
	session, _ := found.(*Session)
	return session
}

func (s *Server) admit(session *Session) {
	session.Token = rand.Text()
	s.sessions.Store(sha256.Sum256([]byte(session.Token)), session)
}

func (s *Server) dismiss(session *Session) { s.sessions.Delete(sha256.Sum256([]byte(session.Token))) }

func refuse(w http.ResponseWriter, refusal *apierrors.StatusError) {
	status := refusal.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status)
}
