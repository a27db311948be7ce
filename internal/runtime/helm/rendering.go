package helm

import (
	"cmp"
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
	r          *run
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

func (r *run) newRendering(in *inputs, values map[string]any, revision int, install bool) (g *rendering, err error) {
	g = &rendering{
		r: r, in: in, found: map[kube.Ref][]*unstructured.Unstructured{}, facts: &clusterFacts{Capabilities: common.DefaultCapabilities},
		options: common.ReleaseOptions{Name: r.Owner.Name, Namespace: r.Owner.Namespace, Revision: revision, IsInstall: install, IsUpgrade: !install},
	}
	if in.readsCluster {
		if g.facts, err = r.capabilities.get(freshEnough); err != nil {
			return nil, err
		}
	}
	g.configured, err = in.chart.Configure(values)
	return g, err
}

func (g *rendering) render(functions template.FuncMap) (*manifest.Output, error) {
	output, err := g.configured.Renderer(g.r.ctx, g.options, g.facts.Capabilities, g.lookup)(functions)
	if err != nil {
		g.in.surroundings = g.surroundings(&manifest.Output{})
		return nil, cmp.Or(g.refusal, err)
	}
	return output, nil
}

func (g *rendering) resolve(memory generated.Memory, prior *generated.Prior) (*generated.Result, error) {
	g.r.secrets = append(g.r.secrets, memory.Texts()...)
	result, err := g.in.chart.Sites.Resolve(g.render, memory, prior)
	if err == nil {
		g.in.surroundings = g.surroundings(result.Output)
	}
	return result, err
}

func (g *rendering) lookup(apiVersion, kind, namespace, name string) (map[string]any, error) {
	ref, err := g.r.Client.Locate(kube.Ref{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}, "")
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
		ours, _ := g.r.Owner.Claim(object)
		if ours = ours || g.r.hasHelmMarks(object); ours && g.overlay != nil {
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
	objects, err := g.r.Client.Read(g.r.ctx, ref, "")
	if err != nil {
		return err
	}
	for _, object := range objects {
		g.r.secrets.AddSecret(object)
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
			ref, _ := g.r.Client.Locate(kube.RefTo(object), g.r.Owner.Namespace)
			own[ref.ID()] = true
		}
	}
	for _, ref := range slices.SortedFunc(maps.Keys(g.found), func(a, b kube.Ref) int { return strings.Compare(a.String(), b.String()) }) {
		if !own[ref.ID()] {
			var objects []*dependents.Object
			for _, object := range g.found[ref] {
				objects = append(objects, lookupFeed.Reduce(object, ""))
			}
			s.Lookups = append(s.Lookups, records.Lookup{Ref: ref, Digest: g.r.digest(ref, objects)})
		}
	}
	return s
}

func (r *run) digest(ref kube.Ref, objects []*dependents.Object) (sum uint64) {
	for _, o := range objects {
		own := o.Fields.Has(`metadata.annotations["`+releaseName+`"]`, r.Owner.Name) &&
			o.Fields.Has(`metadata.annotations["`+releaseNamespace+`"]`, r.Owner.Namespace)
		if ref.Name != "" || !own && !strings.HasPrefix(o.Key.Name, records.Prefix) {
			sum += xxhash.Sum64(fmt.Append(nil, o.Key, o.UID, o.Fields.Digest()))
		}
	}
	return sum
}

// changedSince reports whether anything that a render read is different now, and follows it all.
func (r *run) changedSince(s records.Surroundings) (changed bool, err error) {
	if s.Capabilities != "" {
		facts, err := r.capabilities.get(math.MaxInt64)
		if err != nil {
			return false, err
		}
		changed = facts.digest != s.Capabilities
	}
	for _, lookup := range s.Lookups {
		objects, err := r.Dependents.List(r.ctx, lookupFeed, lookup.Ref)
		if cluster.IsTransient(err) {
			return false, fmt.Errorf("the chart looks up %s: %w", lookup.Ref, err)
		}
		// Any other error is for the render to report, if the chart still looks there.
		changed = changed || err != nil || r.digest(lookup.Ref, objects) != lookup.Digest
	}
	return changed, nil
}
