package helm

import (
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/kube/redact"
	"github.com/opwright/opwright/internal/runtime/helm/records"
)

// An internal error may be a hiccup, or a webhook that is down. After this many it fails the operation.
const maxHiccups = 2

// verb is what differs between an install, an upgrade and a rollback.
type verb struct {
	name, done  string
	pre, post   release.HookEvent
	force       string
	errorReason string
}

var verbs = map[common.Status]verb{
	common.StatusPendingInstall:  {"Install", "Installed", release.HookPreInstall, release.HookPostInstall, "", installError},
	common.StatusPendingUpgrade:  {"Upgrade", "Upgraded", release.HookPreUpgrade, release.HookPostUpgrade, upgradeForceAnnotation, upgradeError},
	common.StatusPendingRollback: {"Rollback", "RolledBack", release.HookPreRollback, release.HookPostRollback, rollbackForceAnnotation, upgradeError},
}

// begin stores a drafted revision as pending, generated values and all, before any of it is used.
func (r *run) begin(next *revision) error {
	latest, current := r.revisions[r.known.latest], r.revisions[r.known.deployed]
	for _, v := range []*revision{latest, current} {
		if err := r.aim(v); err != nil {
			return err
		}
	}
	if err := r.preflight(next, current); err != nil {
		return err
	}
	status, info := common.StatusPendingUpgrade, next.Release.Info
	if next.State.Install {
		status = common.StatusPendingInstall
	}
	if latest != nil {
		info.FirstDeployed = latest.Release.Info.FirstDeployed
		if latest.Release.Version == next.Release.Version {
			next.Meta = latest.Meta
		}
	}
	if f := r.known.failure; f != nil && !f.Early {
		next.State.Failure = f
	}
	next.State.Strays = except(append(latest.refs(), current.refs()...), next.byID())
	for _, o := range r.overrides.given {
		shown := fmt.Sprint(o.value)
		if r.maskOverrides {
			shown = redact.Masked
		}
		r.Warn("OverrideValuesInUse", "Chart value %q overridden to %q by the operator's watches.yaml", o.key, shown)
	}
	r.created = map[kube.Ref]types.UID{}
	return r.start(next, status)
}

func (r *run) start(next *revision, status common.Status) error {
	if err := r.noteOutside(r.outside(next), nil); err != nil {
		return err
	}
	info := next.Release.Info
	if info.LastDeployed = time.Now(); info.FirstDeployed.IsZero() {
		info.FirstDeployed = info.LastDeployed
	}
	next.State.Operation.Token = rand.Text()[:12]
	next.Release.SetStatus(status, verbs[status].name+" under way")
	if err := r.store.Save(r.ctx, next.Record); apierrors.IsAlreadyExists(err) {
		r.recheckAt(time.Now().Add(firstRenderRetry))
		return waiting{"ReleaseBusy", fmt.Sprintf("another client has just made revision %d", next.Release.Version)}
	} else if err != nil {
		return err
	}
	r.revisions[next.Release.Version] = next
	return nil
}

