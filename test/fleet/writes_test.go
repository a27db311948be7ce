package fleet

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/cespare/xxhash/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// fault is something that befalls one request.
type fault struct {
	name string
	// after lets the API server carry the request out first.
	after bool
	// strike returns false if it found nothing to do harm to. The request is then answered as usual.
	strike func(*replica, http.ResponseWriter) bool
}

func answer(err *apierrors.StatusError) func(*replica, http.ResponseWriter) bool {
	return func(_ *replica, reply http.ResponseWriter) bool { refuse(reply, err); return true }
}

func crash(r *replica, _ http.ResponseWriter) bool {
	r.kill()
	r.start()
	return true
}

func cutOff(_ *replica, reply http.ResponseWriter) bool {
	// Fewer bytes than were promised read as a broken connection.
	reply.Header().Set("Content-Length", "100")
	return true
}

func killGeneration(n int) func(*replica, http.ResponseWriter) bool {
	return func(r *replica, _ http.ResponseWriter) bool {
		family := r.family()
		return len(family) > n && syscall.Kill(family[n][0].PID, syscall.SIGKILL) == nil
	}
}

var (
	errInjected = errors.New("an injected fault")

	kills = []fault{{"kill before a write", false, crash}, {"kill after a write", true, crash}}
	// No Retry-After comes with them, or the client would hide them.
	badReplies = []fault{
		{"409", false, answer(apierrors.NewConflict(schema.GroupResource{}, "", errInjected))},
		{"429", false, answer(apierrors.NewTooManyRequests(errInjected.Error(), 0))},
		{"500", false, answer(apierrors.NewInternalError(errInjected))},
		{"500 after success", true, answer(apierrors.NewInternalError(errInjected))},
		{"time-out", false, answer(apierrors.NewTimeoutError(errInjected.Error(), 0))},
		{"time-out after success", true, answer(apierrors.NewTimeoutError(errInjected.Error(), 0))},
		{"reply lost after success", true, cutOff},
	}
	pythonKills = []fault{{"worker killed", true, killGeneration(0)}, {"keeper killed", true, killGeneration(1)}, {"play killed", true, killGeneration(2)}}
)

// plan puts one of its faults at each request whose number in its step is offset, counting modulo stride.
type plan struct {
	faults         []fault
	stride, offset int
	reads          bool
}

// injector follows a plan through one step. It spares a request that it has seen before, so that the operator can get on.
type injector struct {
	plan
	*replica

	mu        sync.Mutex
	random    *rand.Rand
	seen      map[string]bool
	succeeded map[string]int
}

// Helm writes a record once for each hook. Ansible would make new writes to the status for ever.
var repeats = map[string]int{helm: 6, ansible: 2}

func (p plan) begin(r *replica, random *rand.Rand) {
	i := &injector{plan: p, replica: r, random: rand.New(rand.NewPCG(random.Uint64(), 0)), seen: map[string]bool{}, succeeded: map[string]int{}}
	r.proxy.follow(i.serve)
}

func (i *injector) choose(target string) *fault {
	i.mu.Lock()
	defer i.mu.Unlock()
	occasion := fmt.Sprint(target, " ", i.succeeded[target])
	if i.seen[occasion] || i.succeeded[target] >= repeats[i.w.runtime] {
		return nil
	}
	if i.seen[occasion] = true; len(i.seen)%i.stride != i.offset {
		return nil
	}
	return &i.faults[i.random.IntN(len(i.faults))]
}

func (i *injector) serve(reply http.ResponseWriter, request *http.Request) bool {
	if isWatch(request) || (request.Method == http.MethodGet) != i.reads || strings.HasSuffix(request.URL.Path, "/events") {
		return false
	}
	target := request.Method + " " + request.URL.Path
	f, outcome := i.choose(target), httptest.NewRecorder()
	if f == nil || f.after {
		i.proxy.upstream.ServeHTTP(outcome, request.WithContext(context.WithoutCancel(request.Context())))
		i.mu.Lock()
		i.succeeded[target]++
		i.mu.Unlock()
	}
	if f != nil && f.strike(i.replica, reply) {
		injected.add(i.w, map[bool]string{true: "at a read, "}[i.reads]+f.name)
		if !slices.ContainsFunc(pythonKills, func(k fault) bool { return k.name == f.name }) {
			return true
		}
	}
	for key, values := range outcome.Header() {
		reply.Header()[key] = values
	}
	reply.WriteHeader(outcome.Code)
	_, _ = outcome.Body.WriteTo(reply)
	return true
}

// live takes a resource through an install, an upgrade, a repair, a refused upgrade, its fix and an uninstall.
func (p plan) live(r *replica, name string, random *rand.Rand) {
	w := r.w
	p.begin(r, random)
	a := w.install(name)

	p.begin(r, random)
	a.extra = false
	a.greet("two")
	a.converges()

	p.begin(r, random)
	a.tamper()
	a.converges()

	p.begin(r, random)
	a.port = 99999
	a.greet("three")
	if a.fails("65535"); w.runtime == helm {
		w.until(func() error { return a.runs("two", 80) })
	}
	a.isIntact()

	p.begin(r, random)
	a.port = 81
	a.greet("four")
	a.converges()

	p.begin(r, random)
	w.delete("Web " + name)
	a.goes()
	w.until(r.tidy)
}

// With a fault at every request, back-off would soon take minutes. So a sweep takes this many lives, which share the requests.
const sweep = 4

func plans(runtime string) map[string]plan {
	faults := badReplies
	all := map[string]plan{"reads": {badReplies[1:], 2 * sweep, 3, true}, "replies": {badReplies, sweep, int(*seed % sweep), false}}
	if runtime == ansible {
		faults = slices.Concat(faults, pythonKills)
		all["kills"] = plan{slices.Concat(kills, pythonKills), sweep, 2, false}
	}
	if runtime == helm || *long {
		all[kills[0].name], all[kills[1].name] = plan{kills[:1], 1, 0, false}, plan{kills[1:], 1, 0, false}
	}
	for offset := 0; *long && offset < sweep; offset++ {
		for _, f := range faults {
			all[fmt.Sprint(f.name, " ", offset)] = plan{[]fault{f}, sweep, offset, false}
		}
		all[fmt.Sprint("reads ", offset)] = plan{badReplies[1:], 2 * sweep, 2 * offset, true}
	}
	for n := 0; *long && runtime == helm && n < 16; n++ {
		all[fmt.Sprint("mixed ", n)] = plan{slices.Concat(faults, kills, kills), 2, n % 2, false}
	}
	return all
}

func TestFaultsAtRequests(t *testing.T) {
	t.Parallel()
	for _, runtime := range []string{helm, ansible} {
		for name, p := range plans(runtime) {
			t.Run(runtime+"/"+name, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, runtime)
				if p.live(w.start(), "a", rand.New(rand.NewPCG(*seed, xxhash.Sum64String(name)))); w.faults.Load() == 0 {
					t.Error("no fault was injected")
				}
			})
		}
	}
}
