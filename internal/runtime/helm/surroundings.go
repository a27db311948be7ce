package helm

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/format/limits"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/dependents"
	"github.com/opwright/opwright/internal/runtime/helm/records"
	"github.com/opwright/opwright/internal/runtime/journal"
)

var lookupFeed = &dependents.Feed{Depth: dependents.WithStatus, Optional: true, Cause: journal.Input}

// surroundings digests what was read. The release's own objects are left out, or each upgrade would cause the next.
func (g *rendering) surroundings(output *manifest.Output) records.Surroundings {
	s := records.Surroundings{Capabilities: g.facts.digest}
	if len(g.lookups.found) == 0 {
		return s
	}
	own := map[kube.ID]bool{}
	for _, document := range output.Documents {
		for _, object := range document.Objects() {
			ref, _ := g.pass.Client.Locate(kube.RefTo(object), g.pass.Owner.Namespace)
			own[ref.ID()] = true
		}
	}
	for _, ref := range slices.SortedFunc(maps.Keys(g.lookups.found), func(a, b kube.Ref) int {
		return strings.Compare(a.String(), b.String())
	}) {
		if !own[ref.ID()] {
			found := g.lookups.found[ref]
			digest := lookupDigest(g.pass.Owner, ref, reduce(found.objects))
			s.Lookups = append(s.Lookups, records.Lookup{Ref: ref, Digest: digest, Seal: found.seal})
		}
	}
	return s
}

func reduce(objects []*unstructured.Unstructured) (reduced []*dependents.Object) {
	for _, object := range objects {
		reduced = append(reduced, lookupFeed.Reduce(object, ""))
	}
	return reduced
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
	for _, lookup := range s.Lookups[:min(len(s.Lookups), limits.Lookups)] {
		seal, err := p.lookupSeal(lookup.Ref)
		if err != nil {
			return false, err
		}
		// To follow it would tell a tenant of each change to an object that she merely named in a record. A render settles it.
		if seal != lookup.Seal {
			changed = true
			continue
		}
		objects, err := follow(p, lookup.Ref)
		if cluster.IsTransient(err) {
			return false, fmt.Errorf("the chart looks up %s: %w", lookup.Ref, err)
		}
		// Any other error is for the render to report, if the chart still looks there.
		changed = changed || err != nil || lookupDigest(p.Owner, lookup.Ref, objects) != lookup.Digest
	}
	return changed, nil
}

// follow reads what a chart looked up from its watch. The account may be allowed what the operator is not.
func follow(p *pass, ref kube.Ref) ([]*dependents.Object, error) {
	objects, err := p.Dependents.List(p.ctx, lookupFeed, ref)
	if p.Account == "" || cluster.MissingPermission(err) == nil {
		return objects, err
	}
	whole, err := newLookups(p).fetch(ref)
	return reduce(whole), err
}
