package proxy

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
)

const (
	// Twice what the API server takes.
	maxBody = 6 << 20
	// A longer reply is passed on unread.
	maxReply = 16 << 20

	// The API server itself gives up on a request after a minute. Only a reply that was lost takes longer.
	requestTimeout = time.Minute
)

func (s *Session) roundTrip(in, out *http.Request) (*http.Response, error) {
	call, err := s.server.classify(in)
	if err != nil {
		return nil, err
	}
	if err := s.impersonate(out, call); err != nil {
		return nil, err
	}
	var reply *http.Response
	switch {
	case out.Header.Get("Upgrade") != "":
		reply, err = s.server.upgrade.RoundTrip(out)
	case call == nil:
		reply, err = s.server.plain.RoundTrip(out)
	default:
		reply, err = s.exchange(call, out)
	}
	if err == nil && s.Account != "" && reply.StatusCode == http.StatusForbidden {
		s.accountRefused.Store(true)
	}
	return reply, err
}

// exchange sends a request for objects, and shows it to the observer.
func (s *Session) exchange(call *Call, out *http.Request) (*http.Response, error) {
	send := func() (*http.Response, error) { return s.server.plain.RoundTrip(out) }
	if call.Writes() {
		// A write that was sent is seen through, even if its run is killed.
		ctx, cancel := context.WithTimeout(s.observer.Mandate(), requestTimeout)
		defer cancel()
		w, err := s.newWrite(call, out.WithContext(ctx))
		if err != nil {
			return nil, err
		}
		if send = w.send; call.Verb == "create" && call.Subresource == "" {
			send = w.sendCreate
		}
	}
	s.observe(Observer.Before, call)
	defer s.observe(Observer.After, call)
	reply, err := send()
	if err == nil {
		err = call.read(reply)
	}
	if err != nil {
		call.Code = http.StatusServiceUnavailable
		return nil, err
	}
	return reply, nil
}

// read takes the objects out of a reply, and leaves its body to be read again.
func (c *Call) read(reply *http.Response) error {
	text, err := io.ReadAll(io.LimitReader(reply.Body, maxReply))
	if err != nil {
		reply.Body.Close()
		return err
	}
	rest := io.Reader(reply.Body)
	if len(text) < maxReply {
		rest = http.NoBody
	}
	reply.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(text), rest), reply.Body}

	var object unstructured.Unstructured
	if c.Code = reply.StatusCode; c.Code >= 300 || strings.HasPrefix(c.Verb, "delete") || json.Unmarshal(text, &object.Object) != nil {
		return nil
	}
	if object.GetKind() == c.Kind {
		c.Objects = append(c.Objects, &object)
	} else if items, _ := object.Object["items"].([]any); object.GetKind() == c.Kind+"List" {
		for _, item := range items {
			if content, ok := item.(map[string]any); ok {
				// The items of a built-in kind do not say what they are.
				content["apiVersion"], content["kind"] = c.APIVersion, c.Kind
				c.Objects = append(c.Objects, &unstructured.Unstructured{Object: content})
			}
		}
	}
	return nil
}

func readBody(r *http.Request) ([]byte, error) {
	if r.Body == nil {
		return nil, nil
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	if len(body) > maxBody {
		return nil, apierrors.NewRequestEntityTooLargeError("no object can be this large")
	}
	return body, err
}
