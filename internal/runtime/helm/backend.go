package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sync"

	"github.com/opwright/opwright/internal/chart/reach"
	"github.com/opwright/opwright/internal/kube/redact"
	"github.com/opwright/opwright/internal/kube/status"
	"github.com/opwright/opwright/internal/runtime/controller"
	"github.com/opwright/opwright/internal/runtime/helm/records"
)

// Operator SDK's conditions and reasons.
const (
	initialized    = "Initialized"
	deployed       = "Deployed"
	releaseFailed  = "ReleaseFailed"
	irreconcilable = "Irreconcilable"

	installError   = "InstallError"
	upgradeError   = "UpgradeError"
	uninstallError = "UninstallError"
	reconcileError = "ReconcileError"
)

// The longest name that Helm allows a release.
const maxName = 53

// backend looks after one resource's release. All that it holds can be rebuilt from the cluster, or done without.
type backend struct {
	kind  *kind
	known *known
	// earlyFailure came before anything was stored, so only this process knows of it.
	earlyFailure *records.Failure
	setbacks     setbacks
	rivals       rivals
	inventory    *inventory
}

// parts are the pieces that do the work of one pass.
type parts struct {
	pass       *pass
	history    *history
	applier    *applier
	hooks      *hookRunner
	drafter    *drafter
	operations *operations
}

func (b *backend) newParts(ctx context.Context, loopPass *controller.Pass) parts {
	p := &pass{
		Pass: loopPass, ctx: ctx, kind: b.kind, secrets: slices.Clip(b.kind.overrides.secrets),
		marks: marks{owner: loopPass.Owner, chart: b.kind.feed.Value},
	}
	p.inputs = sync.OnceValues(func() (*inputs, error) { return readInputs(p) })
	history := newHistory(p, b.known)
	applier := &applier{pass: p, rivals: &b.rivals}
	hooks := &hookRunner{pass: p}
	return parts{
		pass: p, history: history, applier: applier, hooks: hooks, drafter: &drafter{pass: p, history: history},
		operations: &operations{pass: p, history: history, applier: applier, hooks: hooks, setbacks: &b.setbacks},
	}
}

// Close has nothing to release.
func (b *backend) Close() {}

// Converge installs, upgrades or repairs the release.
func (b *backend) Converge(ctx context.Context, loopPass *controller.Pass) controller.Result {
	c := &converger{backend: b, parts: b.newParts(ctx, loopPass)}
	defer func() { b.known = c.history.known }()
	c.pass.Status.Set(status.True(initialized, "", ""))
	notReady, err := c.converge()
	result := controller.Result{Reason: "Progressing", Waiting: c.pass.secrets.Text(notReady), After: c.pass.after}
	switch {
	case errors.Is(err, controller.ErrGone):
		return controller.Result{Err: err}
	case err != nil:
		result = c.pass.report(err, reconcileError)
	default:
		c.pass.Status.Remove(releaseFailed, irreconcilable)
	}
	result.Polled = c.pass.onlyPolls()
	return result
}

// Preview makes the same decisions and the same writes as a pass, through a client that turns them into dry runs.
func (b *backend) Preview(ctx context.Context, loopPass *controller.Pass) (redact.Secrets, error) {
	c := &converger{backend: b, parts: b.newParts(ctx, loopPass)}
	err := c.preview()
	if _, refused := errors.AsType[*reach.Error](err); refused {
		err = fmt.Errorf("%s: %w", reach.Reason, err)
	}
	c.pass.secrets.AddValues("", b.kind.overrides.values)
	for _, earlier := range c.history.loaded {
		c.pass.secrets.AddValues("", earlier.Release.Config)
	}
	return c.pass.secrets, err
}

// Remove uninstalls the release.
func (b *backend) Remove(ctx context.Context, loopPass *controller.Pass) controller.Result {
	u := &uninstaller{backend: b, parts: b.newParts(ctx, loopPass)}
	if err := u.uninstall(); errors.Is(err, controller.ErrGone) {
		return controller.Result{Err: err}
	} else if err != nil {
		return u.pass.report(err, uninstallError)
	}
	u.pass.Status.Remove(releaseFailed, irreconcilable, controller.FieldConflict)
	u.pass.Status.Set(status.False(deployed, "UninstallSuccessful", ""))
	u.pass.Status.Field("deployedRelease", nil)
	return controller.Result{}
}

func (p *pass) checkResource() error {
	switch {
	case p.Owner.Namespace == "":
		return fmt.Errorf("a release lives in its resource's namespace: give the CRD of %s `scope: Namespaced`", p.Owner.Kind)
	case len(p.Owner.Name) > maxName:
		return fmt.Errorf("the release name is invalid, it may have at most %d characters: create the resource under a shorter name",
			maxName)
	}
	return nil
}

func (p *pass) reportDeployed(revision int) {
	reason := "UpgradeSuccessful"
	if revision == 1 {
		reason = "InstallSuccessful"
	}
	p.Status.Set(status.True(deployed, reason, fmt.Sprintf("Revision %d is deployed", revision)))
	p.Status.Field("deployedRelease", map[string]any{"name": p.Owner.Name})
}

// report tells of a pass that stopped short. Reason is for an error that has none of its own.
func (p *pass) report(err error, reason string) controller.Result {
	if wait, ok := errors.AsType[waiting](err); ok {
		return controller.Result{Reason: wait.reason, Waiting: wait.message, After: p.after, Partial: true}
	}
	result := controller.Result{Reason: reason, Err: p.clean(err)}
	if _, refused := errors.AsType[*reach.Error](err); refused {
		result.Reason = reach.Reason
	}
	if held, ok := errors.AsType[heldBack](err); ok {
		p.recheckAt(held.due)
		result.Reason, result.After = held.Reason, p.after
	}
	if result.Reason == reconcileError {
		p.Status.Set(status.True(irreconcilable, result.Reason, result.Err.Error()))
	} else {
		p.Status.Remove(irreconcilable)
		p.Status.Set(status.True(releaseFailed, result.Reason, result.Err.Error()))
	}
	return result
}
