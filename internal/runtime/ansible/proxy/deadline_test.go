package proxy

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/opwright/opwright/internal/kube/cluster"
)

// lossySession has a network on which every reply is lost. It knows only of ConfigMaps so far.
func lossySession(t *testing.T) *Session {
	lose := roundTripper(func(r *http.Request) (*http.Response, error) {
		<-r.Context().Done()
		return nil, r.Context().Err()
	})
	target := &url.URL{Scheme: "http", Host: "127.0.0.1"}
	typed, err := cluster.NewTyped(&rest.Config{Host: target.String(), QPS: -1}, &http.Client{Transport: lose})
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{client: &cluster.Client{Typed: typed}, target: target, plain: lose, upgrade: lose}
	session := s.Open(Run{Marks: true}, idleObserver{})
	s.apis.Store("v1", []metav1.APIResource{
		{Name: "configmaps", Kind: "ConfigMap", Namespaced: true, Verbs: []string{"get", "list", "watch"}},
	})
	return session
}

type idleObserver struct{}

func (idleObserver) Before(*Call)             {}
func (idleObserver) After(*Call)              {}
func (idleObserver) Mandate() context.Context { return context.Background() }

func TestOnlyStreamsOutlastALostReply(t *testing.T) {
	const run, namespace = time.Hour, "/api/v1/namespaces/a"
	for request, want := range map[string]time.Duration{
		"GET /version":                                    requestTimeout,
		"GET /apis/apps/v1/deployments":                   requestTimeout,
		"GET " + namespace + "/configmaps/b":              requestTimeout,
		"POST " + namespace + "/configmaps":               requestTimeout,
		"PUT " + namespace + "/configmaps/b":              requestTimeout,
		"GET " + namespace + "/pods/b/log?follow=False":   requestTimeout,
		"GET " + namespace + "/services/b/proxy/healthz":  requestTimeout,
		"GET " + namespace + "/pods/b/log?follow=True":    run,
		"GET " + namespace + "/configmaps?watch=true":     run,
		"GET " + namespace + "/pods/b/exec?command=sleep": run,
	} {
		synctest.Test(t, func(t *testing.T) {
			session := lossySession(t)
			defer time.AfterFunc(run, session.Close).Stop()
			method, target, _ := strings.Cut(request, " ")
			sent, reply := httptest.NewRequest(method, target, io.NopCloser(strings.NewReader("{}"))), httptest.NewRecorder()
			if strings.Contains(target, "/exec") {
				sent.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}}
			}
			began := time.Now()
			session.serve(reply, sent)
			if took := time.Since(began); took != want || reply.Code != http.StatusServiceUnavailable {
				t.Errorf("%s got status %d after %s, want 503 after %s", request, reply.Code, took, want)
			}
		})
	}
}
