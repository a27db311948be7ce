package helm

import (
	"time"

	"github.com/opwright/opwright/internal/runtime/controller"
	"github.com/opwright/opwright/internal/runtime/helm/records"
)

const (
	// With these, attempts that change the cluster come at 0, 20 and 60 seconds plus their own time.
	firstReleaseRetry = 20 * time.Second
	firstRenderRetry  = time.Second
)

// action is the next thing to do for a release.
type action string

const (
	resume      action = "take the pending revision further"
	awaitClient action = "leave another helm client to finish"
	unlock      action = "fail the revision that another helm client abandoned"
	cleanUp     action = "undo what the failed revision did"
	tidy        action = "bring the records in order"
	adopt       action = "take over the deployed revision"
	holdBack    action = "wait before the next attempt"
	release     action = "start a revision"
	compare     action = "render the deployed revision against today's cluster"
	rest        action = "keep the deployed revision"
)

// progress is how the latest revision stands.
type progress uint8

const (
	finished       progress = iota // or there is none
	pending                        // ours, and under way
	failedUnclean                  // failed, and what it did is not undone yet
	foreignPending                 // under way, or abandoned, by another helm client
)

// situation is all that the next action depends on.
type situation struct {
	now time.Time

	// What the records say.
	progress progress
	// abandonedAt is when another client's pending revision counts as abandoned.
	abandonedAt time.Time
	deployed    bool
	// owned says that the release has been taken over by this resource.
	owned  bool
	untidy bool
	// basis is the deployed revision's. It has no inputs until that is adopted.
	basis records.Basis
	// lingering says that a rollback failed, so the objects may be those of no revision.
	lingering bool
	failure   *records.Failure

	// What is wanted. Inputs is empty if the chart or the values cannot be read.
	inputs, rotation, options string

	// What has changed in the cluster: something that the deployed revision read, or that the failure came from.
	surroundingsChanged, obstacleChanged bool

	// What this pass has found or done already.
	rendersDifferently, compared, attempted bool
}

// decision is an action and, for one that ends the pass, when to look again.
type decision struct {
	action action
	until  time.Time
}

// decide has no side effect. What is under way comes before what is wanted, so that a hook is never cut short.
func decide(s situation) decision {
	switch {
	case s.progress == pending:
		return decision{action: resume}
	case s.progress == foreignPending && s.now.Before(s.abandonedAt):
		return decision{awaitClient, s.abandonedAt}
	case s.progress == foreignPending:
		return decision{action: unlock}
	case s.progress == failedUnclean:
		return decision{action: cleanUp}
	case s.owned && s.untidy:
		return decision{action: tidy}
	case s.inputs == "":
		return decision{holdBack, s.now.Add(time.Minute)}
	}
	retryAt := s.retryAt()
	held := s.now.Before(retryAt)
	switch {
	case s.deployed && (!s.owned || s.basis.Inputs == "") && (!held || !s.failure.Early):
		return decision{action: adopt}
	case held:
		return decision{holdBack, retryAt}
	case s.outOfDate() && !s.attempted:
		return decision{action: release}
	case s.surroundingsChanged && !s.compared:
		return decision{action: compare}
	case s.outOfDate() || s.surroundingsChanged:
		// Something changed again during this pass. The next one takes that up, so that no pass goes on for ever.
		return decision{rest, s.now.Add(firstRenderRetry)}
	}
	return decision{rest, s.basis.RenewAt}
}

func (s situation) outOfDate() bool {
	renewalDue := !s.basis.RenewAt.IsZero() && !s.now.Before(s.basis.RenewAt)
	return !s.deployed || s.basis.Inputs != s.inputs || s.basis.Rotation != s.rotation || renewalDue || s.lingering ||
		s.rendersDifferently
}

// retryAt is when the last failure may be tried again. It is zero if anything about that failure has changed.
func (s situation) retryAt() time.Time {
	f := s.failure
	if f == nil || f.Basis.Inputs != s.inputs || f.Basis.Rotation != s.rotation || f.Options != s.options {
		return time.Time{}
	}
	first := firstReleaseRetry
	// An upgrade that its dry run refused has stored nothing either, but each attempt costs the API server as much.
	if f.Early && !f.Costly && f.Reason != upgradeError {
		first = firstRenderRetry
	}
	due := f.At.Add(controller.Backoff(first, f.Attempts))
	switch {
	case s.attempted && (s.obstacleChanged || !s.now.Before(due)):
		return s.now.Add(firstRenderRetry)
	case s.obstacleChanged:
		return time.Time{}
	}
	return due
}
