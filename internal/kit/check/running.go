package check

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/opwright/opwright/internal/kit/sandbox"
)

const stopPatience = 5 * time.Second

// running is the operator's process.
type running struct {
	*sandbox.Process
	began   time.Time
	metrics string
}

func (t *trial) start(ctx context.Context) error {
	process, err := t.Start(ctx, t.sandbox.Cluster)
	if err != nil {
		return fmt.Errorf("the operator does not start: %w", err)
	}
	t.running = &running{Process: process, began: time.Now()}
	t.account, err = t.sandbox.Account(ctx, t.Deployment.Namespace, t.Account)
	return err
}

// stop ends the operator's whole process group.
func (t *trial) stop() {
	r := t.running
	if r == nil {
		return
	}
	_ = syscall.Kill(-r.PID(), syscall.SIGTERM)
	_ = sandbox.Until(context.Background(), stopPatience, func() (bool, error) { return syscall.Kill(-r.PID(), 0) != nil, nil })
	_ = syscall.Kill(-r.PID(), syscall.SIGKILL)
	<-r.Exited()
	t.earlierLogs, t.running = t.earlierLogs+r.Output(), nil
}

func (r *running) hasExited() bool {
	if r == nil {
		return true
	}
	select {
	case <-r.Exited():
		return true
	default:
		return false
	}
}

var panicStart = regexp.MustCompile(`(?m)^(panic: |fatal error: )`)

// crash says how the operator has ended, if it has.
func (t *trial) crash() string {
	if t.running == nil || !t.running.hasExited() {
		return ""
	}
	const shown = 8
	output := strings.TrimSpace(t.running.Output())
	lines := strings.Split(output, "\n")
	if at := panicStart.FindStringIndex(output); at != nil {
		lines = strings.Split(output[at[0]:], "\n")
		lines = lines[:min(shown, len(lines))]
	}
	return fmt.Sprintf("the operator has exited (%v). Mend what it printed, and check again:\n%.2000s",
		cmp.Or(t.running.Stop(), errors.New("exit status 0")), strings.Join(lines[max(0, len(lines)-shown):], "\n"))
}

// lastLoggedError reads controller-runtime's log in JSON.
func (t *trial) lastLoggedError() (message string) {
	for text := range strings.Lines(t.running.Output()) {
		var line struct{ Msg, Error string }
		if json.Unmarshal([]byte(text), &line) == nil && line.Msg == "Reconciler error" {
			message = line.Error
		}
	}
	return message
}

// requests are the operator's since some time, less those that only keep a lease.
func (t *trial) requests(since time.Time) []sandbox.Request {
	all, _ := t.account.Requests()
	return slices.DeleteFunc(all, func(r sandbox.Request) bool {
		return r.At.Before(since) || r.Resource == "leases" && r.Code != http.StatusForbidden
	})
}

// How controller-runtime announces its metrics.
var metricsLine = regexp.MustCompile(`Serving metrics server.*"bindAddress": ?"([^"]+)", ?"secure": ?false`)

// activity is what controller-runtime's metrics say.
type activity struct{ passes, busy float64 }

// activity is known only of an operator that says where it serves plain metrics on this machine.
func (r *running) activity(ctx context.Context) (a activity, known bool) {
	if r.metrics == "" && time.Since(r.began) < time.Minute {
		if match := metricsLine.FindStringSubmatch(r.Output()); match != nil {
			if host, port, _ := net.SplitHostPort(match[1]); slices.Contains([]string{"", "0.0.0.0", "127.0.0.1", "localhost"}, host) {
				r.metrics = "http://127.0.0.1:" + port + "/metrics"
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, stopPatience)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, r.metrics, nil)
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return a, false
	}
	defer reply.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, _ := parser.TextToMetricFamilies(reply.Body)
	sum := func(name string) (total float64) {
		for _, metric := range families[name].GetMetric() {
			total += metric.GetCounter().GetValue() + metric.GetGauge().GetValue()
		}
		return total
	}
	return activity{sum("controller_runtime_reconcile_total"), sum("controller_runtime_active_workers")}, families["controller_runtime_reconcile_total"] != nil
}

// settle waits until the operator is not at work, and has made no request for a while.
func (t *trial) settle(ctx context.Context) {
	idleSince := time.Now()
	t.within(ctx, t.patience, func() bool {
		enough := max(time.Second, t.pause*3/2)
		if a, known := t.running.activity(ctx); known && a.busy > 0 {
			idleSince = time.Now()
		} else if known {
			enough = 200 * time.Millisecond
		}
		if recent := t.requests(idleSince); len(recent) > 0 {
			idleSince = recent[len(recent)-1].At.Add(time.Microsecond)
		}
		return time.Since(idleSince) >= enough
	})
}
