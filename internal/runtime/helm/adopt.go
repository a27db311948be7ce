package helm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/chart"
	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/runtime/helm/records"
)

// otherInputs stands in the basis of an adopted revision that today's inputs would not give.
const otherInputs = "unknown"

// adopt takes over a revision that Operator SDK or the helm CLI wrote, or that was restored from a backup.
func (d *drafter) adopt(in *inputs) error {
	current, err := d.history.resolved(d.history.known.deployed)
	if err != nil {
		return err
	}
	if !d.history.known.owned {
		if err := d.checkUnclaimed(current); err != nil {
			return err
		}
	}
	if current.State == nil {
		state, err := d.recoverState(current, in)
		if err != nil {
			return err
		}
		if err := d.history.markClientSide(); err != nil {
			return err
		}
		current.State, current.Release.ApplyMethod = state, string(helmrelease.ApplyMethodClientSideApply)
	}
	if err := d.history.save(current); err != nil {
		return err
	}
	d.pass.Did("Adopted", "Took over revision %d", current.Release.Version)
	return nil
}

// checkUnclaimed looks at the objects, since the helm CLI wipes the owner from the records that it writes.
func (d *drafter) checkUnclaimed(current *revision) error {
	for _, t := range current.targets {
		live, err := d.pass.find(t.ref)
		if err != nil {
			return err
		}
		if live == nil {
			continue
		}
		if err := d.pass.marks.checkClaim(t.object, live, true); err != nil {
			return fmt.Errorf("duplicate release name: %w", err)
		}
	}
	return nil
}

// recoverState learns a revision's generated values, and whether today's inputs would give it.
func (d *drafter) recoverState(current *revision, in *inputs) (state *records.State, err error) {
	saved, err := d.history.store.LoadGenerated(d.pass.ctx)
	if err != nil {
		return nil, err
	}
	memory, rotation := generated.Memory{}, in.rotation
	if saved != nil {
		// A rotation that was asked for since the copy was made is still to be done.
		memory, rotation = saved.Memory, saved.Rotation
	}
	candidates := []map[string]any{in.values}
	if asStrings := merge(in.spec, d.pass.kind.overrides.asStrings); !chart.SameValues(asStrings, in.values) {
		candidates = append(candidates, asStrings)
	}
	for _, values := range candidates {
		found, failure := d.stateWith(current, in, values, memory)
		if failure != nil {
			err = failure
		} else if state == nil || state.Inputs == otherInputs {
			state = found
		}
	}
	if isInterruption(err) {
		return nil, err
	}
	// An edit is waiting, after which a field may be another owner's. The values that made the manifest say whose it is now.
	if (state == nil || state.Inputs == otherInputs) && !chart.SameValues(in.values, current.Release.Config) {
		asDeployed, failure := d.stateWith(current, in, current.values(), memory)
		if isInterruption(failure) {
			return nil, failure
		} else if failure == nil {
			state, asDeployed.Inputs = asDeployed, otherInputs
		}
	}
	if state == nil {
		return nil, err
	}
	state.Rotation, state.Inherited = rotation, true
	return state, nil
}

// stateWith renders a revision as its maker would have with these values, and returns the state that it would have had.
func (d *drafter) stateWith(current *revision, in *inputs, values map[string]any, memory generated.Memory) (*records.State, error) {
	// A rollback has the manifest of the revision that it went back to.
	number := cmp.Or(current.Release.Info.RollbackRevision, current.Release.Version)
	g, err := newRendering(d.pass, in, values, number, number == 1)
	if err != nil {
		return nil, err
	}
	g.lookups.hideOwn = number == 1
	result, err := g.resolve(generated.Request{Memory: memory, Deployed: current.output, Prior: &generated.Prior{
		Exact: true, Load: func([]*unstructured.Unstructured) (*manifest.Output, error) { return current.output, nil },
	}})
	if err != nil {
		return nil, err
	}
	// Operator SDK never released a change to hooks alone, and the swap must not run them.
	changed := slices.DeleteFunc(differences(result.Output, current.output), func(d difference) bool { return d.Hook })
	sameValues := chart.SameValues(values, current.Release.Config)
	// A pinned hash would hide a changed password.
	sameOutput := len(changed) == 0 && (sameValues || len(result.Draws.Pins) == 0)
	// Helm 3 and 4 render a few things differently, nulls among them. That is no reason to restart anything.
	sameInputs := sameValues && !sameOutput && g.configured.Made(current.Chart) &&
		!slices.ContainsFunc(changed, func(d difference) bool { return strings.Contains(d.Source, "/charts/") })
	state := newState(g, result)
	if !sameOutput && !sameInputs {
		state.Inputs = otherInputs
	}
	return state, nil
}
