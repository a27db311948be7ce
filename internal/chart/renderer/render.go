package renderer

import (
	"cmp"
	"context"
	"errors"

	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/opwright/opwright/internal/chart"
	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/chart/manifest"
)

// Caller is the pass that a job is for.
type Caller struct {
	Namespace string
	// Key is the same for jobs that take about the same.
	Key string
	// Yield is called, perhaps more than once, when the job will take long.
	Yield func()
}

// Render is one revision to be rendered.
type Render struct {
	Caller  Caller
	Chart   *chart.Configured
	Release common.ReleaseOptions
	Cluster *common.Capabilities
	Lookup  chart.Lookup
}

// Resolve is that of package generated, in a renderer.
func (p *Pool) Resolve(ctx context.Context, r Render, request generated.Request) (*generated.Result, error) {
	return p.render(ctx, r, &job{Resolve: &request})
}

// Replay is that of package generated, in a renderer.
func (p *Pool) Replay(ctx context.Context, r Render, draws generated.Draws) (*manifest.Output, error) {
	result, err := p.render(ctx, r, &job{Replay: &draws})
	if err != nil {
		return nil, err
	}
	return result.Output, nil
}

// Parse reads the objects of a stored release. A tenant can write that YAML, and its aliases can stand for gigabytes.
func (p *Pool) Parse(ctx context.Context, caller Caller, stored *release.Release) (*manifest.Output, error) {
	objects := &release.Release{Manifest: stored.Manifest, Hooks: stored.Hooks, Info: &release.Info{Notes: stored.Info.Notes}}
	end, err := p.run(ctx, caller, &job{Parse: objects}, nil)
	if err != nil {
		return nil, err
	}
	if end.Result == nil {
		return nil, errors.New(end.Error)
	}
	// A hook's run is noted in the release, so its document must have the release's own.
	hooks := end.Result.Documents[len(end.Result.Documents)-len(stored.Hooks):]
	for i, document := range hooks {
		document.Hook = stored.Hooks[i]
	}
	return end.Result.Output, nil
}

func (p *Pool) render(ctx context.Context, r Render, j *job) (*generated.Result, error) {
	j.Variant, j.Input = r.Chart.Variant(), chart.Input{Values: r.Chart.Values, Release: r.Release, Cluster: r.Cluster}
	// Helm's engine reduces errors to text, so the cause of a failed answer is kept here.
	var refusal error
	end, err := p.run(ctx, r.Caller, j, func(question *message) (reply answer) {
		var err error
		switch {
		case question.NeedsTemplates:
			reply.Templates = r.Chart.Templates()
		case question.Lookup != nil:
			reply.Found, err = r.Lookup(*question.Lookup)
		default:
			var holders []*unstructured.Unstructured
			for _, document := range question.Holders.Documents {
				holders = append(holders, document.Objects()...)
			}
			reply.Prior, err = j.Resolve.Prior.Load(holders)
		}
		refusal, reply.Failed = cmp.Or(err, refusal), err != nil
		return reply
	})
	if err != nil {
		return nil, err
	}
	if end.Result == nil {
		return nil, cmp.Or(refusal, errors.New(end.Error))
	}
	return end.Result, nil
}
