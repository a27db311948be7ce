package why

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/format/passes"
	"github.com/opwright/opwright/internal/kube/status"
)

func TestOnlyAProgressThatStillHoldsIsShown(t *testing.T) {
	now := time.Now()
	ago := func(seconds time.Duration) time.Time { return now.Add(-seconds * time.Second) }
	running, ready := status.True("Running", "Running", ""), status.True("Ready", "AnsibleReady", "")
	atTask := passes.Progress{State: passes.Running, Since: ago(40), At: ago(29), Task: passes.Task{Name: "Wait", Began: ago(30)}}
	failed := passes.Progress{
		State: passes.BackingOff, Since: ago(2), At: ago(2), Retry: ago(-6), Failure: passes.Failure{Message: "no \x1b[2Jdatabase"},
	}
	for name, c := range map[string]struct {
		condition status.Condition
		progress  passes.Progress
		lastPass  time.Time
		want      string
	}{
		"a run at a slow task":      {running, atTask, ago(100), `at the task "Wait" for 30s`},
		"a run that has ended":      {ready, atTask, ago(40), "Ready, and waiting for nothing"},
		"a retry that is due":       {status.False("Ready", "AnsibleFailed", ""), failed, ago(9), "(in 6s)"},
		"a retry that has begun":    {running, failed, ago(9), "A run is under way. The last run failed: no [2Jdatabase"},
		"a retry that succeeded":    {ready, failed, ago(1), "Ready, and waiting for nothing"},
		"an operator that has died": {running, passes.Progress{State: passes.Running, Since: ago(300), At: ago(299)}, ago(900), "has stopped"},
		"a wait that nobody ended":  {ready, passes.Progress{State: passes.Queued, Since: ago(300), At: ago(299)}, ago(900), "for nothing"},
	} {
		resource := &unstructured.Unstructured{Object: map[string]any{}}
		var update status.Update
		update.Set(c.condition)
		update.Apply(resource, now)
		story := &Story{Progress: &c.progress, Passes: []passes.Pass{{Began: c.lastPass}}}
		story.describe(resource, now)
		var out strings.Builder
		if err := story.Write(&out); err != nil || !strings.Contains(out.String(), c.want) {
			t.Errorf("%s: want %q, got %v and:\n%s", name, c.want, err, &out)
		}
	}
}
