package proxy

import (
	"bytes"
	"cmp"
	"io"
	"mime"
	"net/http"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/transport"
)

const pinAttempts = 5

// write is a call that changes something. Its body goes as it came, unless it has to be edited.
type write struct {
	*Session
	call    *Call
	request *http.Request
	media   string
	body    []byte
}

func (s *Session) newWrite(call *Call, request *http.Request) (w *write, err error) {
	w = &write{Session: s, call: call, request: request}
	if w.body, err = readBody(request); err != nil {
		return nil, err
	}
	w.media, _, _ = mime.ParseMediaType(request.Header.Get("Content-Type"))
	if call.Verb == "create" || call.Verb == "update" || call.Verb == "patch" {
		call.Sent = w.decode()
	}
	return w, nil
}

// decode gives nil for a body that is no object. If it should be one, the API server says what is wrong.
func (w *write) decode() *unstructured.Unstructured {
	var content map[string]any
	if w.media == runtime.ContentTypeProtobuf {
		typed, _, err := scheme.Codecs.UniversalDeserializer().Decode(w.body, nil, nil)
		if err != nil {
			return nil
		}
		content, _ = runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	} else if text, err := yaml.ToJSON(w.body); err != nil || json.Unmarshal(text, &content) != nil {
		return nil
	}
	if content == nil {
		return nil
	}
	return &unstructured.Unstructured{Object: content}
}

func (w *write) send() (*http.Response, error) {
	if w.call.Subresource != "" {
		return w.sendBody(w.body)
	}
	marked, err := w.marked()
	switch {
	case err != nil:
		return nil, err
	case w.call.Ref == w.Owner.Ref && (w.call.Verb == "patch" || w.call.Verb == "update"):
		return w.sendToOwner(marked)
	}
	return w.sendObject(marked)
}

// readTarget reads the object as whoever writes it. With an account, the operator itself may have no right to.
func (w *write) readTarget() (*unstructured.Unstructured, error) {
	read := w.server.client.Core.RESTClient().Get().AbsPath(w.call.path).SetHeader("Accept", runtime.ContentTypeJSON)
	if w.Account != "" {
		read.SetHeader(transport.ImpersonateUserHeader, w.Account)
	}
	text, err := read.DoRaw(w.request.Context())
	if err != nil {
		return nil, err
	}
	live := &unstructured.Unstructured{}
	if err := json.Unmarshal(text, &live.Object); err != nil {
		return nil, err
	}
	return live, nil
}

// sendToOwner ties the write to a version that it has read, or its reply could hide someone else's edit.
func (w *write) sendToOwner(marked *unstructured.Unstructured) (*http.Response, error) {
	for range pinAttempts {
		live, err := w.server.client.Find(w.request.Context(), w.call.Ref)
		if err != nil || live == nil {
			break
		}
		w.call.Replaced = live
		if w.call.Sent == nil || w.call.Sent.GetResourceVersion() != "" {
			// A JSON patch cannot be pinned so simply, and a pinned write need not be.
			return w.sendObject(marked)
		}
		pinned := cmp.Or(marked, w.call.Sent).DeepCopy()
		pinned.SetResourceVersion(live.GetResourceVersion())
		reply, err := w.sendObject(pinned)
		if err != nil || reply.StatusCode != http.StatusConflict {
			return reply, err
		}
		reply.Body.Close()
	}
	w.call.Replaced = nil
	return w.sendObject(marked)
}

// sendObject sends an edited object or, given nil, the body as it came.
func (w *write) sendObject(object *unstructured.Unstructured) (*http.Response, error) {
	if object == nil {
		return w.sendBody(w.body)
	}
	body, err := json.Marshal(object.Object)
	if err != nil {
		return nil, err
	}
	if w.call.Verb != "patch" {
		w.request.Header.Set("Content-Type", runtime.ContentTypeJSON)
		defer w.request.Header.Set("Content-Type", w.media)
	}
	return w.sendBody(body)
}

func (w *write) sendBody(body []byte) (*http.Response, error) {
	request := w.request.Clone(w.request.Context())
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	request.Body, request.ContentLength, request.TransferEncoding = http.NoBody, int64(len(body)), nil
	if len(body) > 0 {
		request.Body, _ = request.GetBody()
	}
	return w.server.plain.RoundTrip(request)
}
