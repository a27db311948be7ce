package fleet

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/opwright/opwright/internal/kube/status"
)

// expireWatches answers each watch that resumes as the server does once it has forgotten that position.
func expireWatches(w *world) rule {
	var expired sync.Map
	return func(reply http.ResponseWriter, request *http.Request) bool {
		if !isWatch(request) || request.URL.Query().Has("sendInitialEvents") {
			return false
		}
		if _, again := expired.LoadOrStore(request.URL.Path, true); again {
			return false
		}
		injected.add(w, "watch expired")
		reply.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(reply).Encode(map[string]any{"type": "ERROR", "object": statusOf(apierrors.NewResourceExpired("too old resource version"))})
		return true
	}
}

func TestChangesWhileWatchesAreDown(t *testing.T) {
	onEachRuntime(t, func(w *world) {
		r, a := w.start(), w.install("a")
		for _, expire := range []bool{false, true} {
			// Each change comes alone, so that no other one brings the pass that finds it.
			for _, change := range []func(){a.tamper, func() { a.greet(a.greeting + "-more") }, func() { w.delete("ConfigMap a-extra") }} {
				next := rule(nil)
				if expire {
					next = expireWatches(w)
				}
				lift := r.proxy.withhold(isWatch, next)
				injected.add(w, "watches dropped")
				change()
				lift()
				a.converges()
			}
		}
		a.survives()
	})
}

// An API server does that while it starts.
func TestWatchesRefusedForAMoment(t *testing.T) {
	onEachRuntime(t, func(w *world) {
		r, a := w.start(), w.install("a")
		var listed atomic.Bool
		r.proxy.follow(func(reply http.ResponseWriter, request *http.Request) bool {
			if request.Method != http.MethodGet || !strings.HasSuffix(request.URL.Path, "/configmaps") || listed.Load() {
				return false
			}
			listed.Store(!isWatch(request))
			refuse(reply, apierrors.NewForbidden(schema.GroupResource{}, "", errors.New(`the user cannot watch resource "configmaps"`)))
			return true
		})
		r.proxy.cutWatches()
		injected.add(w, "watches refused")
		w.until(func() error { return expect("a listing being refused", listed.Load(), true) })
		a.survives()
	})
}

func TestChangeBeforeAWatchHasFirstListed(t *testing.T) {
	onEachRuntime(t, func(w *world) {
		r := w.start()
		lift := r.proxy.withhold(func(request *http.Request) bool {
			return request.Method == http.MethodGet && strings.HasSuffix(request.URL.Path, "/configmaps")
		}, nil)
		a := w.install("a")
		injected.add(w, "first listing delayed")
		w.delete("ConfigMap a-extra")
		lift()
		a.survives()
	})
}

// A server that cannot stream a listing gives pages, and the token for the next page can expire.
func TestListingInPages(t *testing.T) {
	t.Parallel()
	w := newWorld(t, helm)
	r := w.start()
	apps := []*app{w.install("a"), w.install("b"), w.install("c")}
	r.kill()
	var expired sync.Map
	r.proxy.follow(func(reply http.ResponseWriter, request *http.Request) bool {
		query := request.URL.Query()
		if query.Has("sendInitialEvents") {
			refuse(reply, apierrors.NewBadRequest("sendInitialEvents is not supported"))
			return true
		}
		if query.Has("continue") {
			if _, again := expired.LoadOrStore(request.URL.Path, true); !again {
				injected.add(w, "page expired")
				refuse(reply, apierrors.NewResourceExpired("the continue token is too old"))
				return true
			}
		}
		if query.Has("limit") {
			query.Set("limit", "1")
			request.URL.RawQuery = query.Encode()
		}
		return false
	})
	for _, a := range apps {
		a.greet("two")
	}
	r.start()
	for _, a := range apps {
		a.survives()
	}
	if w.faults.Load() == 0 {
		t.Error("nothing was listed in pages")
	}
}

