package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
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

// backend looks after one resource's release. All that it holds can be rebuilt from the cluster, or done without.
type backend struct {
	*kind
	known  *known
	fights controller.Fights
	// created has what the running install made, which is all that its failure may delete.
	created map[kube.Ref]types.UID
	// hiccups counts the internal errors in a row that an operation has had from the API server.
	hiccups int
	removal *removal
}

// run is one pass.
type run struct {
	*backend
	*controller.Pass
	ctx       context.Context
	store     records.Store
	revisions map[int]*revision
	secrets   redact.Secrets
	// after is when the next pass is wanted, if at all.
	after time.Duration
}

func (b *backend) newRun(ctx context.Context, pass *controller.Pass) *run {
	return &run{
		backend: b, Pass: pass, ctx: ctx, revisions: map[int]*revision{}, secrets: slices.Clip(b.overrides.secrets),
		store: records.Store{Client: pass.Client, Dependents: pass.Dependents, Owner: pass.Owner},
	}
}

// waiting ends a pass that cannot go on until something else happens. It is no failure.
type waiting struct{ reason, message string }

func (w waiting) Error() string { return w.message }

func isWaiting(err error) bool {
	_, is := errors.AsType[waiting](err)
	return is
}

// heldBack is a failed attempt that is not due again yet.
type heldBack struct {
	*records.Failure
	due time.Time
}

func (h heldBack) Error() string { return h.Message }

func (h heldBack) Unwrap() error {
	if h.Permission {
		return cluster.Refusal(h.Message)
	}
	return nil
}

// Close has nothing to release.
func (b *backend) Close() {}

// Converge installs, upgrades or repairs the release.
func (b *backend) Converge(ctx context.Context, pass *controller.Pass) controller.Result {
	r := b.newRun(ctx, pass)
	r.Status.Set(status.True(initialized, "", ""))
	if err := r.checkResource(); err != nil {
		return r.result(err, reconcileError)
	}
	if err := r.catchUp(); err != nil {
		return r.result(err, reconcileError)
	}
	// Records go when their resource does, and the news of that may come first. Installing again would draw new credentials.
	if r.known.latest == 0 && r.wasDeployed() {
		if err := r.Confirm(ctx); err != nil {
			return controller.Result{Reason: reconcileError, Err: err}
		}
	}
	defer r.Dependents.Prepare(ctx, r.feed, r.known.refs)()
	failure := r.release()
	if _, held := errors.AsType[heldBack](failure); failure != nil && !held {
		return r.result(failure, reconcileError)
	}
	var notReady string
	if r.known.deployed > 0 && r.known.ours {
		r.reportDeployed()
		var err error
		if notReady, err = r.repair(); failure == nil {
			failure = err
		}
	}
	if failure == nil {
		r.Status.Remove(releaseFailed, irreconcilable)
		return controller.Result{Reason: "Progressing", Waiting: r.secrets.Text(notReady), After: r.after}
	}
	return r.result(failure, reconcileError)
}

// The longest name that Helm allows a release.
const maxName = 53

func (r *run) checkResource() error {
	switch {
	case r.Owner.Namespace == "":
		return fmt.Errorf("a release lives in its resource's namespace: give the CRD of %s `scope: Namespaced`", r.Owner.Kind)
	case len(r.Owner.Name) > maxName:
		return fmt.Errorf("the release name is invalid, it may have at most %d characters: create the resource under a shorter name", maxName)
	}
	return nil
}

func (r *run) reportDeployed() {
	reason := "UpgradeSuccessful"
	if r.known.deployed == 1 {
		reason = "InstallSuccessful"
	}
	r.Status.Set(status.True(deployed, reason, fmt.Sprintf("Revision %d is deployed", r.known.deployed)))
	r.Status.Field("deployedRelease", map[string]any{"name": r.Owner.Name})
}

// result reports a pass that stopped short. Reason is for an error that has none of its own.
func (r *run) result(err error, reason string) controller.Result {
	if wait, ok := errors.AsType[waiting](err); ok {
		return controller.Result{Reason: wait.reason, Waiting: wait.message, After: r.after, Partial: true}
	}
	result := controller.Result{Reason: reason, Err: r.clean(err)}
	if held, ok := errors.AsType[heldBack](err); ok {
		r.recheckAt(held.due)
		result.Reason, result.After = held.Reason, r.after
	}
	if result.Reason == reconcileError {
		r.Status.Set(status.True(irreconcilable, result.Reason, result.Err.Error()))
	} else {
		r.Status.Remove(irreconcilable)
		r.Status.Set(status.True(releaseFailed, result.Reason, result.Err.Error()))
	}
	return result
}

func (r *run) clean(err error) error {
	r.secrets.AddValues("", r.Resource.Object["spec"])
	r.secrets.AddValues("", r.overrides.values)
	return r.secrets.Clean(err)
}

func (r *run) recheckAt(when time.Time) {
	r.after = controller.Sooner(r.after, max(time.Until(when), time.Millisecond))
}
