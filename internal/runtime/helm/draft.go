package helm

import (
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/chart"
	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/runtime/helm/records"
)

// drafter renders revisions, each with the generated values of those before it.
type drafter struct {
	pass    *pass
	history *history
}

// draft renders the next revision. It writes nothing but missing CRDs.
func (d *drafter) draft(in *inputs) (*revision, error) {
	k := d.history.known
	latest, err := d.history.load(k.latest)
	if err != nil {
		return nil, err
	}
	current, err := d.history.resolved(k.deployed)
	if err != nil {
		return nil, err
	}
	remembered, err := d.remembered(latest, current)
	if err != nil {
		return nil, err
	}
	request := generated.Request{Memory: remembered.Memory}
	if current != nil {
		request.Deployed = current.output
		drawn, err := d.identifyFormat1(in, current, &request)
		if err != nil {
			return nil, err
		}
		next, err := d.draftUpgrade(in, request)
		if err == nil {
			next.noteDrawn(drawn)
		}
		return next, err
	}
	request.Prior = d.livePrior()
	number := k.latest + 1
	if latest != nil && latest.Status() == common.StatusFailed && (latest.state().Install || latest.State == nil && number == 2) {
		// An install that failed is tried again under its own number.
		return d.render(in, k.latest, true, request)
	}
	next, err := d.render(in, number, true, request)
	if err != nil {
		return nil, err
	}
	if running, err := d.isRunning(next); err != nil || !running {
		return next, err
	}
	// The records are lost but the application is there. An install would run its hooks on live data.
	return d.render(in, number, false, request)
}

// remembered gives the generated values to go on from. The helm CLI leaves no state in a record, but then there is the copy.
func (d *drafter) remembered(latest, current *revision) (records.Generated, error) {
	if latest != nil && latest.State != nil {
		return latest.generated(), nil
	}
	saved, err := d.history.store.LoadGenerated(d.pass.ctx)
	if saved == nil {
		return current.generated(), err
	}
	return *saved, nil
}

// identifyFormat1 finds the owners of values that format 1 remembered only by their fields. After an edit a field may be
// another owner's, so the chart is first rendered with the deployed values. It returns the fields that this had to draw.
func (d *drafter) identifyFormat1(in *inputs, current *revision, request *generated.Request) (drawn []string, err error) {
	if !request.Memory.IsFormat1() || chart.SameValues(in.values, current.Release.Config) {
		return nil, nil
	}
	g, err := newRendering(d.pass, in, current.values(), d.history.known.latest+1, false)
	var result *generated.Result
	if err == nil {
		result, err = g.resolve(*request)
	}
	if isInterruption(err) {
		return nil, err
	} else if err != nil {
		// A new version of the chart need not accept the old values. The fields are then all there is to go by.
		return nil, nil
	}
	request.Memory = result.Memory
	return result.Drawn, nil
}

func (d *drafter) draftUpgrade(in *inputs, request generated.Request) (*revision, error) {
	k := d.history.known
	number, rotating := k.latest+1, in.rotation != k.basis.Rotation
	if !rotating && !isDue(k.basis.RenewAt) {
		return d.render(in, number, false, request)
	}
	request.Memory = request.Memory.WithoutDue(time.Now())
	if rotating {
		request = generated.Request{}
	}
	// Many charts copy their credentials from their own Secret, and draw new ones only at an install.
	asNew, err := newRendering(d.pass, in, in.values, number, true)
	if err != nil {
		return nil, err
	}
	asNew.lookups.hideOwn = true
	fresh, err := asNew.resolve(request)
	if err != nil {
		return nil, err
	}
	g, err := newRendering(d.pass, in, in.values, number, false)
	if err != nil {
		return nil, err
	}
	g.lookups.overlay = func(live *unstructured.Unstructured) { fresh.Overlay(live, !rotating) }
	next, err := d.finishDraft(g, generated.Request{Memory: fresh.Memory})
	if err != nil {
		return nil, err
	}
	next.State.Operation.Renewal = true
	next.noteDrawn(fresh.Drawn)
	return next, nil
}

func (d *drafter) render(in *inputs, number int, install bool, request generated.Request) (*revision, error) {
	g, err := newRendering(d.pass, in, in.values, number, install)
	if err != nil {
		return nil, err
	}
	return d.finishDraft(g, request)
}

