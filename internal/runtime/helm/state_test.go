package helm

import (
	"testing"
	"time"

	"github.com/opwright/opwright/internal/runtime/helm/records"
)

func TestDecide(t *testing.T) {
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	failed := func(s *situation, ago time.Duration, attempts int) *records.Failure {
		s.inputs = "bad"
		s.failure = &records.Failure{Basis: records.Basis{Inputs: "bad"}, At: now.Add(-ago), Attempts: attempts, Reason: upgradeError}
		return s.failure
	}
	for _, c := range []struct {
		why string
		// change starts from a release that is deployed as wanted.
		change func(*situation)
		want   action
		after  time.Duration
	}{
		{"nothing changed", func(*situation) {}, rest, 0},
		{"a new resource", func(s *situation) { *s = situation{now: now, inputs: "good"} }, release, 0},
		{"other inputs", func(s *situation) { s.inputs = "other" }, release, 0},
		{"a rotation", func(s *situation) { s.rotation = "1" }, release, 0},
		{"a certificate is due", func(s *situation) { s.basis.RenewAt = now }, release, 0},
		{"a certificate will be due", func(s *situation) { s.basis.RenewAt = now.Add(time.Hour) }, rest, time.Hour},
		{"unreadable inputs leave what is deployed", func(s *situation) { s.inputs = "" }, holdBack, time.Minute},

		{"an edit does not cut an operation short", func(s *situation) { s.progress, s.inputs = pending, "other" }, resume, 0},
		{"nor does a broken chart", func(s *situation) { s.progress, s.inputs = pending, "" }, resume, 0},
		{"a failure is undone before the next attempt", func(s *situation) { s.progress, s.inputs = failedUnclean, "other" }, cleanUp, 0},
		{"a helm command is running", func(s *situation) { s.progress, s.abandonedAt = foreignPending, now.Add(time.Hour) }, awaitClient, time.Hour},
		{"a helm command was killed", func(s *situation) { s.progress, s.abandonedAt = foreignPending, now }, unlock, 0},

		{"records are tidied before they are built on", func(s *situation) { s.untidy, s.inputs = true, "other" }, tidy, 0},
		{"someone else's records are not tidied", func(s *situation) { s.untidy, s.owned = true, false }, adopt, 0},
		{"the helm CLI dropped the state", func(s *situation) { s.basis = records.Basis{} }, adopt, 0},
		{"a restored release is taken over even while its upgrade is held back", func(s *situation) { failed(s, 0, 1); s.owned = false }, adopt, 0},
		{"a failed adoption backs off", func(s *situation) {
			f := failed(s, 0, 1)
			f.Early, f.Reason, s.owned = true, reconcileError, false
		}, holdBack, time.Second},

		{"a failure backs off", func(s *situation) { failed(s, 5*time.Second, 1) }, holdBack, 15 * time.Second},
		{"twice as long the second time", func(s *situation) { failed(s, 0, 2) }, holdBack, 40 * time.Second},
		{"a refused dry run backs off like any upgrade", func(s *situation) { failed(s, 0, 1).Early = true }, holdBack, 20 * time.Second},
		{"it is tried again in time", func(s *situation) { failed(s, 20*time.Second, 1) }, release, 0},
		{"a corrected spec is tried at once", func(s *situation) { failed(s, 0, 9); s.inputs = "better" }, release, 0},
		{"so is a new annotation", func(s *situation) { failed(s, 0, 9); s.options = "true" }, release, 0},
		{"and so is the same once the obstacle is deleted", func(s *situation) { failed(s, 0, 9); s.obstacleChanged = true }, release, 0},
		{"but not twice in one pass", func(s *situation) { failed(s, 0, 9); s.obstacleChanged, s.attempted = true, true }, holdBack, time.Second},
		{"going back to the deployed spec needs no revision", func(s *situation) { failed(s, 0, 1); s.inputs = "good" }, rest, 0},
		{"unless the rollback failed", func(s *situation) { failed(s, 0, 1); s.inputs, s.lingering = "good", true }, release, 0},

		{"a lookup changed", func(s *situation) { s.surroundingsChanged = true }, compare, 0},
		{"and it shows in the render", func(s *situation) { s.surroundingsChanged, s.compared, s.rendersDifferently = true, true, true }, release, 0},
		{"it changed again during the pass", func(s *situation) { s.surroundingsChanged, s.compared = true, true }, rest, time.Second},
	} {
		s := situation{now: now, deployed: true, owned: true, basis: records.Basis{Inputs: "good"}, inputs: "good"}
		c.change(&s)
		want := decision{action: c.want}
		if c.after > 0 {
			want.until = now.Add(c.after)
		}
		if got := decide(s); got != want {
			t.Errorf("%s: decided %v, want %v", c.why, got, want)
		}
	}
}
