package helm

import (
	"cmp"
	"context"
	"fmt"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/redact"
	"github.com/opwright/opwright/internal/runtime/controller"
)

// Preview decides and applies as a pass does. It stores no record, and only names the hooks.
func (b *backend) Preview(ctx context.Context, pass *controller.Pass) (redact.Secrets, error) {
	r := b.newRun(ctx, pass)
	err := r.preview()
	r.secrets.AddValues("", r.overrides.values)
	for _, earlier := range r.revisions {
		r.secrets.AddValues("", earlier.Release.Config)
	}
	return r.secrets, err
}

func (r *run) preview() error {
	if err := r.checkResource(); err != nil {
		return err
	} else if err := r.checkAtRest(); err != nil {
		return err
	} else if err := r.catchUp(); err != nil {
		return err
	}
	in, err := r.inputs()
	if err == nil && r.known.deployed > 0 && r.known.basis.Inputs == "" {
		// What it learns is not stored, so it is not read back either.
		if err = r.adopt(in); err == nil {
			r.known.basis = r.revisions[r.known.deployed].state().Basis
		}
	}
	if err != nil {
		return err
	}
	next, err := r.plan(in)
	if err != nil {
		return err
	} else if next != nil {
		return r.previewRevision(next)
	}
	r.Did("", "Revision %d stays", r.known.deployed)
	_, err = r.repair()
	return err
}

func (r *run) checkAtRest() error {
	history, err := r.store.History(r.ctx)
	if err != nil {
		return err
	}
	latest, err := r.load(summarize(history).latest)
	if latest == nil {
		return err
	}
	if failure := latest.state().Failure; latest.Status().IsPending() || latest.Status() == common.StatusUninstalling || failure != nil && failure.RollBack {
		return fmt.Errorf("revision %d is %s: plan again when the operator has finished with it", latest.Release.Version, latest.Status())
	}
	return nil
}

func (r *run) previewRevision(next *revision) error {
	latest, current := r.revisions[r.known.latest], r.revisions[r.known.deployed]
	if err := cmp.Or(r.aim(latest), r.aim(current), r.preflight(next, current)); err != nil {
		return err
	}
	verb := verbs[common.StatusPendingUpgrade]
	if next.State.Install {
		verb = verbs[common.StatusPendingInstall]
	}
	r.Did("", "%s to revision %d", verb.name, next.Release.Version)
	for _, event := range []release.HookEvent{verb.pre, verb.post} {
		for _, hook := range next.output.Hooks(event) {
			for _, object := range hook.Objects() {
				r.Did("", "The %s hook %s would run", event, kube.RefTo(object))
			}
		}
	}
	next.State.Strays = except(append(latest.refs(), current.refs()...), next.byID())
	return r.applyAll(next, current, r.Enabled(verb.force))
}
