package ansible

import (
	"time"

	"github.com/opwright/opwright/internal/kube/status"
	"github.com/opwright/opwright/internal/runtime/controller"
)

// Operator SDK's conditions. Tools wait on their exact words.
const (
	running    = "Running"
	successful = "Successful"
	failure    = "Failure"

	runningMessage = "Running reconciliation"
)

func reportStart(p *controller.Pass) {
	// Operator SDK keeps the last text here, so that its condition is false and says that it succeeded.
	if hasSuccessful(p) {
		p.Status.Rewrite(status.False(successful, running, runningMessage), nil)
	}
	p.Status.Rewrite(status.True(running, running, runningMessage), nil)
}

func reportGaveWay(p *controller.Pass, cause gaveWayError) {
	p.Status.Rewrite(status.False(running, "Waiting", cause.Error()), nil)
}

func reportEnd(p *controller.Pass, o outcome) {
	var result map[string]any
	if c := o.counts; c != nil {
		result = map[string]any{"ansibleResult": map[string]any{
			"ok": int64(c.OK), "changed": int64(c.Changed), "skipped": int64(c.Skipped), "failures": int64(c.Failures),
			"completion": time.Now().UTC().Format("2006-01-02T15:04:05.000000-07:00"),
		}}
	}
	if o.err == nil {
		p.Status.Rewrite(status.True(running, "Successful", "Awaiting next reconciliation"), result)
		p.Status.Rewrite(status.True(successful, "Successful", "Last reconciliation succeeded"), nil)
		p.Status.Rewrite(status.False(failure, "", ""), nil)
		return
	}
	p.Status.Rewrite(status.False(running, running, runningMessage), nil)
	p.Status.Rewrite(status.True(failure, "Failed", o.err.Error()), result)
	if o.counts != nil || hasSuccessful(p) {
		p.Status.Rewrite(status.False(successful, "", ""), nil)
	}
}

func hasSuccessful(p *controller.Pass) bool { return status.Find(p.Latest(), successful).Type != "" }
