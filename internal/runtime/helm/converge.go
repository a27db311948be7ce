package helm

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"helm.sh/helm/v4/pkg/release/common"

	"github.com/opwright/opwright/internal/runtime/helm/records"
)

// The longest pass resumes, cleans up, adopts, upgrades and rolls back, with tidying in between. That is far fewer actions.
const maxActions = 50

// converger looks at a release, takes the one action that decide picks, and looks again.
type converger struct {
	backend *backend
	parts

	// inputs are read once a pass, and inputsErr says why there are none.
	inputs    *inputs
	inputsErr error
	tidyErr   error
	// These three are what the pass has found or done so far.
	rendersDifferently, compared, attempted bool
}

// converge says what is not ready.
func (c *converger) converge() (notReady string, err error) {
	if err := c.pass.checkResource(); err != nil {
		return "", err
	}
	if err := c.history.refresh(); err != nil {
		return "", err
	}
	defer c.pass.Dependents.Prepare(c.pass.ctx, c.pass.kind.feed, c.history.known.refs)()
	for range maxActions {
		s, err := c.observe()
		if err != nil {
			return "", err
		}
		next := decide(s)
		if next.action == rest || next.action == holdBack {
			return c.maintain(s, next)
		}
		if err := c.act(next); err != nil {
			return "", err
		}
	}
	return "", errors.New("the release's records keep changing: look for another client that writes them")
}

func (c *converger) observe() (s situation, err error) {
	if err := c.history.refresh(); err != nil {
		return s, err
	}
	k := c.history.known
	if c.inputs == nil && c.inputsErr == nil {
		c.inputs, c.inputsErr = c.pass.inputs()
	}
	s = situation{
		now: time.Now(), progress: k.progress, abandonedAt: k.abandonedAt, deployed: k.deployed > 0, owned: k.owned,
		basis: k.basis, lingering: k.lingering, options: c.pass.options(),
		rendersDifferently: c.rendersDifferently, compared: c.compared, attempted: c.attempted,
	}
	if k.progress != finished {
		return s, nil
	}
	untidy, err := c.history.isUntidy()
	s.untidy = untidy && c.tidyErr == nil
	if err != nil || c.inputs == nil {
		return s, err
	}
	// A rotation is asked for by a new value, so taking the annotation away asks for none.
	c.inputs.rotation = cmp.Or(c.pass.Annotation(rotateAnnotation), k.basis.Rotation)
	s.inputs, s.rotation, s.failure = c.inputs.digest, c.inputs.rotation, k.failure
	if early := c.backend.earlyFailure; early != nil && early.Basis.Inputs == s.inputs {
		s.failure = early
	}
	if s.failure != nil && s.failure.Basis.Inputs == s.inputs {
		if s.obstacleChanged, err = c.obstacleChanged(s.failure); err != nil {
			return s, err
		}
	}
	// With other inputs, what the deployed revision read is of no interest, and failing to read it must not hold up a correction.
	if s.inputs == k.basis.Inputs {
		s.surroundingsChanged, err = changedSince(c.pass, k.basis.Surroundings)
	}
	return s, err
}

func (c *converger) obstacleChanged(f *records.Failure) (bool, error) {
	for _, ref := range f.Blockers {
		if seen, err := c.pass.seen(ref); seen == nil {
			return true, err
		}
	}
	return changedSince(c.pass, f.Basis.Surroundings)
}

func (c *converger) act(next decision) error {
	switch next.action {
	case tidy:
		// Records that cannot be tidied, as at a quota, must not keep the release from being upgraded or repaired.
		c.tidyErr = c.history.tidy()
		if isInterruption(c.tidyErr) {
			return c.tidyErr
		}
		return nil
	case adopt:
		return c.attempt(func() error { return c.drafter.adopt(c.inputs) })
	case compare:
		c.compared = true
		return c.attempt(func() (err error) {
			c.rendersDifferently, err = c.drafter.rendersDifferently(c.inputs)
			return err
		})
	case release:
		c.attempted, c.compared, c.rendersDifferently = true, true, false
		return c.attempt(func() error {
			_, err := c.begin()
			return err
		})
	}
	latest, err := c.history.load(c.history.known.latest)
	if err != nil {
		return err
	}
	switch next.action {
	case resume:
		return c.operations.resume(latest, c.inputs)
	case cleanUp:
		return c.operations.cleanUp(latest)
	case awaitClient:
		c.pass.recheckAt(next.until)
		return waiting{"ReleaseBusy", fmt.Sprintf("revision %d is %s by another helm client", latest.Release.Version, latest.Status())}
	}
	c.pass.Warn("Interrupted", "Revision %d was left %s", latest.Release.Version, latest.Status())
	latest.Release.SetStatus(common.StatusFailed, "Interrupted")
	return c.history.save(latest)
}

// begin is the one way in which an install or an upgrade starts, in a pass and in a preview.
func (c *converger) begin() (*revision, error) {
	// Records go when their resource does, and the news of that may come first. Installing again would draw new credentials.
	if c.history.known.latest == 0 && c.pass.wasDeployed() && !c.pass.DryRun {
		if err := c.pass.Confirm(c.pass.ctx); err != nil {
			return nil, err
		}
	}
	next, err := c.drafter.draft(c.inputs)
	if err != nil {
		return nil, err
	}
	if err := c.operations.begin(next); err != nil {
		return nil, err
	}
	c.backend.earlyFailure = nil
	return next, nil
}

// attempt runs a step that stores nothing unless it succeeds. Its failure is kept for decide to hold the next one back.
func (c *converger) attempt(step func() error) error {
	err := step()
	if err == nil || isInterruption(err) {
		return err
	}
	// These are Operator SDK's reasons: one for a release that cannot be rendered, and one for a refused object.
	reason := reconcileError
	if _, refused := errors.AsType[blockedError](err); refused {
		reason = upgradeError
	}
	if c.history.known.deployed == 0 {
		reason = installError
	}
	failure := c.pass.newFailure(c.backend.earlyFailure, c.inputs.basis(), reason, err)
	failure.Early = true
	c.backend.earlyFailure, c.attempted = failure, true
	return nil
}

// maintain keeps up what is deployed, also while a newer revision is held back.
func (c *converger) maintain(s situation, next decision) (notReady string, err error) {
	var held error
	var failure *records.Failure
	switch {
	case next.action == rest:
		c.backend.earlyFailure = nil
		c.pass.recheckAt(next.until)
	case c.inputsErr != nil && s.deployed:
		held = heldBack{&records.Failure{Reason: reconcileError, Message: c.inputsErr.Error()}, next.until}
	case c.inputsErr != nil:
		held = heldBack{&records.Failure{Reason: installError, Message: c.inputsErr.Error()}, next.until}
	default:
		held, failure = heldBack{s.failure, next.until}, s.failure
	}
	if !s.deployed || !s.owned {
		return "the release is not installed yet", held
	}
	c.pass.reportDeployed(c.history.known.deployed)
	pruneErr := c.operations.prune()
	notReady, err = (&repairer{pass: c.pass, history: c.history, applier: c.applier, failure: failure}).repair()
	if held != nil {
		return notReady, held
	}
	return notReady, errors.Join(c.tidyErr, pruneErr, err)
}
