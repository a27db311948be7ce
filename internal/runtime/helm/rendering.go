package helm

import (
	"context"
	"errors"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"

	"encoding/json"

	"github.com/opwright/opwright/internal/chart"
	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/chart/reach"
	"github.com/opwright/opwright/internal/chart/renderer"
	"github.com/opwright/opwright/internal/runtime/controller"
)

// rendererPoll is when a resource that found no free renderer asks again.
const rendererPoll = 3 * time.Second

// rendering renders one revision, as often as it takes, against one view of the cluster.
type rendering struct {
	pass       *pass
	in         *inputs
	configured *chart.Configured
	options    common.ReleaseOptions
	facts      *clusterFacts
	lookups    *lookups
}

func newRendering(p *pass, in *inputs, values map[string]any, revision int, install bool) (g *rendering, err error) {
	g = &rendering{
		pass: p, in: in, lookups: newLookups(p), facts: &clusterFacts{Capabilities: common.DefaultCapabilities},
		options: common.ReleaseOptions{Name: p.Owner.Name, Namespace: p.Owner.Namespace, Revision: revision, IsInstall: install,
			IsUpgrade: !install},
	}
	if in.readsCluster {
		if g.facts, err = p.kind.capabilities.get(freshEnough); err != nil {
			return nil, err
		}
	}
	g.configured, err = in.chart.Configure(values)
	if err != nil {
		return nil, err
	}
	g.lookups.scripted = reach.HasTemplate(values, merge(g.configured.Defaults(), p.kind.overrides.values))
	return g, nil
}

func (g *rendering) job() renderer.Render {
	return renderer.Render{
		Caller: g.pass.caller(g.in.digest), Chart: g.configured, Release: g.options,
		Cluster: g.facts.Capabilities, Lookup: g.lookups.answer,
	}
}

func (g *rendering) resolve(request generated.Request) (*generated.Result, error) {
	g.pass.secrets = append(g.pass.secrets, request.Memory.Texts()...)
	for _, entry := range request.Memory.Entries {
		g.noteRemembered(entry.Value)
	}
	request.Namespace = g.pass.Owner.Namespace
	for field := range strings.SplitSeq(g.pass.Annotation(redrawAnnotation), ",") {
		request.Redraw = append(request.Redraw, strings.TrimSpace(field))
	}
	result, err := g.pass.inRenderer(func(ctx context.Context) (*generated.Result, error) {
		return g.pass.kind.renderers.Resolve(ctx, g.job(), request)
	})
	if err != nil {
		g.in.surroundings = g.surroundings(&manifest.Output{})
		return nil, err
	}
	g.in.surroundings = g.surroundings(result.Output)
	return result, nil
}

func (g *rendering) replay(draws generated.Draws) (*manifest.Output, error) {
	for _, value := range draws.Values {
		g.noteRemembered(value)
	}
	return g.pass.inRenderer(func(ctx context.Context) (*manifest.Output, error) {
		return g.pass.kind.renderers.Replay(ctx, g.job(), draws)
	})
}

// noteRemembered looks for a template in a generated value, which comes from a record.
func (g *rendering) noteRemembered(stored json.RawMessage) {
	var value any
	_ = json.Unmarshal(stored, &value)
	g.lookups.scripted = g.lookups.scripted || reach.HasTemplate(value, nil)
}

// caller names the pass to the renderers. What says which of its jobs this is.
func (p *pass) caller(what string) renderer.Caller {
	return renderer.Caller{Namespace: p.Owner.Namespace, Key: string(p.Owner.UID) + what, Yield: p.Yield}
}

// inRenderer runs a job, and cancels it if the resource is deleted.
func (p *pass) inRenderer[T any](job func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithCancelCause(p.ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-p.Deleted:
			cancel(controller.ErrGone)
		case <-ctx.Done():
		}
	}()
	result, err := job(ctx)
	if errors.Is(err, renderer.ErrBusy) {
		p.recheckAt(time.Now().Add(rendererPoll))
		err = waiting{"WaitingForRenderer", err.Error()}
	}
	return result, err
}