// It is not parallel, so no other test is running.
func TestAPIServerRestart(t *testing.T) {
	var apps []*app
	for _, runtime := range []string{helm, ansible} {
		w := newWorld(t, runtime)
		w.newReplica(w.electing()...).start()
		apps = append(apps, w.install("a"))
	}
	for _, a := range apps {
		a.greet("two")
		injected.add(a.world, "API server killed")
	}
	if err := plane.Restart(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, a := range apps {
		a.survives()
	}
}

// webhook lets admit judge each write to the ConfigMap a.
func (w *world) webhook(admit func(*admissionv1.AdmissionResponse)) {
	var called atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(request.Body).Decode(&review); err != nil {
			http.Error(reply, err.Error(), http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if called.Store(true); review.Request.Name == "a" {
			admit(review.Response)
		}
		_ = json.NewEncoder(reply).Encode(review)
	}))
	w.Cleanup(server.Close)
	w.create(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: %[1]s}, webhooks: [{
  name: test.opwright.io, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: %[2]q, caBundle: %[3]s}, timeoutSeconds: 30,
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}},
  rules: [{operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]}]}`,
		w.ns, server.URL, base64.StdEncoding.EncodeToString(authority(server)))
	w.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: probe}}")
	w.until(func() error {
		w.patch("ConfigMap probe", "{data: {asked: x}}")
		return expect("the webhook being in force", called.Load(), true)
	})
}

func TestWebhookThatRefusesForAWhile(t *testing.T) {
	onEachRuntime(t, func(w *world) {
		var refusing atomic.Bool
		w.webhook(func(reply *admissionv1.AdmissionResponse) {
			if refusing.Load() {
				injected.add(w, "webhook refuses")
				reply.Allowed, reply.Result = false, &metav1.Status{Message: "not today", Code: http.StatusBadRequest}
			}
		})
		w.start()
		a := w.install("a")
		refusing.Store(true)
		a.greet("two")
		a.fails("not today")
		refusing.Store(false)
		a.survives()
	})
}

func TestWebhookThatMutates(t *testing.T) {
	onEachRuntime(t, func(w *world) {
		var stamps atomic.Int32
		w.webhook(func(reply *admissionv1.AdmissionResponse) {
			injected.add(w, "webhook mutates")
			reply.PatchType = new(admissionv1.PatchTypeJSONPatch)
			reply.Patch = fmt.Appendf(nil, `[{"op": "add", "path": "/data/stamp", "value": "%d"}]`, stamps.Add(1))
		})
		w.start()
		a := w.install("a")
		a.greet("two")
		a.survives()
	})
}

func TestNamespaceBeingDeleted(t *testing.T) {
	onEachRuntime(t, func(w *world) {
		w.start()
		a := w.install("a")
		a.greet("two")
		w.delete("Namespace " + w.ns)
		injected.add(w, "namespace deleted")
		a.goes()
		w.until(func() error { return expect("the namespace being there", w.get("Namespace "+w.ns) != nil, false) })
	})
}

func TestForegroundDeletionWhileDown(t *testing.T) {
	onEachRuntime(t, func(w *world) {
		r, a := w.start(), w.install("a")
		r.kill()
		w.deleteInForeground("a")
		injected.add(w, "foreground deletion while down")
		w.until(func() error { return expect("the number of Secrets", len(w.list("Secret", "")), 0) })
		r.start()
		a.goes()
	})
}

func TestResourceRecreatedUnderItsName(t *testing.T) {
	onEachRuntime(t, func(w *world) {
		r, a := w.start(), w.install("a")
		w.delete("Web a")
		a.goes()
		w.install("a")
		injected.add(w, "resource recreated")

		// Here the operator sees its dependents go but no deletion, and then another resource of the same name.
		lift := r.proxy.withhold(func(request *http.Request) bool { return strings.HasSuffix(request.URL.Path, "/webs") }, expireWatches(w))
		w.until(r.rests)
		w.patch("Web a", "{metadata: {finalizers: null}}")
		w.delete("Web a")
		collected := func() error {
			return expect("the objects", len(w.list("Secret", ""))+len(w.list("ConfigMap", ""))+len(w.list("Service", "")), 0)
		}
		// A repair that began while the record was there may yet put an object back, for a moment.
		w.until(func() error { return errors.Join(collected(), r.rests(), collected()) })
		a = w.newApp("a")
		injected.add(w, "resource recreated unseen")
		lift()
		a.survives()
	})
}

func TestDeletionDuringAnInstall(t *testing.T) {
	onEachRuntime(t, func(w *world) {
		r, deleted := w.start(), make(chan struct{})
		reached := make(chan struct{})
		arrive := sync.OnceFunc(func() { close(reached) })
		r.proxy.follow(func(_ http.ResponseWriter, request *http.Request) bool {
			if request.Method == http.MethodPost && strings.HasSuffix(request.URL.Path, "/priorityclasses") {
				arrive()
				select {
				case <-deleted:
				case <-request.Context().Done():
				}
			}
			return false
		})
		a := w.newApp("a")
		w.until(func() error { return expect("the install being under way", isClosed(reached), true) })
		w.delete("Web a")
		injected.add(w, "deleted during the install")
		close(deleted)
		a.goes()
	})
}

// Only a read tells whether an apply creates its object, which then needs an owner.
func TestApplyWhileReadsFail(t *testing.T) {
	t.Parallel()
	w := newWorld(t, ansible)
	var once sync.Once
	w.start().proxy.follow(func(reply http.ResponseWriter, request *http.Request) (refused bool) {
		// The operator's own reads have a time limit, and the role's none.
		if request.Method == http.MethodGet && strings.HasSuffix(request.URL.Path, "/configmaps/a") && request.URL.Query().Has("timeout") {
			once.Do(func() {
				refused = true
				injected.add(w, "500 at the read before an apply")
				refuse(reply, apierrors.NewInternalError(errInjected))
			})
		}
		return refused
	})
	a := w.install("a")
	w.must(expect("the faults", w.faults.Load(), 1))
	w.must(expect("the owners", len(a.own("ConfigMap").GetOwnerReferences()), 1))
	a.survives()
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// A record is a Secret, which holds 1 MiB.
func TestReleaseTooLargeToStore(t *testing.T) {
	t.Parallel()
	w := newWorld(t, helm)
	w.start()
	a := w.install("a")
	noise := make([]byte, 900<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	w.patch("Web a", "{spec: {greeting: two, ballast: %q}}", base64.StdEncoding.EncodeToString(noise))
	injected.add(w, "release too large")
	a.fails("a Secret holds at most")
	w.must(a.runs("one", 80))
	w.must(expect("Deployed", status.Find(a.own("Web"), "Deployed").Status, "True"))
	w.patch("Web a", "{spec: {greeting: one, ballast: null}}")
	a.survives()
}
