package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/opwright/opwright/internal/kit/sandbox"
)

// A period short enough that many periodic passes fit into a rest.
const often = "--reconcile-period=100ms"

// Ports below the range that the kernel hands out, so that no connection takes one between the choice and its use.
var lastPort atomic.Int32

func init() { lastPort.Store(int32(10000 + os.Getpid()%20*1000)) }

func address() string { return fmt.Sprint("127.0.0.1:", lastPort.Add(1)) }

type operator struct {
	*sandbox.Process
	w               *world
	metrics, probes string
}

func (w *world) command(args ...string) *exec.Cmd {
	cmd := exec.Command(program(w.runtime), args...)
	cmd.Dir = w.dir
	cmd.Env = slices.Concat(os.Environ(), []string{"KUBECONFIG=" + w.account.Kubeconfig, "WATCH_NAMESPACE=" + w.ns}, w.env)
	return cmd
}

// start runs the operator. Unless a flag says otherwise it has no periodic passes, so that only events can explain what it does.
func (w *world) start(flags ...string) *operator {
	w.Helper()
	o := &operator{w: w, metrics: address(), probes: address()}
	args := []string{"run", "--reconcile-period=0", "--zap-log-level=debug", "--metrics-bind-address=" + o.metrics, "--health-probe-bind-address=" + o.probes}
	if w.runtime == "ansible-operator" {
		args = append(args, "--proxy-port=0")
	}
	var err error
	o.Process, err = sandbox.Run(w.command(append(args, flags...)...), plane.Dir)
	w.must(err)
	w.operators = append(w.operators, o)
	return o
}

// refuses runs the operator and expects it to stop at once, with a message.
func (w *world) refuses(parts []string, flags ...string) {
	w.Helper()
	o := w.start(flags...)
	select {
	case <-o.Exited():
		if o.Stop() == nil {
			w.Error("the operator exited with status 0")
		}
		w.contains("the operator's output", o.Output(), parts...)
	case <-time.After(patience):
		w.Errorf("the operator did not refuse to start with %q", parts)
	}
}

func (w *world) close() {
	for _, o := range w.operators {
		if o.Kill(); strings.Contains(o.Output(), `"Panic"`) || strings.Contains(o.Output(), "DATA RACE") {
			w.Error("the operator panicked")
		}
	}
	for _, request := range w.requests() {
		if request.Code == http.StatusForbidden && !w.mayBeRefused {
			w.Errorf("the operator asked for more than its role allows: %s", request)
		}
	}
	for i, o := range w.operators {
		if text := o.Output(); w.Failed() {
			w.Logf("the log of operator %d:\n%s", i+1, text[max(0, len(text)-6000):])
		}
	}
}

func (o *operator) fetch(path string) (code int, body string) {
	host := o.probes
	if path == "/metrics" {
		host = o.metrics
	}
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, "http://"+host+path, nil)
	o.w.must(err)
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	return reply.StatusCode, string(text)
}

// probed waits for /readyz to answer with a code, and with all these parts.
func (o *operator) probed(want int, parts ...string) {
	o.w.Helper()
	var code int
	var body string
	err := sandbox.Until(o.w.Context(), patience, func() (bool, error) {
		code, body = o.fetch("/readyz")
		return code == want && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(body, o.w.expand(part)) }), nil
	})
	if err != nil {
		o.w.Fatalf("/readyz answers %d %q, want %d with %q", code, body, want, parts)
	}
}

// metric sums the series that match a regular expression.
func (o *operator) metric(series string) (sum float64) {
	_, text := o.fetch("/metrics")
	for _, match := range regexp.MustCompile(`(?m)^`+series+`.* (\S+)$`).FindAllStringSubmatch(text, -1) {
		value, _ := strconv.ParseFloat(match[1], 64)
		sum += value
	}
	return sum
}

func (o *operator) passes(cause string) int {
	return int(o.metric(`opwright_passes_total\{cause="` + cause))
}

// awaitPasses waits until the operator has made this many more passes.
func (o *operator) awaitPasses(more int) {
	o.w.Helper()
	want := o.passes("") + more
	o.w.until("more passes", func() bool { return o.passes("") >= want })
}

func (w *world) requests() []sandbox.Request {
	requests, err := w.account.Requests()
	w.must(err)
	return requests
}

func (w *world) writes() []sandbox.Request {
	return slices.DeleteFunc(w.requests(), func(r sandbox.Request) bool { return !r.Writes() || strings.HasSuffix(r.Resource, "reviews") })
}

// settles waits until the operator has asked nothing for a while.
func (w *world) settles() {
	w.Helper()
	w.until("the operator falls quiet", func() bool {
		before := len(w.requests())
		time.Sleep(700 * time.Millisecond)
		return len(w.requests()) == before
	})
}

// rests checks that an operator with a short period goes on making passes, and that they cost no request.
func (o *operator) rests() {
	o.w.Helper()
	o.w.settles()
	before := len(o.w.requests())
	o.awaitPasses(8)
	if made := o.w.requests()[before:]; len(made) > 0 {
		o.w.Errorf("requests while idle: %v", made)
	}
}

// restart kills the operator, starts another, and checks that this one has nothing to write.
func (o *operator) restart(flags ...string) *operator {
	o.w.Helper()
	o.w.settles()
	o.Kill()
	before, next := len(o.w.writes()), o.w.start(flags...)
	o.w.until("a start-up pass", func() bool { return next.passes("start-up") > 0 })
	o.w.settles()
	if made := o.w.writes()[before:]; len(made) > 0 {
		o.w.Errorf("writes after a restart: %v", made)
	}
	return next
}
