package helm

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"k8s.io/apimachinery/pkg/util/json"

	"context"

	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/apply"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/helm/records"
	"github.com/opwright/opwright/trigger"
)

// revision is a record with its objects. It lasts for one pass.
type revision struct {
	*records.Record
	output  *manifest.Output
	targets []*target
	// drawn names the fields of Secrets for which this very render drew a value.
	drawn []string
	// verdicts are those of a render that this process has made for the revision. They are nil until one is needed.
	verdicts verdicts
}

// target is an object as it should be in the cluster.
type target struct {
	*watched
	of *revision
	// source is the chart's own, rendered the same with its namespace, and object that with its marks.
	source, rendered, object *unstructured.Unstructured
	wanted                   *apply.Wanted
	// ideal is the digests that the object has where nobody else has a say in it.
	ideal trigger.Fields
	// unserved says that the cluster has lost the object's kind since the revision was stored.
	unserved bool
}

func (v *revision) state() records.State {
	if v == nil || v.State == nil {
		return records.State{}
	}
	return *v.State
}

// generated is what the next attempt takes its generated values from.
func (v *revision) generated() records.Generated {
	state := v.state()
	return records.Generated{Memory: state.Memory, Rotation: state.Rotation}
}

// values are those that the revision was made with. Whole numbers are integers again, as they are in a resource.
func (v *revision) values() (values map[string]any) {
	// They came from JSON, so neither call can fail.
	text, _ := json.Marshal(v.Release.Config)
	_ = json.Unmarshal(text, &values)
	return values
}

func (v *revision) noteDrawn(fields []string) {
	v.drawn = slices.Compact(slices.Sorted(slices.Values(slices.Concat(v.drawn, fields))))
}

// resolveStored reads a stored revision's objects. They may be of API versions that are gone by now.
func (v *revision) resolveStored(p *pass) (err error) {
	v.output, err = p.inRenderer(func(ctx context.Context) (*manifest.Output, error) {
		return p.kind.renderers.Parse(ctx, p.caller(v.Meta.ResourceVersion), v.Release)
	})
	if err != nil {
		return fmt.Errorf("revision %d: %w", v.Release.Version, err)
	}
	return v.resolve(p, true)
}

// resolve works out the targets from the output.
func (v *revision) resolve(p *pass, stored bool) error {
	p.secrets = append(p.secrets, v.state().Memory.Texts()...)
	targets, position := []*target{}, map[kube.ID]int{}
	for _, document := range v.output.Documents {
		for _, object := range document.Objects() {
			p.secrets.AddSecret(object)
			if document.Hook != nil {
				continue
			}
			t, err := placeTarget(p, object, stored)
			if err != nil {
				return fmt.Errorf("%s: %w", document.Source, err)
			}
			t.of, t.deviation = v, v.state().Objects[t.ref.String()]
			if i, twice := position[t.ref.ID()]; !twice {
				position[t.ref.ID()], targets = len(targets), append(targets, t)
			} else if !stored && !slices.Equal(targets[i].ideal, t.ideal) {
				return fmt.Errorf("%s: the chart renders %s twice, in different ways", document.Source, t.ref)
			}
		}
	}
	v.targets = targets
	return nil
}

func placeTarget(p *pass, rendered *unstructured.Unstructured, stored bool) (*target, error) {
	placed, unserved := rendered.DeepCopy(), false
	if stored {
		served, err := p.Client.Served(kube.RefTo(placed))
		if unserved = cluster.IsGone(err); err != nil && !unserved {
			return nil, err
		}
		placed.SetAPIVersion(served.APIVersion)
	}
	if unserved {
		// Its scope cannot be asked for. Most kinds have a namespace.
		placed.SetNamespace(cmp.Or(placed.GetNamespace(), p.Owner.Namespace))
	} else if _, err := p.place(placed); err != nil {
		return nil, err
	}
	t, err := newTarget(p.marks, placed)
	if err != nil {
		return nil, err
	}
	t.source, t.unserved = rendered, unserved
	if t.ref.Namespace != p.Owner.Namespace {
		t.content = new(contentOf(rendered))
	}
	return t, nil
}

func newTarget(m marks, placed *unstructured.Unstructured) (*target, error) {
	t := &target{rendered: placed, object: placed.DeepCopy()}
	if err := m.markForRelease(t.object); err != nil {
		return nil, err
	}
	t.wanted = apply.Want(t.object)
	// Someone may add the policy by hand, and the owner reference must then come off at once.
	t.ideal = t.wanted.Fields(resourcePolicy)
	ref := kube.RefTo(t.object)
	t.watched = &watched{ref: ref, want: t.ideal, expires: ref.Kind == "Job" && t.ideal.Sets("spec.ttlSecondsAfterFinished")}
	return t, nil
}

// vouch returns nil if the target may be written.
func (t *target) vouch(p *pass) error {
	return p.vouch(t.of, t.ref, t.source, t.ran && *t.content == contentOf(t.source))
}

// refs names a revision's objects.
func (v *revision) refs() (refs []kube.Ref) {
	for i := 0; v != nil && i < len(v.targets); i++ {
		refs = append(refs, v.targets[i].ref)
	}
	return refs
}

// byID indexes a revision's targets.
func (v *revision) byID() map[kube.ID]*target {
	index := map[kube.ID]*target{}
	for i := 0; v != nil && i < len(v.targets); i++ {
		index[v.targets[i].ref.ID()] = v.targets[i]
	}
	return index
}

// deviations is what the record should say of the objects as they are now.
func deviations(objects []*watched) map[string]records.Deviation {
	all := map[string]records.Deviation{}
	for _, w := range objects {
		if w.deviation.Digest != 0 {
			all[w.ref.String()] = w.deviation
		}
	}
	return all
}
