package helm

import (
	"errors"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/chart"
	"github.com/opwright/opwright/internal/chart/reach"
	"github.com/opwright/opwright/internal/format/limits"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
)

// lookups answers a chart's lookups, from one view of the cluster.
type lookups struct {
	pass *pass
	// hideOwn shows the cluster as it was before the install.
	hideOwn bool
	// overlay, if set, edits each object of the release that the chart looks up.
	overlay func(*unstructured.Unstructured)
	// scripted says that the tenant has given the chart a template: in her values, her records or an object that was looked up.
	scripted bool

	found map[kube.Ref]lookedUp
	// allowance is how many more bytes may be read from her namespace, which she can fill.
	allowance int64
}

type lookedUp struct {
	objects []*unstructured.Unstructured
	seal    string
}

func newLookups(p *pass) *lookups {
	// Parsed, and then copied for the renderer, an object takes several times its text.
	return &lookups{pass: p, found: map[kube.Ref]lookedUp{}, allowance: int64(p.kind.renderers.MaxResult() / 4)}
}

func (l *lookups) answer(call chart.LookupCall) (map[string]any, error) {
	ref := kube.Ref{APIVersion: call.APIVersion, Kind: call.Kind, Namespace: call.Namespace, Name: call.Name}
	objects, err := l.read(call, ref)
	if _, refused := errors.AsType[*reach.Error](err); refused {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("the chart looks up %s: %w", ref, err)
	}
	items := []any{}
	for _, object := range objects {
		ours, _ := l.pass.Owner.Claim(object)
		ours = ours || l.pass.marks.hasHelmMarks(object)
		if ours && l.overlay != nil {
			object = object.DeepCopy()
			l.overlay(object)
		}
		if !ours || !l.hideOwn {
			items = append(items, object.Object)
		}
	}
	switch {
	case call.Name == "" && objects != nil:
		return map[string]any{
			"apiVersion": call.APIVersion, "kind": call.Kind + "List", "metadata": map[string]any{}, "items": items,
		}, nil
	case len(items) == 0:
		return map[string]any{}, nil
	}
	return items[0].(map[string]any), nil
}

// read returns nil for a kind that is not served, and an empty list for one that has no such object.
func (l *lookups) read(call chart.LookupCall, ref kube.Ref) ([]*unstructured.Unstructured, error) {
	p := l.pass
	mapping, err := p.Client.Mapping(ref.GVK())
	// Helm finds nothing of a kind that a served API version lacks. It fails only where the whole version is missing.
	isServed := !errors.Is(err, cluster.ErrKindNotInVersion)
	if err != nil && isServed {
		return nil, err
	}
	isNamespaced := ref.Namespace != ""
	if isServed {
		isNamespaced = mapping.Scope.Name() == meta.RESTScopeNameNamespace
	}
	if !isNamespaced {
		ref.Namespace = ""
	}
	if err := p.kind.reach.CheckLookup(call, ref, isNamespaced, p.Owner.Namespace, l.scripted); err != nil {
		return nil, err
	}
	if found, isRead := l.found[ref]; isRead {
		return found.objects, nil
	}
	if len(l.found) >= limits.Lookups {
		return nil, fmt.Errorf("one render may look up %d objects or lists: look up a list in their place", limits.Lookups)
	}
	var found lookedUp
	found.seal, err = p.lookupSeal(ref)
	if err == nil && isServed {
		found.objects, err = l.fetch(ref)
	}
	if err != nil {
		return nil, err
	}
	for _, object := range found.objects {
		p.secrets.AddSecret(object)
		l.scripted = l.scripted || ref.Namespace == p.Owner.Namespace && reach.HasTemplate(object.Object, nil)
	}
	l.found[ref] = found
	return found.objects, nil
}

func (l *lookups) fetch(ref kube.Ref) (objects []*unstructured.Unstructured, err error) {
	client := l.pass.Acting
	if ref.Namespace == l.pass.Owner.Namespace {
		client, err = client.Metered(&l.allowance)
	}
	if err == nil {
		objects, err = client.Read(l.pass.ctx, ref, "")
	}
	if _, tooMuch := errors.AsType[*http.MaxBytesError](err); tooMuch {
		return nil, fmt.Errorf("one render may read %d MiB from its namespace: look up less, or raise --render-memory",
			l.pass.kind.renderers.MaxResult()/4>>20)
	}
	return append([]*unstructured.Unstructured{}, objects...), err
}

// tenants lists what was found in the resource's namespace.
func (l *lookups) tenants() (objects []*unstructured.Unstructured) {
	for ref, found := range l.found {
		if ref.Namespace == l.pass.Owner.Namespace {
			objects = append(objects, found.objects...)
		}
	}
	return objects
}
