package helm

import (
	"cmp"
	"time"

	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/kube/status"
	"github.com/opwright/opwright/internal/runtime/controller"
	"github.com/opwright/opwright/internal/runtime/helm/records"
)

const (
	// With these, attempts that change the cluster come at 0, 20 and 60 seconds plus their own time.
	firstReleaseRetry = 20 * time.Second
	firstRenderRetry  = time.Second
)

// release installs or upgrades if the inputs call for it. After it, r.known is current unless it was interrupted.
func (r *run) release() error {
	in, err := r.inputs()
	if err != nil {
		return heldBack{&records.Failure{Reason: r.earlyReason(), Message: err.Error()}, time.Now().Add(time.Minute)}
	}
	if held, err := r.heldBack(in); held != nil || err != nil {
		return cmp.Or(err, held)
	}
	next, err := r.plan(in)
	if next == nil && err == nil {
		return r.lookAhead()
	}
	if err == nil {
		err = r.begin(next)
	}
	if cluster.IsTransient(err) || isWaiting(err) {
		return err
	} else if err != nil {
		// Nothing was stored, so only this process knows of the failure.
		r.known.failure = r.newFailure(r.known.failure, in.basis(), r.earlyReason(), err)
		r.known.failure.Early = true
	} else if err := r.catchUp(); err != nil {
		return err
	}
	if held, err := r.heldBack(in); held != nil || err != nil {
		return cmp.Or(err, held)
	}
	if r.known.failure != nil {
		// The failure's lookups have moved on already.
		return heldBack{r.known.failure, time.Now().Add(firstRenderRetry)}
	}
	return r.lookAhead()
}

// earlyReason is Operator SDK's for a failure before any write.
func (r *run) earlyReason() string {
	if r.known.deployed == 0 {
		return installError
	}
	return reconcileError
}

// heldBack returns the last failure while nothing about it has changed and its next attempt is not due.
func (r *run) heldBack(in *inputs) (held, err error) {
	f := r.known.failure
	if f == nil || f.Basis.Inputs != in.digest || f.Basis.Rotation != in.rotation || f.Options != r.options() {
		return nil, nil
	}
	if changed, err := r.changedSince(f.Basis.Surroundings); changed || err != nil {
		return nil, err
	}
	due := f.At.Add(controller.Backoff(firstReleaseRetry, f.Attempts))
	if f.Early {
		due = f.At.Add(controller.Backoff(firstRenderRetry, f.Attempts))
	}
	if time.Now().Before(due) {
		return heldBack{f, due}, nil
	}
	return nil, nil
}

func (r *run) options() string {
	return r.Annotation(upgradeForceAnnotation) + r.Annotation(hookTimeoutAnnotation)
}

func (r *run) newFailure(last *records.Failure, basis records.Basis, reason string, cause error) *records.Failure {
	f := &records.Failure{
		Basis: basis, Options: r.options(), Attempts: 1, At: time.Now(), Reason: reason,
		Message: status.Shorten(r.clean(cause).Error()), Permission: cluster.MissingPermission(cause) != nil,
	}
	if last != nil && last.Basis.Inputs == basis.Inputs {
		f.Attempts += last.Attempts
	}
	return f
}

// plan returns the revision to release, or nil if the deployed one will do.
func (r *run) plan(in *inputs) (*revision, error) {
	if r.known.deployed > 0 && r.known.basis.Inputs == "" {
		if err := r.adopt(in); err != nil {
			return nil, err
		}
	}
	basis := r.known.basis
	if r.known.deployed == 0 || basis.Inputs != in.digest || basis.Rotation != in.rotation || isDue(basis.RenewAt) {
		return r.draft(in)
	}
	changed, err := r.changedSince(basis.Surroundings)
	if changed && err == nil {
		changed, err = r.rendersDifferently(in)
	}
	if err != nil {
		return nil, err
	} else if changed {
		return r.draft(in)
	}
	return nil, nil
}

func isDue(when time.Time) bool { return !when.IsZero() && !time.Now().Before(when) }

// lookAhead follows what the deployed revision was made from, which a render in this pass may have changed.
func (r *run) lookAhead() error {
	if !r.known.basis.RenewAt.IsZero() {
		r.recheckAt(r.known.basis.RenewAt)
	}
	changed, err := r.changedSince(r.known.basis.Surroundings)
	if changed {
		r.recheckAt(time.Now().Add(firstRenderRetry))
	}
	return err
}

// rendersDifferently renders the deployed revision again, against today's cluster. Most changes there do not touch it.
func (r *run) rendersDifferently(in *inputs) (bool, error) {
	current, err := r.load(r.known.deployed)
	if err == nil {
		err = r.aim(current)
	}
	if err != nil {
		return false, err
	}
	basis := current.state().Basis
	rendering, err := r.newRendering(in, in.values, basis.Revision, basis.Install)
	if err != nil {
		return false, err
	}
	rendering.hideOwn = basis.Install
	output, err := in.chart.Sites.Replay(rendering.render, current.state().Draws)
	if cluster.IsTransient(err) {
		return false, err
	}
	// If the replay fails, so may the upgrade, and that one says why.
	if err != nil || len(differences(output, current.output)) > 0 {
		return true, nil
	}
	r.known.basis.Surroundings = rendering.surroundings(output)
	return false, nil
}
