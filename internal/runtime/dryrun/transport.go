// Package dryrun turns every write to a cluster into a dry run, and tells what the writes would have done.
package dryrun

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/kube/redact"
)

// Recorder keeps the effects of the writes that go through its transports.
type Recorder struct {
	// Pretends is for a pass that builds on its own writes, as a role does. It then reads an object as it has written it,
	// and its commands in pods seem to succeed.
	Pretends bool

	mu      sync.Mutex
	effects []effect
	notes   []string
	secrets redact.Secrets
}

// effect has nil for an object that does not exist.
type effect struct {
	address
	before, after *unstructured.Unstructured
}

// Reset forgets the effects so far, except the write to a resource whose pass is to see it.
func (r *Recorder) Reset(resource *unstructured.Unstructured) {
	r.mu.Lock()
	defer r.mu.Unlock()
	isOther := func(e effect) bool {
		return !r.Pretends || e.after == nil || kube.RefTo(e.after).ID() != kube.RefTo(resource).ID()
	}
	r.effects, r.notes = slices.DeleteFunc(r.effects, isOther), nil
	for i := range r.effects {
		r.effects[i].after = resource.DeepCopy()
		// By the time of a real run, the operator has written a status.
		if resource.Object["status"] == nil {
			r.effects[i].after.Object["status"] = map[string]any{}
		}
	}
}

func (r *Recorder) note(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.notes, text) {
		r.notes = append(r.notes, text)
	}
}

// Wrap is for a rest.Config.
func (r *Recorder) Wrap(next http.RoundTripper) http.RoundTripper { return transport{r, next} }

type transport struct {
	*Recorder
	next http.RoundTripper
}

func (t transport) RoundTrip(in *http.Request) (*http.Response, error) {
	info, err := infoOf(in)
	switch {
	case err != nil:
		return nil, err
	case t.Pretends && isAnsiblesExec(in, info):
		t.note("Each request for pods/exec was refused, because it has no dry run. Its task was told of success with no output")
		return pretendExec(in), nil
	case in.Header.Get("Upgrade") != "" || slices.Contains([]string{"exec", "attach", "portforward", "proxy"}, info.Subresource):
		t.note("A request for " + info.Resource + "/" + info.Subresource + " was refused, because it has no dry run")
		return nil, errors.New("a plan makes no request that has no dry run")
	case in.Method == http.MethodGet || in.Method == http.MethodHead:
		if object, wasWritten := t.pretended(info); wasWritten && info.Verb == "get" {
			return replyWith(in, info, object)
		}
		if info.Resource == "secrets" && info.Verb != "watch" {
			return t.readSecrets(in)
		}
		return t.next.RoundTrip(in)
	}
	w := &write{transport: t, RequestInfo: info, request: in.Clone(in.Context())}
	if in.Body != nil {
		defer in.Body.Close()
		if w.body, err = io.ReadAll(in.Body); err != nil {
			return nil, err
		}
	}
	if object := decode(w.body); info.Verb == "create" && info.Subresource == "" && object != nil {
		info.Name = object.GetName()
	}
	if before, wasWritten := t.pretended(info); wasWritten {
		return w.rewrite(before)
	}
	return w.try()
}

// infoOf looks past the prefix that a cluster behind a gateway has.
func infoOf(in *http.Request) (*request.RequestInfo, error) {
	bare := in.Clone(in.Context())
	if start := apiRoot.FindStringIndex(in.URL.Path); start != nil {
		bare.URL.Path = in.URL.Path[start[0]:]
	}
	return cluster.ReadRequest(bare)
}

var apiRoot = regexp.MustCompile(`/apis?/`)

type write struct {
	transport
	*request.RequestInfo
	request *http.Request
	body    []byte
}

func (w *write) try() (*http.Response, error) {
	query := w.request.URL.Query()
	query.Set("dryRun", metav1.DryRunAll)
	w.request.URL.RawQuery = query.Encode()
	sent := w.body
	// The API server takes a deletion's options from its body, if it has one, and then ignores the query.
	if w.request.Method == http.MethodDelete {
		sent = nil
	}
	w.request.Body, w.request.ContentLength, w.request.GetBody = io.NopCloser(bytes.NewReader(sent)), int64(len(sent)), nil
	w.request.Header.Set("Accept", runtime.ContentTypeJSON)
	w.request.Header.Del("Accept-Encoding")
	before := w.current()
	reply, text, err := w.send(w.request)
	if err != nil || w.Subresource != "" && w.Subresource != "scale" || strings.HasSuffix(w.Resource, "reviews") {
		return reply, err
	}
	if w.isHypothetical(reply, text, before) {
		if text, err = w.simulate(before); err != nil {
			return nil, err
		}
		reply.StatusCode, reply.Status, reply.Body, reply.ContentLength = http.StatusOK, "200 OK", io.NopCloser(bytes.NewReader(text)), -1
		reply.Header.Del("Content-Length")
	}
	if reply.StatusCode < http.StatusMultipleChoices {
		w.record(before, decode(text))
	}
	return reply, nil
}