// preflight refuses someone else's objects before anything is changed. A plain install needs none: it can be undone.
func (r *run) preflight(next, current *revision) error {
	if next.State.Install && len(next.output.Hooks(release.HookPreInstall)) == 0 {
		return nil
	}
	earlier := current.byID()
	for _, t := range next.targets {
		if earlier[t.ref.ID()] != nil {
			continue
		}
		live, err := r.find(t.ref)
		if live != nil {
			err = r.checkClaim(t, live, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// proceed takes a pending revision as far as it can go now. It may be called any number of times, by any process.
func (r *run) proceed(v *revision) error {
	op, verb := v.State.Operation, verbs[v.Status()]
	from, err := r.load(op.From)
	if apierrors.IsNotFound(err) {
		err = nil
	}
	for _, each := range []*revision{from, v} {
		if err == nil {
			err = r.aim(each)
		}
	}
	pre := 0
	if err == nil {
		steps := r.hookSteps(v, verb.pre, op.Token)
		pre = len(steps)
		steps = append(steps, func() error { return r.applyAll(v, from, r.Enabled(verb.force)) })
		err = walk(append(steps, r.hookSteps(v, verb.post, op.Token)...), &op.Done, func() error { return r.store.Save(r.ctx, v.Record) })
	}
	if apierrors.IsInternalError(err) {
		r.hiccups++
	}
	if isWaiting(err) || cluster.IsTransient(err) && r.hiccups <= maxHiccups {
		return err
	}
	if r.hiccups = 0; err != nil {
		return r.fail(v, from, err, op.Done >= pre)
	}
	return r.finish(v)
}

// walk runs the steps that are not done yet, and saves its progress between them.
func walk(steps []func() error, done *int, save func() error) error {
	for *done < len(steps) {
		if err := steps[*done](); err != nil {
			return err
		}
		if *done++; *done < len(steps) {
			if err := save(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) finish(v *revision) error {
	verb, description := verbs[v.Status()], verbs[v.Status()].name+" complete"
	if v.Status() == common.StatusPendingRollback {
		description = fmt.Sprintf("Rollback to %d", v.Release.Info.RollbackRevision)
	} else {
		v.State.Failure = nil
	}
	v.State.Operation, v.State.Strays, v.State.Settled = nil, nil, map[string]uint64{}
	for _, t := range v.targets {
		if !slices.Equal(t.want, t.ideal) {
			v.State.Settled[t.ref.String()] = t.want.Digest()
		}
	}
	v.Release.SetStatus(common.StatusDeployed, description)
	if err := r.store.Save(r.ctx, v.Record); err != nil {
		return err
	}
	r.created = nil
	r.Did(verb.done, "%s: revision %d is deployed", description, v.Release.Version)
	return nil
}

func (r *run) fail(v, from *revision, cause error, changedObjects bool) error {
	state, verb := v.State, verbs[v.Status()]
	switch v.Status() {
	case common.StatusPendingRollback:
		state.Failure.Message += "; rolling back failed too: " + r.clean(cause).Error()
	case common.StatusPendingInstall:
		if err := r.undoInstall(v); err != nil {
			cause = fmt.Errorf("%w; and cleaning up: %v", cause, err) //nolint:errorlint // The first error is the cause.
		}
		fallthrough
	default:
		state.Failure = r.newFailure(state.Failure, state.Basis, verb.errorReason, cause)
		state.Failure.RollBack = changedObjects && from != nil
	}
	if state.Operation.Renewal {
		state.Memory = from.state().Memory
	}
	state.Operation = nil
	v.Release.SetStatus(common.StatusFailed, fmt.Sprintf("%s failed: %s", verb.name, state.Failure.Message))
	return r.store.Save(r.ctx, v.Record)
}

// undoInstall deletes what this attempt made, and nothing that was there before.
func (r *run) undoInstall(v *revision) error {
	for _, t := range slices.Backward(v.targets) {
		if uid, made := r.created[t.ref]; made && !isKept(t.object) {
			if err := r.delete(t.ref, uid); err != nil {
				return err
			}
		}
	}
	return nil
}

// rollBack starts a revision that is a copy of the deployed one.
func (r *run) rollBack(failed *revision, to int) error {
	good, err := r.load(to)
	if err == nil {
		err = r.aim(failed)
	}
	if err != nil {
		return err
	}
	copied, state, failure := *good.Release, good.state(), *failed.State.Failure
	copied.Version = failed.Release.Version + 1
	copied.Info = &release.Info{FirstDeployed: good.Release.Info.FirstDeployed, Notes: good.Release.Info.Notes, RollbackRevision: to}
	failure.RollBack = false
	state.Memory, state.Failure, state.Operation = failed.State.Memory, &failure, &records.Operation{From: failed.Release.Version}
	next := &revision{Record: &records.Record{Release: &copied, Chart: good.Chart, State: &state}}
	if err := r.aim(next); err != nil {
		return err
	}
	state.Strays = except(failed.refs(), next.byID())
	return r.start(next, common.StatusPendingRollback)
}