func (d *drafter) finishDraft(g *rendering, request generated.Request) (*revision, error) {
	if err := installCRDs(g); err != nil {
		return nil, err
	}
	result, err := g.resolve(request)
	if err != nil {
		return nil, err
	}
	stored, err := g.configured.Stored()
	if err != nil {
		return nil, err
	}
	next := &revision{output: result.Output, drawn: result.Drawn, Record: &records.Record{
		Chart: stored, State: newState(g, result),
		Release: &helmrelease.Release{
			Name: d.pass.Owner.Name, Namespace: d.pass.Owner.Namespace, Version: g.options.Revision, Config: g.in.values,
			Info: &helmrelease.Info{}, ApplyMethod: string(helmrelease.ApplyMethodClientSideApply),
		},
	}}
	next.State.Operation = &records.Operation{From: d.history.known.deployed}
	result.Store(next.Release)
	if err := next.resolve(d.pass, false); err != nil {
		return nil, err
	}
	verdicts, err := g.checkReach(result.Output, result.Draws)
	if err != nil {
		return nil, err
	}
	next.State.Seals, err = verdicts.sealAll(d.pass)
	return next, err
}

func newState(g *rendering, result *generated.Result) *records.State {
	basis := g.in.basis()
	basis.Revision, basis.Install, basis.RenewAt = g.options.Revision, g.options.IsInstall, result.Memory.RenewAt()
	// A certificate that the chart will not let go of must not start one upgrade after another.
	if isDue(basis.RenewAt) && g.lookups.overlay != nil {
		basis.RenewAt = time.Now().Add(24 * time.Hour)
	}
	return &records.State{Basis: basis, Memory: result.Memory, Draws: result.Draws}
}

// livePrior keeps the credentials of objects that outlived their release.
func (d *drafter) livePrior() *generated.Prior {
	return &generated.Prior{Load: func(holders []*unstructured.Unstructured) (*manifest.Output, error) {
		var found []*unstructured.Unstructured
		for _, holder := range holders {
			ref, err := d.pass.place(holder.DeepCopy())
			if isInterruption(err) {
				return nil, err
			} else if err != nil {
				continue
			}
			live, err := d.pass.find(ref)
			if err != nil {
				return nil, err
			}
			if live != nil && d.pass.marks.isOurs(live) {
				found = append(found, live)
			}
		}
		return manifest.FromObjects(found), nil
	}}
}

// isRunning reports whether an object of the release exists that would have gone with it.
func (d *drafter) isRunning(v *revision) (bool, error) {
	p := d.pass
	defer p.Dependents.Prepare(p.ctx, p.kind.feed, slices.Values(v.refs()))()
	for _, t := range slices.Backward(v.targets) {
		seen, err := p.seen(t.ref)
		if err != nil {
			return false, err
		}
		if seen == nil || isKept(t.object) {
			continue
		}
		live, err := p.find(t.ref)
		if err != nil || live != nil && p.marks.isOurs(live) && live.GetDeletionTimestamp() == nil && !isKept(live) {
			return true, err
		}
	}
	return false, nil
}

// rendersDifferently renders the deployed revision again, against today's cluster. Most changes there do not touch it.
func (d *drafter) rendersDifferently(in *inputs) (bool, error) {
	current, err := d.history.resolved(d.history.known.deployed)
	if err != nil {
		return false, err
	}
	g, output, err := renderAgain(d.pass, in, current)
	if isInterruption(err) {
		return false, err
	}
	// If the replay fails, so may the upgrade, and that one says why.
	if err != nil || len(differences(output, current.output)) > 0 {
		return true, nil
	}
	d.history.known.basis.Surroundings = g.surroundings(output)
	return false, nil
}

// renderAgain renders today's inputs as a stored revision was rendered, with its generated values.
func renderAgain(p *pass, in *inputs, v *revision) (*rendering, *manifest.Output, error) {
	basis := v.state().Basis
	if v.State == nil {
		basis.Revision, basis.Install = v.Release.Version, v.Release.Version == 1
	}
	g, err := newRendering(p, in, in.values, basis.Revision, basis.Install)
	if err != nil {
		return nil, nil, err
	}
	g.lookups.hideOwn = basis.Install
	output, err := g.replay(v.state().Draws)
	return g, output, err
}
