package dryrun

import (
	"bytes"
	"crypto/sha1"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// address names an object as a request does.
type address struct {
	schema.GroupResource
	namespace, name string
}

func addressOf(info *request.RequestInfo) address {
	a := address{schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}, info.Namespace, info.Name}
	// A namespace's own path looks as if it were in itself, but that of its creation does not.
	if a.GroupResource == (schema.GroupResource{Resource: "namespaces"}) {
		a.namespace = ""
	}
	return a
}

// pretended returns an object as the writes so far would have left it, which is nil after a deletion.
func (r *Recorder) pretended(info *request.RequestInfo) (object *unstructured.Unstructured, wasWritten bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := r.indexOf(addressOf(info)); i >= 0 && info.Subresource == "" {
		return r.effects[i].after, true
	}
	return nil, false
}

// indexOf finds an earlier write, if the recorder pretends that it took place.
func (r *Recorder) indexOf(a address) int {
	return slices.IndexFunc(r.effects, func(e effect) bool { return r.Pretends && a.name != "" && e.address == a })
}

// rewrite is for an object that the plan has written before. The API server would start from another version of it.
func (w *write) rewrite(before *unstructured.Unstructured) (*http.Response, error) {
	if before == nil && w.Verb != "create" && !w.applies() {
		return replyWith(w.request, w.RequestInfo, nil)
	} else if before != nil && w.Verb == "create" {
		return refusal(w.request, apierrors.NewAlreadyExists(addressOf(w.RequestInfo).GroupResource, w.Name))
	}
	text, err := w.simulate(before)
	if err != nil {
		return nil, err
	}
	w.record(before, decode(text))
	return replyWith(w.request, w.RequestInfo, decode(text))
}

func replyWith(in *http.Request, info *request.RequestInfo, object *unstructured.Unstructured) (*http.Response, error) {
	if object == nil {
		return refusal(in, apierrors.NewNotFound(addressOf(info).GroupResource, info.Name))
	}
	return jsonReply(in, http.StatusOK, object)
}

func refusal(in *http.Request, cause *apierrors.StatusError) (*http.Response, error) {
	status := cause.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return jsonReply(in, int(status.Code), status)
}

func jsonReply(in *http.Request, code int, body any) (*http.Response, error) {
	text, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		Request: in, StatusCode: code, Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}},
		Body: io.NopCloser(bytes.NewReader(text)), ContentLength: int64(len(text)),
	}, nil
}

// isAnsiblesExec goes by the protocol that Python's client asks for.
func isAnsiblesExec(in *http.Request, info *request.RequestInfo) bool {
	protocols := in.Header.Get("Sec-WebSocket-Protocol")
	return info.Subresource == "exec" && strings.Contains(protocols, remotecommand.StreamProtocolV4Name)
}

// A pipeline that counts the lines of no output gives 0, as on the sandbox.
var counts = regexp.MustCompile(`\|\s*wc -[lcw]\s*$`)

// pretendExec answers as a pod would whose command printed nothing and succeeded. Nothing is sent to the cluster.
func pretendExec(in *http.Request) *http.Response {
	// RFC 6455 has this constant and the frames: binary ones, whose first byte is here a channel, and the closing one.
	accept := sha1.Sum([]byte(in.Header.Get("Sec-WebSocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
	frame := func(channel byte, text string) []byte {
		return append([]byte{0x82, byte(1 + len(text)), channel}, text...)
	}
	frames := append(frame(remotecommand.StreamErr, `{"metadata":{},"status":"Success"}`), 0x88, 0)
	if counts.MatchString(strings.Join(in.URL.Query()["command"], " ")) {
		frames = append(frame(remotecommand.StreamStdOut, "0\n"), frames...)
	}
	header := http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}}
	header.Set("Sec-WebSocket-Accept", base64.StdEncoding.EncodeToString(accept[:]))
	header.Set("Sec-WebSocket-Protocol", remotecommand.StreamProtocolV4Name)
	connection := struct {
		io.ReadCloser
		io.Writer
	}{io.NopCloser(bytes.NewReader(frames)), io.Discard}
	return &http.Response{
		Request: in, StatusCode: http.StatusSwitchingProtocols, ProtoMajor: 1, ProtoMinor: 1, Header: header, Body: connection,
	}
}
