package generated

import (
	"slices"

	"github.com/opwright/opwright/internal/chart/manifest"
)

// Request says what is known of a release.
type Request struct {
	Memory Memory
	// Prior, if set, wins over Memory where they differ.
	Prior *Prior
	// Deployed is the output of the deployed revision, or nil at an install. It is not changed.
	Deployed *manifest.Output
	// Redraw has the fields, as NAME/KEY, whose values are drawn anew if they are in doubt.
	Redraw []string
	// Namespace is the release's, for objects that name none.
	Namespace string
}

// Draws is all that it takes to render one revision again, its disposable values included.
type Draws struct {
	Values map[string]value `json:"values,omitempty"`
	Pins   []Pin            `json:"pins,omitempty"`
}

// resolution is the state of one call of Resolve. Its maps go by the draws of the survey.
type resolution struct {
	request Request
	survey  *survey
	matcher *matcher
	// prior is nil without prior output.
	prior *recovery
	// pins has those that last, and currentPins those for this revision alone.
	pins, currentPins []Pin

	// fresh has the draws whose values are new, and made has those values, so that each render has the same.
	fresh map[*draw]bool
	made  map[variant]value
	// renewed has the certificates that are made again although they have a value.
	renewed map[*draw]bool

	alignedDeployed *aligned
	knownFields     map[string]bool
}

// Resolve renders with each lasting value taken from the prior output or else from memory, and drawn anew where neither
// has it. It returns a *DoubtError if it would have to guess whose a deployed value is.
func (s *Sites) Resolve(render Renderer, request Request) (*Result, error) {
	v, err := s.survey(render, request.Namespace)
	if err != nil {
		return nil, err
	}
	r := &resolution{
		request: request, survey: v, matcher: newMatcher(v, request.Memory.Entries), pins: request.Memory.Pins,
		made: map[variant]value{}, renewed: map[*draw]bool{},
	}
	if len(v.trial.draws) == 0 {
		return r.result(v.trial)
	}
	if err := r.findValues(); err != nil {
		return nil, err
	}
	final, err := r.renderFinal()
	if err != nil {
		return nil, err
	}
	if r.prior != nil {
		final, err = r.pinDifferences(final)
		if err != nil {
			return nil, err
		}
	}
	// A new value that was found in one field may be in others too, transformed. Result must name those as well.
	if request.Deployed != nil {
		if err := v.probe(filter(v.trial.draws, func(d *draw) bool { return r.fresh[d] && d.lifetime == lasting })); err != nil {
			return nil, err
		}
	}
	return r.result(final)
}

func (r *resolution) findValues() (err error) {
	r.matcher.match()
	r.matchFormat1()
	doubts := r.matcher.doubts()
	r.prior, err = r.loadPrior()
	if err != nil {
		return err
	}
	if r.prior != nil {
		if err := r.recover(); err != nil {
			return err
		}
		r.resolveDoubts(doubts)
	}
	r.matcher.matchUnused(r.survey.trial.draws)
	return r.doubtError(doubts)
}

// deployed returns the deployed output, which is empty at an install.
func (r *resolution) deployed() *aligned {
	if r.alignedDeployed == nil {
		r.alignedDeployed = r.survey.align(r.request.Deployed)
	}
	return r.alignedDeployed
}

// renderFinal renders with real values. A CA that was adopted without its key cannot sign. So when a certificate must be
// made, such a CA is made anew, and so is all that it signed.
func (r *resolution) renderFinal() (*trial, error) {
	draws := r.survey.trial.draws
	isSlow := func(d *draw) bool { return d.family().slow() && d.lifetime != unused }
	if len(r.matcher.matched) == 0 && r.prior == nil && !slices.ContainsFunc(draws, isSlow) {
		r.fresh = setOf(draws)
		return r.survey.trial, nil
	}
	t, err := r.renderWithKnownValues()
	if err != nil || !r.renewCertificates(t) {
		return t, err
	}
	return r.renderWithKnownValues()
}

func (r *resolution) renderWithKnownValues() (*trial, error) {
	r.fresh = map[*draw]bool{}
	draws := r.survey.trial.draws
	// An unused certificate stays a placeholder, since keys take long to make, unless a used one may be built from it.
	needsKeys := slices.ContainsFunc(draws, func(d *draw) bool { return d.family() >= privateKey && d.lifetime != unused })
	hasPartial := slices.ContainsFunc(draws, func(d *draw) bool { return isPartial(d, r.knownValue(d)) })
	choose := func(d *draw) value {
		surveyed := r.survey.trial.byKey[d.key]
		if v := r.knownValue(surveyed); v != nil && r.stillFits(v, surveyed, d) {
			return v
		}
		id := variant{key: d.key, args: d.argsDigest()}
		isSpare := surveyed != nil && surveyed.lifetime == unused && (!needsKeys || d.family() == hash)
		switch {
		case r.made[id] != nil:
		case isSpare, hasPartialArgument(d):
			r.made[id] = d.quick()
		default:
			r.made[id] = d.real()
		}
		r.fresh[surveyed] = true
		return r.made[id]
	}
	return r.survey.sites.try(r.survey.render, choices{value: choose, pins: r.pins, allReal: needsKeys && !hasPartial})
}

// knownValue returns what was read or is remembered for a draw of the survey, or nil.
func (r *resolution) knownValue(d *draw) value {
	switch {
	case r.renewed[d]:
	case r.prior != nil && r.prior.values[d] != nil:
		return r.prior.values[d]
	case r.matcher.matched[d] != nil:
		return r.matcher.matched[d].Value
	}
	return nil
}

// stillFits reports whether a known value is good for the arguments that its draw has now.
func (r *resolution) stillFits(v value, surveyed, d *draw) bool {
	if r.prior != nil && r.prior.values[surveyed] != nil {
		return d.family() != hash || isHashOf(v, d)
	}
	return r.matcher.matched[surveyed].Args == d.argsDigest()
}

// pinDifferences makes the output agree with the prior one where values could not be read from it.
func (r *resolution) pinDifferences(t *trial) (_ *trial, err error) {
	if pins := r.digestPins(t); len(pins) > 0 {
		r.pins = withPins(pins, r.pins)
		t, err = r.renderWithKnownValues()
		if err != nil {
			return nil, err
		}
	}
	lasting, current := r.textPins(look(t.output))
	r.pins, r.currentPins = withPins(lasting, r.pins), current
	return t, nil
}

// Replay renders with the values of an earlier revision of the same chart and values.
func (s *Sites) Replay(render Renderer, draws Draws) (*manifest.Output, error) {
	t, err := s.try(render, choices{pins: draws.Pins, value: func(d *draw) value {
		if v := draws.Values[d.key]; v != nil {
			return v
		}
		return d.quick()
	}})
	if err != nil {
		return nil, err
	}
	_, err = applyPins(t, draws.Pins)
	return t.output, err
}