// isHypothetical reports whether the server refused for a reason that would not hold for the operator's real write.
func (w *write) isHypothetical(reply *http.Response, text []byte, before *unstructured.Unstructured) bool {
	if w.Verb == "deletecollection" || w.Verb == "patch" && before == nil && !w.applies() || w.Verb == "delete" && before == nil {
		return false
	}
	// With serviceAccount, the real write is made as the same account, and is refused too.
	asAccount := strings.HasPrefix(w.request.Header.Get("Impersonate-User"), "system:serviceaccount:")
	if reply.StatusCode == http.StatusForbidden && !asAccount &&
		cluster.MissingPermission(cluster.Refusal(strings.ReplaceAll(string(text), `\"`, `"`))) != nil {
		w.note("You may not write all of these, so the API server has neither checked them nor added its defaults")
		return true
	}
	// Its namespace, or the object itself, would have been made by now.
	return reply.StatusCode == http.StatusNotFound && before == nil
}

func (w *write) applies() bool {
	return strings.HasPrefix(w.request.Header.Get("Content-Type"), string(types.ApplyYAMLPatchType))
}

func (t transport) send(out *http.Request) (*http.Response, []byte, error) {
	reply, err := t.next.RoundTrip(out)
	if err != nil {
		return nil, nil, err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	reply.Body = io.NopCloser(bytes.NewReader(text))
	return reply, text, err
}

func (w *write) current() *unstructured.Unstructured {
	if w.Verb == "create" || w.Name == "" {
		return nil
	}
	read := w.request.Clone(w.request.Context())
	read.Method, read.Body, read.ContentLength, read.URL.RawQuery = http.MethodGet, nil, 0, ""
	if reply, text, err := w.send(read); err == nil && reply.StatusCode == http.StatusOK { //nolint:bodyclose // send has
		return decode(text)
	}
	return nil
}

func decode(text []byte) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	if json.Unmarshal(text, &object.Object) != nil {
		return nil
	}
	return object
}

// simulate does what the API server would, less its defaults and checks.
func (w *write) simulate(before *unstructured.Unstructured) ([]byte, error) {
	if w.Verb == "delete" {
		return before.MarshalJSON()
	}
	media := w.request.Header.Get("Content-Type")
	if strings.HasPrefix(media, runtime.ContentTypeProtobuf) {
		typed, _, err := scheme.Codecs.UniversalDeserializer().Decode(w.body, nil, nil)
		if err != nil {
			return nil, err
		}
		return json.Marshal(typed)
	}
	sent, err := yaml.YAMLToJSON(w.body)
	if object := decode(sent); before == nil && object != nil {
		object.SetUID(uuid.NewUUID())
		return object.MarshalJSON()
	} else if err != nil || w.Verb != "patch" {
		return sent, err
	}
	old, _ := before.MarshalJSON()
	if strings.HasPrefix(media, string(types.JSONPatchType)) {
		patch, err := jsonpatch.DecodePatch(sent)
		if err != nil {
			return nil, err
		}
		return patch.Apply(old)
	} else if typed, err := scheme.Scheme.New(before.GroupVersionKind()); err == nil && !strings.HasPrefix(media, string(types.MergePatchType)) {
		return strategicpatch.StrategicMergePatch(old, sent, typed)
	}
	return jsonpatch.MergePatch(old, sent)
}

func (w *write) record(before, after *unstructured.Unstructured) {
	switch w.Verb {
	case "deletecollection":
		w.note("Several " + path.Join(w.Namespace, w.Resource) + " would be deleted at once")
		return
	case "delete":
		after = nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.addSecretsOf(before)
	w.addSecretsOf(after)
	e := effect{before: before, after: after}
	if w.Subresource == "" {
		e.address = addressOf(w.RequestInfo)
	}
	if i := w.indexOf(e.address); i >= 0 {
		w.effects[i].after = after
	} else if before != nil || after != nil {
		w.effects = append(w.effects, e)
	}
}
