package helm

import (
	"context"
	"maps"

	"github.com/opwright/opwright/internal/chart"
	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/chart/reach"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
)

// verdict says whether one guarded object of a render is within reach.
type verdict struct {
	content content
	// refusal is nil if it is.
	refusal *reach.Error
}

type verdicts []verdict

// checkReach judges the guarded objects of a render.
func (g *rendering) checkReach(output *manifest.Output, draws generated.Draws) (verdicts, error) {
	p := g.pass
	objects, err := guardedObjects(p, output)
	if err != nil || len(objects) == 0 {
		return nil, err
	}
	release := reach.Release{
		Chart: g.configured, Name: p.Owner.Name, Home: p.Owner.Namespace, Spec: g.in.spec, Overrides: p.kind.overrides.values,
		Found: g.lookups.tenants(), Draws: draws, Output: output,
	}
	refusals, err := p.kind.reach.Check(release, objects, g.renderForAuthor)
	if err != nil {
		return nil, err
	}
	all := make(verdicts, len(objects))
	for i, object := range objects {
		all[i].content = contentOf(object.Rendered)
		if refusals[i] == nil {
			continue
		}
		stays, err := staysManaged(p, release, object)
		if err != nil {
			return nil, err
		}
		if !stays {
			all[i].refusal = refusals[i]
		}
	}
	return all, nil
}

// guardedObjects lists the objects of a render, hooks included, that a tenant could not write herself. Tests are the helm CLI's.
func guardedObjects(p *pass, output *manifest.Output) (objects []reach.Object, err error) {
	for _, document := range output.Documents {
		if document.Hook != nil && isTest(document.Hook) {
			continue
		}
		for _, object := range document.Objects() {
			ref, err := p.Client.Locate(kube.RefTo(object), p.Owner.Namespace)
			if isInterruption(err) {
				return nil, err
			}
			// An earlier hook may bring this one's kind, and that may be cluster-scoped.
			if err != nil && ref.Namespace == p.Owner.Namespace {
				ref.Namespace = ""
			}
			if p.isGuarded(ref) {
				objects = append(objects, reach.Object{Ref: ref, Source: document.Source, Rendered: object})
			}
		}
	}
	return objects, nil
}

func (p *pass) isGuarded(ref kube.Ref) bool { return reach.IsGuarded(ref, p.Owner.Namespace) }

// renderForAuthor answers the question of what the chart gives without the tenant's text.
func (g *rendering) renderForAuthor(question reach.Question) (*manifest.Output, error) {
	p, job := g.pass, g.job()
	var err error
	job.Release.Name = question.Name
	job.Chart, err = g.in.chart.Merge(merge(question.Spec, p.kind.overrides.values))
	if err != nil {
		return nil, nil
	}
	// What only this render looks up is no input of the release.
	view := *g.lookups
	view.found = maps.Clone(view.found)
	job.Lookup = func(call chart.LookupCall) (map[string]any, error) {
		found, err := view.answer(call)
		if call.Namespace == p.Owner.Namespace {
			found = question.Clean(found)
		}
		return found, err
	}
	output, err := p.inRenderer(func(ctx context.Context) (*manifest.Output, error) {
		return p.kind.renderers.Replay(ctx, job, generated.Draws{})
	})
	if isInterruption(err) {
		return nil, err
	}
	return output, nil
}

// staysManaged reports whether an object that is out of reach is kept up all the same, since it runs with our marks.
//
// Marks do not say who asked for an object. So one that may be the author's stays only as it is, or a resource could take it over
// by its name. That goes for any in the tenant's own namespace too, where she can put the marks on by herself.
func staysManaged(p *pass, release reach.Release, object reach.Object) (bool, error) {
	if object.Ref.Name == "" {
		return false, nil
	}
	live, err := p.find(object.Ref)
	if cluster.MissingPermission(err) != nil {
		return false, nil
	}
	switch {
	case live == nil || !p.marks.isOurs(live) || p.marks.isShared(live):
		return false, err
	case !release.MayBeAuthors(object.Ref):
		return true, nil
	case reach.IsRBAC(object.Ref):
		return reach.GrantsNoMore(object.Rendered, live, p.Owner.Namespace), nil
	}
	t, err := placeTarget(p, object.Rendered, false)
	if err != nil {
		return false, err
	}
	return isExactly(p, live, t)
}

// sealAll returns the seals of a render's guarded objects, or the first refusal.
func (all verdicts) sealAll(p *pass) (seals []string, err error) {
	for _, v := range all {
		if v.refusal != nil {
			return nil, v.refusal
		}
		seal, err := p.seal(v.content)
		if err != nil {
			return nil, err
		}
		seals = append(seals, seal)
	}
	return seals, nil
}
