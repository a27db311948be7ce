package helm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"text/template"

	"github.com/cespare/xxhash/v2"
	"helm.sh/helm/v4/pkg/chart/common"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/chart"
	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/dependents"
	"github.com/opwright/opwright/internal/runtime/helm/records"
	"github.com/opwright/opwright/internal/runtime/journal"
)

var lookupFeed = &dependents.Feed{Depth: dependents.WithStatus, Optional: true, Cause: journal.Input}

// rendering renders one revision, as often as it takes, against one view of the cluster.
type rendering struct {
	pass       *pass
	in         *inputs
	configured *chart.Configured
	options    common.ReleaseOptions
	facts      *clusterFacts

	// hideOwn shows the cluster as it was before the install.
	hideOwn bool
	// overlay, if set, edits each object of the release that the chart looks up.
	overlay func(*unstructured.Unstructured)

	found map[kube.Ref][]*unstructured.Unstructured
	// refusal is kept aside, because Helm's engine reduces errors to text.
	refusal error
}

func newRendering(p *pass, in *inputs, values map[string]any, revision int, install bool) (g *rendering, err error) {
	g = &rendering{
		pass: p, in: in, found: map[kube.Ref][]*unstructured.Unstructured{}, facts: &clusterFacts{Capabilities: common.DefaultCapabilities},
		options: common.ReleaseOptions{Name: p.Owner.Name, Namespace: p.Owner.Namespace, Revision: revision, IsInstall: install,
			IsUpgrade: !install},
	}
	if in.readsCluster {
		if g.facts, err = p.kind.capabilities.get(freshEnough); err != nil {
			return nil, err
		}
	}
	g.configured, err = in.chart.Configure(values)
	return g, err
}

func (g *rendering) render(functions template.FuncMap) (*manifest.Output, error) {
	output, err := g.configured.Renderer(g.pass.ctx, g.options, g.facts.Capabilities, g.lookup)(functions)
	if err != nil {
		g.in.surroundings = g.surroundings(&manifest.Output{})
		return nil, cmp.Or(g.refusal, err)
	}
	return output, nil
}

func (g *rendering) resolve(request generated.Request) (*generated.Result, error) {
	g.pass.secrets = append(g.pass.secrets, request.Memory.Texts()...)
	request.Namespace = g.pass.Owner.Namespace
	for field := range strings.SplitSeq(g.pass.Annotation(redrawAnnotation), ",") {
		request.Redraw = append(request.Redraw, strings.TrimSpace(field))
	}
	result, err := g.in.chart.Sites.Resolve(g.render, request)
	if err == nil {
		g.in.surroundings = g.surroundings(result.Output)
	}
	return result, err
}

func (g *rendering) lookup(apiVersion, kind, namespace, name string) (map[string]any, error) {
	ref, err := g.pass.Client.Locate(kube.Ref{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}, "")
	// Helm finds nothing of a kind that a served API version lacks. It fails only where the whole version is missing.
	if errors.Is(err, cluster.ErrKindNotInVersion) {
		g.found[ref] = nil
		return map[string]any{}, nil
	}
	if _, read := g.found[ref]; err == nil && !read {
		err = g.read(ref)
	}
	if err != nil {
		g.refusal = fmt.Errorf("the chart looks up %s: %w", ref, err)
		return nil, g.refusal
	}
	items := []any{}
	for _, object := range g.found[ref] {
		// Templates may change what they get.
		object = object.DeepCopy()
		ours, _ := g.pass.Owner.Claim(object)
		ours = ours || g.pass.marks.hasHelmMarks(object)
		if ours && g.overlay != nil {
			g.overlay(object)
		}
		if !ours || !g.hideOwn {
			items = append(items, object.Object)
		}
	}
	switch {
	case name == "":
		return map[string]any{"apiVersion": apiVersion, "kind": kind + "List", "metadata": map[string]any{}, "items": items}, nil
	case len(items) == 0:
		return map[string]any{}, nil
	}
	return items[0].(map[string]any), nil
}

func (g *rendering) read(ref kube.Ref) error {
	objects, err := g.pass.Client.Read(g.pass.ctx, ref, "")
	if err != nil {
		return err
	}
	for _, object := range objects {
		g.pass.secrets.AddSecret(object)
	}
	g.found[ref] = objects
	return nil
}

// surroundings digests what was read. The release's own objects are left out, or each upgrade would cause the next.
func (g *rendering) surroundings(output *manifest.Output) records.Surroundings {
	s := records.Surroundings{Capabilities: g.facts.digest}
	if len(g.found) == 0 {
		return s
	}
	own := map[kube.ID]bool{}
	for _, document := range output.Documents {
		for _, object := range document.Objects() {
			ref, _ := g.pass.Client.Locate(kube.RefTo(object), g.pass.Owner.Namespace)
			own[ref.ID()] = true
		}
	}
	for _, ref := range slices.SortedFunc(maps.Keys(g.found), func(a, b kube.Ref) int {
		return strings.Compare(a.String(), b.String())
	}) {
		if !own[ref.ID()] {
			var objects []*dependents.Object
			for _, object := range g.found[ref] {
				objects = append(objects, lookupFeed.Reduce(object, ""))
			}
			s.Lookups = append(s.Lookups, records.Lookup{Ref: ref, Digest: lookupDigest(g.pass.Owner, ref, objects)})
		}
	}
	return s
}

func lookupDigest(owner dependents.Owner, ref kube.Ref, objects []*dependents.Object) (sum uint64) {
	for _, o := range objects {
		own := o.Fields.Has(`metadata.annotations["`+releaseName+`"]`, owner.Name) &&
			o.Fields.Has(`metadata.annotations["`+releaseNamespace+`"]`, owner.Namespace)
		if ref.Name != "" || !own && !strings.HasPrefix(o.Key.Name, records.Prefix) &&
			!strings.HasPrefix(o.Key.Name, records.GeneratedPrefix) {
			sum += xxhash.Sum64(fmt.Append(nil, o.Key, o.UID, o.Fields.Digest()))
		}
	}
	return sum
}

// changedSince reports whether anything that a render read is different now, and follows it all.
func changedSince(p *pass, s records.Surroundings) (changed bool, err error) {
	if s.Capabilities != "" {
		facts, err := p.kind.capabilities.get(math.MaxInt64)
		if err != nil {
			return false, err
		}
		changed = facts.digest != s.Capabilities
	}
	for _, lookup := range s.Lookups {
		objects, err := p.Dependents.List(p.ctx, lookupFeed, lookup.Ref)
		if cluster.IsTransient(err) {
			return false, fmt.Errorf("the chart looks up %s: %w", lookup.Ref, err)
		}
		// Any other error is for the render to report, if the chart still looks there.
		changed = changed || err != nil || lookupDigest(p.Owner, lookup.Ref, objects) != lookup.Digest
	}
	return changed, nil
}
