package helm

import (
	"fmt"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/runtime/helm/records"
)

// draft renders the next revision. It writes nothing but missing CRDs.
func (r *run) draft(in *inputs) (*revision, error) {
	latest, err := r.load(r.known.latest)
	if err != nil {
		return nil, err
	}
	current, err := r.load(r.known.deployed)
	if err != nil {
		return nil, err
	}
	memory := latest.state().Memory
	if latest == nil || latest.State == nil {
		memory = current.state().Memory
	}
	if current != nil {
		return r.draftUpgrade(in, memory)
	}
	number := r.known.latest + 1
	if latest != nil && latest.Status() == common.StatusFailed && (latest.state().Install || latest.State == nil && number == 2) {
		// An install that failed is tried again under its own number.
		return r.render(in, r.known.latest, true, memory, r.livePrior())
	}
	next, err := r.render(in, number, true, memory, r.livePrior())
	if err != nil {
		return nil, err
	}
	if running, err := r.isRunning(next); err != nil || !running {
		return next, err
	}
	// The records are lost but the application is there. An install would run its hooks on live data.
	return r.render(in, number, false, memory, r.livePrior())
}

func (r *run) draftUpgrade(in *inputs, memory generated.Memory) (*revision, error) {
	number, rotating := r.known.latest+1, in.rotation != r.known.basis.Rotation
	if !rotating && !isDue(r.known.basis.RenewAt) {
		return r.render(in, number, false, memory, nil)
	}
	if memory = memory.WithoutDue(time.Now()); rotating {
		memory = generated.Memory{}
	}
	// Many charts copy their credentials from their own Secret, and draw new ones only at an install.
	asNew, err := r.newRendering(in, in.values, number, true)
	if err != nil {
		return nil, err
	}
	asNew.hideOwn = true
	fresh, err := asNew.resolve(memory, nil)
	if err != nil {
		return nil, err
	}
	g, err := r.newRendering(in, in.values, number, false)
	if err != nil {
		return nil, err
	}
	g.overlay = func(live *unstructured.Unstructured) { fresh.Overlay(live, !rotating) }
	next, err := r.finishDraft(g, fresh.Memory, nil)
	if err == nil {
		next.State.Operation.Renewal = true
	}
	return next, err
}

func (r *run) render(in *inputs, number int, install bool, memory generated.Memory, prior *generated.Prior) (*revision, error) {
	g, err := r.newRendering(in, in.values, number, install)
	if err != nil {
		return nil, err
	}
	return r.finishDraft(g, memory, prior)
}

func (r *run) finishDraft(g *rendering, memory generated.Memory, prior *generated.Prior) (*revision, error) {
	if err := r.installCRDs(g); err != nil {
		return nil, err
	}
	result, err := g.resolve(memory, prior)
	if err != nil {
		return nil, err
	}
	stored, err := g.configured.Stored()
	if err != nil {
		return nil, err
	}
	next := &revision{output: result.Output, Record: &records.Record{
		Chart: stored, State: newState(g, result),
		Release: &release.Release{
			Name: r.Owner.Name, Namespace: r.Owner.Namespace, Version: g.options.Revision, Config: g.in.values,
			Info: &release.Info{}, ApplyMethod: string(release.ApplyMethodClientSideApply),
		},
	}}
	next.State.Operation = &records.Operation{From: r.known.deployed}
	result.Store(next.Release)
	r.noteSecrets(next)
	return next, r.aim(next)
}

func newState(g *rendering, result *generated.Result) *records.State {
	basis := g.in.basis()
	basis.Revision, basis.Install, basis.RenewAt = g.options.Revision, g.options.IsInstall, result.Memory.RenewAt()
	// A certificate that the chart will not let go of must not start one upgrade after another.
	if isDue(basis.RenewAt) && g.overlay != nil {
		basis.RenewAt = time.Now().Add(24 * time.Hour)
	}
	return &records.State{Basis: basis, Memory: result.Memory, Draws: result.Draws}
}

// livePrior keeps the credentials of objects that outlived their release.
func (r *run) livePrior() *generated.Prior {
	return &generated.Prior{Load: func(holders []*unstructured.Unstructured) (*manifest.Output, error) {
		var found []*unstructured.Unstructured
		for _, holder := range holders {
			ref, err := r.place(holder.DeepCopy())
			if err != nil {
				continue
			}
			live, err := r.find(ref)
			if err != nil {
				return nil, fmt.Errorf("reading %s: %w", ref, err)
			}
			if live != nil && r.isOurs(live) {
				found = append(found, live)
			}
		}
		return manifest.FromObjects(found), nil
	}}
}

// isRunning reports whether an object of the release exists that would have gone with it.
func (r *run) isRunning(v *revision) (bool, error) {
	defer r.Dependents.Prepare(r.ctx, r.feed, slices.Values(v.refs()))()
	for _, t := range slices.Backward(v.targets) {
		seen, err := r.Dependents.Get(r.ctx, r.feed, t.ref)
		if err != nil {
			return false, fmt.Errorf("reading %s: %w", t.ref, err)
		}
		if seen == nil || isKept(t.object) {
			continue
		}
		live, err := r.find(t.ref)
		if err != nil || live != nil && r.isOurs(live) && live.GetDeletionTimestamp() == nil && !isKept(live) {
			return true, err
		}
	}
	return false, nil
}
