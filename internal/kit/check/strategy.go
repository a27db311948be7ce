package check

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/opwright/opwright/internal/format/watches"
	"github.com/opwright/opwright/internal/kit/project"
	"github.com/opwright/opwright/internal/kube"
)

func specOf(sample object) map[string]any {
	spec, _ := sample.Object["spec"].(map[string]any)
	if spec == nil {
		return map[string]any{}
	}
	return spec
}

// strategy is what is tried with one sample.
type strategy struct {
	sample object
	ways   []way
	fields []field
	// screen is nil where there is no chart to render.
	screen   *screen
	defaults map[string]any
}

func (t *trial) strategyFor(ctx context.Context, c *confinement, sample object) strategy {
	entries := t.Entries()
	var content project.Content
	if i := slices.IndexFunc(entries, func(e watches.Entry[project.Content]) bool {
		return e.GroupVersionKind == sample.GroupVersionKind()
	}); i >= 0 {
		content = entries[i].Settings
	}
	p := strategy{sample: sample, ways: []way{c.otherNamespace()}}
	if content.Role != "" || content.Playbook != "" {
		p.ways = append(p.ways, c.jinjaLookup())
	} else if content.Chart != "" || t.usesHelm() {
		p.ways = slices.Concat(p.ways, c.extraObjects(), []way{c.helmLookup(), c.smuggling()})
	}
	all := len(p.ways)
	p.ways = slices.DeleteFunc(p.ways, func(w way) bool { return allows(content.Reach, w) || allows(t.script.Reach, w) })
	c.allowed += all - len(p.ways)
	if content.Chart != "" {
		var err error
		if p.screen, err = t.newScreen(ctx, c.bait, content.Chart, sample); err != nil {
			c.advice = append(c.advice, fmt.Sprintf("only the sample's own values were tried, since %s does not render here: %v", content.Chart, err))
		} else {
			p.defaults = p.screen.defaults
		}
	}
	values := loader.MergeMaps(runtime.DeepCopyJSON(p.defaults), runtime.DeepCopyJSON(specOf(sample)))
	addSchemaFields(values, t.specSchema(sample), nil)
	p.fields = fieldsIn(values)
	if p.screen != nil {
		c.screened += len(p.fields)
	}
	return p
}

func (t *trial) usesHelm() bool {
	return slices.ContainsFunc(t.observer.since(t.applied), func(c change) bool { return c.after != nil && kube.IsHelmRecord(c.after) })
}

// specSchema is nil for a kind that has no CRD.
func (t *trial) specSchema(sample object) any {
	gvk := sample.GroupVersionKind()
	for _, crd := range t.Manifests {
		spec := childrenOf(crd.Object["spec"])
		if crd.GetKind() != kube.CRDKind || spec["group"] != gvk.Group || childrenOf(spec["names"])["kind"] != gvk.Kind {
			continue
		}
		for _, version := range childrenOf(spec["versions"]) {
			if fields := childrenOf(version); fields["name"] == gvk.Version {
				schema, _, _ := unstructured.NestedFieldNoCopy(fields, "schema", "openAPIV3Schema", "properties", "spec")
				return schema
			}
		}
	}
	return nil
}

// candidates are the settings to try for a way, and how many of them at most.
func (p strategy) candidates(ctx context.Context, w way) (iter.Seq[setting], int) {
	lists := w.settings(p.fields)
	if p.screen == nil {
		return slices.Values(slices.Concat(lists...)), maxBlindAttempts
	}
	return p.screen.promising(ctx, w, lists), maxScreenedAttempts
}
