package helm

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/chart"
	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/runtime/helm/records"
)

// otherInputs stands in the basis of an adopted revision that today's inputs would not give.
const otherInputs = "unknown"

// adopt takes over a revision that Operator SDK or the helm CLI deployed. It learns its
// generated values and whether it is up to date, and stores that beside it.
func (r *run) adopt(in *inputs) error {
	current, err := r.load(r.known.deployed)
	if err == nil {
		err = r.aim(current)
	}
	if err == nil && !r.known.ours {
		err = r.checkUnclaimed(current)
	}
	if err != nil {
		return err
	}
	candidates := []map[string]any{in.values}
	if asStrings := merge(in.spec, r.overrides.asStrings); !chart.SameValues(asStrings, in.values) {
		candidates = append(candidates, asStrings)
	}
	var state *records.State
	for _, values := range candidates {
		found, failure := r.compare(current, in, values)
		if failure != nil {
			err = failure
		} else if state == nil || state.Inputs == otherInputs {
			state = found
		}
	}
	if state == nil {
		return err
	}
	current.State = state
	if err := r.store.Save(r.ctx, current.Record); err != nil {
		return err
	}
	r.Did("Adopted", "Took over revision %d", current.Release.Version)
	return r.catchUp()
}

// checkUnclaimed looks at the objects, since the helm CLI wipes the owner from the records that it writes.
func (r *run) checkUnclaimed(current *revision) error {
	for _, t := range current.targets {
		live, err := r.find(t.ref)
		if err != nil {
			return fmt.Errorf("reading %s: %w", t.ref, err)
		}
		if live != nil {
			if err := r.checkClaim(t, live, true); err != nil {
				return fmt.Errorf("duplicate release name: %w", err)
			}
		}
	}
	return nil
}

// compare renders a revision as its maker would have with these values, and returns the state that it would have had.
func (r *run) compare(current *revision, in *inputs, values map[string]any) (*records.State, error) {
	install := current.Release.Version == 1
	g, err := r.newRendering(in, values, current.Release.Version, install)
	if err != nil {
		return nil, err
	}
	g.hideOwn = install
	result, err := g.resolve(generated.Memory{}, &generated.Prior{
		Exact: true, Load: func([]*unstructured.Unstructured) (*manifest.Output, error) { return current.output, nil },
	})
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
