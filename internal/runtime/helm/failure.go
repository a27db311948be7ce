package helm

import (
	"errors"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/opwright/opwright/internal/kube/status"
	"github.com/opwright/opwright/internal/runtime/helm/records"
)

// The fields of this many failed upgrades are still looked for in the objects.
const maxLingering = 3

// fail stores a revision as failed. Its operation stays in the record until cleanUp has undone it.
func (o *operations) fail(v *revision, cause error) error {
	state, verb := v.State, verbs[v.Status()]
	op := state.Operation
	if v.Status() == common.StatusPendingRollback {
		state.Failure.Message = status.Shorten(state.Failure.Message + "; rolling back failed too: " + o.pass.clean(cause).Error())
		state.Lingering = append(state.Lingering[max(0, len(state.Lingering)-maxLingering+1):], op.From)
		state.Operation = nil
	} else {
		state.Failure = o.pass.newFailure(state.Failure, state.Basis, verb.errorReason, cause)
		state.Failure.RollBack = op.From > 0 && v.output != nil && op.Done >= len(o.hooks.steps(v, nil, verb.pre, op.Token))
	}
	if op.Renewal {
		from, err := o.history.load(op.From)
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		if from != nil {
			state.Memory, state.Rotation = from.state().Memory, from.state().Rotation
		}
	}
	v.Release.SetStatus(common.StatusFailed, fmt.Sprintf("%s failed: %s", verb.name, state.Failure.Message))
	return o.history.save(v)
}

// cleanUp undoes a failed revision. Whatever cannot be undone is told, and does not hold up the next attempt.
func (o *operations) cleanUp(failed *revision) error {
	state := failed.State
	// stands reports whether an error has been there long enough to go on in spite of it, and then adds it to the failure.
	stands := func(err error) bool {
		if isInterruption(err) && !o.setbacks.note(err, true) {
			return false
		}
		state.Failure.Message = status.Shorten(state.Failure.Message + "; and cleaning up: " + o.pass.clean(err).Error())
		return true
	}
	if err := o.undo(failed); err != nil && !stands(err) {
		return err
	}
	if state.Failure.RollBack && o.history.known.deployed > 0 {
		if err := o.rollBack(failed); err == nil || !stands(err) {
			return err
		}
		state.Lingering = append(state.Lingering, failed.Release.Version)
		state.Prune = distinct(state.Prune, state.Operation.Created)
	}
	state.Operation, state.Failure.RollBack = nil, false
	return o.history.save(failed)
}

// undo does all but change the objects back, which takes a revision of its own.
func (o *operations) undo(failed *revision) error {
	op := failed.State.Operation
	var faults []error
	for _, object := range op.Adopted {
		faults = append(faults, o.applier.disown(object))
	}
	if op.Renewal {
		// The hooks may have been given values that are now thrown away, while the other objects keep the old ones.
		good, err := o.history.resolved(o.history.known.deployed)
		if err == nil {
			_, err = o.history.resolved(failed.Release.Version)
		}
		if err == nil && good != nil {
			err = o.hooks.restore(good, failed, op.Token)
		}
		faults = append(faults, err)
	}
	if o.history.known.deployed == 0 {
		left, err := o.applier.removeAll(op.Created, nil)
		failed.State.Prune, faults = distinct(failed.State.Prune, left), append(faults, err)
	}
	return errors.Join(faults...)
}

// rollBack starts a revision that is a copy of the deployed one. It prunes what the failed one created, and nothing else.
func (o *operations) rollBack(failed *revision) error {
	good, err := o.history.load(o.history.known.deployed)
	if err != nil {
		return err
	}
	copied, state, failure := *good.Release, good.state(), *failed.State.Failure
	copied.Version = failed.Release.Version + 1
	copied.Info = &helmrelease.Info{
		FirstDeployed: good.Release.Info.FirstDeployed, Notes: good.Release.Info.Notes, RollbackRevision: good.Release.Version,
	}
	failure.RollBack = false
	state.Memory, state.Failure, state.Lingering = failed.State.Memory, &failure, slices.Clone(failed.State.Lingering)
	state.Operation, state.Prune = &records.Operation{From: failed.Release.Version}, distinct(failed.State.Prune,
		failed.State.Operation.Created)
	next := &revision{Record: &records.Record{Release: &copied, Chart: good.Chart, State: &state}}
	if err := next.resolveStored(o.pass); err != nil {
		return err
	}
	state.Seals, err = sealsOf(o.pass, next, slices.Concat(state.Seals, failed.State.Seals))
	if err != nil {
		return err
	}
	return o.start(next, common.StatusPendingRollback)
}
