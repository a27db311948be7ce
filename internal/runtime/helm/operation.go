package helm

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/redact"
	"github.com/opwright/opwright/internal/runtime/helm/records"
)

// verb is what differs between an install, an upgrade and a rollback.
type verb struct {
	name, done  string
	pre, post   helmrelease.HookEvent
	force       string
	errorReason string
}

var verbs = map[common.Status]verb{
	common.StatusPendingInstall: {
		name: "Install", done: "Installed", pre: helmrelease.HookPreInstall, post: helmrelease.HookPostInstall, errorReason: installError,
	},
	common.StatusPendingUpgrade: {
		name: "Upgrade", done: "Upgraded", pre: helmrelease.HookPreUpgrade, post: helmrelease.HookPostUpgrade,
		force: upgradeForceAnnotation, errorReason: upgradeError,
	},
	common.StatusPendingRollback: {
		name: "Rollback", done: "RolledBack", pre: helmrelease.HookPreRollback, post: helmrelease.HookPostRollback,
		force: rollbackForceAnnotation, errorReason: upgradeError,
	},
}

// operations takes revisions from their draft to deployed or failed. Each step is stored, so any process can carry on.
type operations struct {
	pass     *pass
	history  *history
	applier  *applier
	hooks    *hookRunner
	setbacks *setbacks
	// begun is the revision that this pass started, and that no other pass can have worked on.
	begun *revision
}

// begin checks a drafted revision and stores it as pending, generated values and all, before any of it is used.
func (o *operations) begin(next *revision) error {
	latest, err := o.history.load(o.history.known.latest)
	if err != nil {
		return err
	}
	current, err := o.history.resolved(o.history.known.deployed)
	if err != nil {
		return err
	}
	status := common.StatusPendingUpgrade
	if next.State.Install {
		status = common.StatusPendingInstall
	}
	next.Release.Info.Status = status
	if latest != nil {
		next.Release.Info.FirstDeployed = latest.Release.Info.FirstDeployed
		if latest.Release.Version == next.Release.Version {
			next.Meta = latest.Meta
		}
	}
	next.State.Failure, next.State.Lingering = latest.state().Failure, latest.state().Lingering
	next.State.Prune = distinct(current.state().Prune, latest.state().Prune, tracked(without(current.refs(), next.refs())))
	objects, err := o.objectsOf(next)
	if err != nil {
		return err
	}
	if err := objects.preflight(); err != nil {
		return err
	}
	if err := sealForRollback(o.pass, current, next); err != nil {
		return err
	}
	if err := o.start(next, status); err != nil {
		return err
	}
	o.announce(next)
	return nil
}

func (o *operations) announce(next *revision) {
	for _, override := range o.pass.kind.overrides.given {
		shown := fmt.Sprint(override.value)
		if o.pass.kind.maskOverrides {
			shown = redact.Masked
		}
		o.pass.Warn("OverrideValuesInUse", "Chart value %q overridden to %q by the operator's watches.yaml", override.key, shown)
	}
	if next.State.Install {
		return
	}
	const fieldsInAnEvent = 10
	for fields := range slices.Chunk(next.drawn, fieldsInAnEvent) {
		o.pass.Warn("ValueDrawn", "Revision %d has a newly generated value in %s", next.Release.Version, strings.Join(fields, "; "))
	}
}

func (o *operations) start(next *revision, status common.Status) error {
	if err := noteOutside(o.pass, outsideRefs(o.pass, next)); err != nil {
		return err
	}
	info := next.Release.Info
	info.LastDeployed = time.Now()
	if info.FirstDeployed.IsZero() {
		info.FirstDeployed = info.LastDeployed
	}
	next.State.Operation.Token = rand.Text()[:12]
	next.Release.SetStatus(status, verbs[status].name+" under way")
	err := o.history.save(next)
	if apierrors.IsAlreadyExists(err) {
		o.pass.recheckAt(time.Now().Add(firstRenderRetry))
		return waiting{"ReleaseBusy", fmt.Sprintf("another client has just made revision %d", next.Release.Version)}
	}
	o.begun = next
	return err
}

// resume takes a pending revision as far as it can go now. Wanted is what the resource asks for by now, or nil.
func (o *operations) resume(v *revision, wanted *inputs) error {
	_, err := o.history.resolved(v.Release.Version)
	// A renewal's values count only once it has succeeded.
	if err == nil && !v.State.Operation.Renewal {
		err = o.history.store.SaveGenerated(o.pass.ctx, v.generated())
	}
	if err == nil {
		err = o.runSteps(v)
	}
	attempted := v.State.Inputs
	if v.Status() == common.StatusPendingRollback && v.State.Failure != nil {
		attempted = v.State.Failure.Basis.Inputs
	}
	switch givesUp := o.setbacks.note(err, wanted != nil && wanted.digest != attempted); {
	case err == nil:
		return o.finish(v)
	case isInterruption(err) && !givesUp:
		return err
	}
	return o.fail(v, err)
}

func (o *operations) runSteps(v *revision) error {
	op, verb := v.State.Operation, verbs[v.Status()]
	objects, err := o.objectsOf(v)
	if err != nil {
		return err
	}
	steps := slices.Concat(o.hooks.steps(v, objects.from, verb.pre, op.Token), []step{objects.apply},
		o.hooks.steps(v, objects.from, verb.post, op.Token))
	return walk(steps, &op.Done, func() error { return o.history.save(v) })
}

// step is a piece of an operation. It can be run again after a crash.
type step func() error

// walk runs the steps that are not done yet, and saves its progress between them.
func walk(steps []step, done *int, save func() error) error {
	for *done < len(steps) {
		if err := steps[*done](); err != nil {
			return err
		}
		*done++
		if *done == len(steps) {
			break
		}
		if err := save(); err != nil {
			return err
		}
	}
	return nil
}

func (o *operations) finish(v *revision) error {
	verb, description := verbs[v.Status()], verbs[v.Status()].name+" complete"
	if v.Status() == common.StatusPendingRollback {
		description = fmt.Sprintf("Rollback to %d", v.Release.Info.RollbackRevision)
	} else {
		v.State.Failure = nil
	}
	v.State.Operation, v.State.Lingering, v.State.Inherited = nil, nil, false
	v.Release.SetStatus(common.StatusDeployed, description)
	if err := o.history.save(v); err != nil {
		return err
	}
	o.pass.Did(verb.done, "%s: revision %d is deployed", description, v.Release.Version)
	if len(v.State.Prune) > 0 {
		return nil
	}
	return trimOutside(o.pass, outsideRefs(o.pass, v))
}

// prune deletes the objects that left the chart.
// It comes after the revision is deployed, since a rollback could not bring back their data.
func (o *operations) prune() error {
	k := o.history.known
	if !k.prunes {
		return nil
	}
	current, err := o.history.resolved(k.deployed)
	if err != nil {
		return err
	}
	left, failure := o.applier.removeAll(current.state().Prune, current.refs(), hookRefs(o.pass, current)...)
	if len(left) == len(current.state().Prune) {
		return failure
	}
	if err := trimOutside(o.pass, k.outside); err != nil {
		return err
	}
	current.State.Prune, k.prunes = left, len(left) > 0
	return errors.Join(failure, o.history.amend(current))
}

// distinct joins lists of objects, and keeps the last mention of each.
func distinct(lists ...[]records.Tracked) (all []records.Tracked) {
	position := map[kube.ID]int{}
	for _, object := range slices.Concat(lists...) {
		if i, found := position[object.ID()]; found {
			all[i] = object
		} else {
			position[object.ID()], all = len(all), append(all, object)
		}
	}
	return all
}
