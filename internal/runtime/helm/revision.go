package helm

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/apply"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/helm/records"
	"github.com/opwright/opwright/trigger"
)

// Helm's marks.
const (
	managedByLabel   = "app.kubernetes.io/managed-by"
	releaseName      = "meta.helm.sh/release-name"
	releaseNamespace = "meta.helm.sh/release-namespace"
	resourcePolicy   = "helm.sh/resource-policy"
)

// revision is a record with its objects. It lasts for one pass.
type revision struct {
	*records.Record
	output  *manifest.Output
	targets []*target
}

// target is an object as it should be in the cluster.
type target struct {
	*watched
	// object is what is sent to create it, and normal what patches are made from.
	object, normal *unstructured.Unstructured
	ideal          trigger.Fields
}

func (v *revision) state() records.State {
	if v == nil || v.State == nil {
		return records.State{}
	}
	return *v.State
}

// load reads a revision once per pass. Zero gives nil.
func (r *run) load(number int) (*revision, error) {
	if number == 0 || r.revisions[number] != nil {
		return r.revisions[number], nil
	}
	record, err := r.store.Load(r.ctx, number)
	if err != nil {
		return nil, err
	}
	r.revisions[number] = &revision{Record: record}
	return r.revisions[number], nil
}

// parse reads a stored revision's manifest and hooks.
func (r *run) parse(v *revision) (err error) {
	if v.output != nil {
		return nil
	}
	output, err := manifest.FromRelease(v.Release)
	if err != nil {
		return fmt.Errorf("revision %d: %w", v.Release.Version, err)
	}
	v.output = output
	r.noteSecrets(v)
	return nil
}

func (r *run) noteSecrets(v *revision) {
	r.secrets = append(r.secrets, v.state().Memory.Texts()...)
	for _, document := range v.output.Documents {
		for _, object := range document.Objects() {
			r.secrets.AddSecret(object)
		}
	}
}

// aim works out a revision's targets. A stored one may name APIs that are gone by now, and a new one may not.
func (r *run) aim(v *revision) error {
	if v == nil || v.targets != nil {
		return nil
	}
	if err := r.parse(v); err != nil {
		return err
	}
	stored := v.Meta.ResourceVersion != "" && !v.Status().IsPending()
	earlier := map[kube.Ref]*watched{}
	if stored && r.known != nil && r.known.deployed == v.Release.Version && r.known.uid == v.Meta.UID {
		for _, w := range r.known.objects {
			earlier[w.ref] = w
		}
	}
	targets, position := []*target{}, map[kube.ID]int{}
	for _, document := range v.output.Documents {
		for _, object := range document.Objects() {
			if document.Hook != nil {
				continue
			}
			t, err := r.newTarget(object, stored)
			if err != nil {
				return fmt.Errorf("%s: %w", document.Source, err)
			}
			if t.settled = v.state().Settled[t.ref.String()]; earlier[t.ref] != nil {
				t.watched = earlier[t.ref]
			}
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

func (r *run) newTarget(rendered *unstructured.Unstructured, stored bool) (*target, error) {
	object := rendered.DeepCopy()
	if stored {
		object.SetAPIVersion(r.Client.Served(kube.RefTo(object)).APIVersion)
	}
	ref, err := r.place(object)
	if stored && cluster.IsGone(err) {
		err = nil
	}
	if err == nil {
		err = r.mark(object, !isKept(object))
	}
	if err != nil {
		return nil, err
	}
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{managedByLabel: "Helm"}))
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{releaseName: r.Owner.Name, releaseNamespace: r.Owner.Namespace}))
	t := &target{object: object}
	t.normal, t.ideal = apply.Normal(object)
	t.watched = &watched{ref: ref, want: t.ideal, expires: ref.Kind == "Job" && t.ideal.Sets("spec.ttlSecondsAfterFinished")}
	return t, nil
}

// place gives an object the namespace that it will have.
func (r *run) place(object *unstructured.Unstructured) (kube.Ref, error) {
	ref := kube.RefTo(object)
	if ref.APIVersion == "" || ref.Kind == "" || ref.Name == "" {
		return ref, fmt.Errorf("an object needs an apiVersion, a kind and a name, but has %q, %q and %q", ref.APIVersion, ref.Kind, ref.Name)
	}
	ref, err := r.Client.Locate(ref, r.Owner.Namespace)
	object.SetNamespace(ref.Namespace)
	return ref, err
}

// mark says whose a placed object is. With collect, garbage collection is a backstop where Kubernetes allows it.
func (r *run) mark(object *unstructured.Unstructured, collect bool) error {
	for _, field := range []string{"labels", "annotations"} {
		found, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", field)
		entries, isMap := found.(map[string]any)
		if found != nil && !isMap {
			return fmt.Errorf("%s: metadata.%s must be a map", kube.RefTo(object), field)
		}
		for key, value := range entries {
			if value == nil {
				entries[key] = ""
			} else if _, isText := value.(string); !isText {
				return fmt.Errorf("%s: the value of %s in metadata.%s must be a string, quote it", kube.RefTo(object), key, field)
			}
		}
	}
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{chartLabel: r.feed.Value}))
	if collect && r.Owner.CanReference(kube.RefTo(object)) {
		object.SetOwnerReferences(r.Owner.Adopt(object.GetOwnerReferences()))
	} else {
		r.Owner.Annotate(object)
	}
	return nil
}

func isKept(object *unstructured.Unstructured) bool {
	return strings.EqualFold(strings.TrimSpace(object.GetAnnotations()[resourcePolicy]), "keep")
}

// refs names a revision's objects, and those that failed attempts before it may have left.
func (v *revision) refs() []kube.Ref {
	if v == nil {
		return nil
	}
	refs := slices.Clone(v.state().Strays)
	for _, t := range v.targets {
		refs = append(refs, t.ref)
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

// except returns the refs, each once, that do not name a target.
func except(refs []kube.Ref, targets map[kube.ID]*target) (rest []kube.Ref) {
	seen := map[kube.ID]bool{}
	for _, ref := range refs {
		if targets[ref.ID()] == nil && !seen[ref.ID()] {
			seen[ref.ID()], rest = true, append(rest, ref)
		}
	}
	return rest
}
