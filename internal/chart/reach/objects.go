package reach

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/chart"
	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/kube"
)

// Object is a guarded object of a render.
type Object struct {
	// Ref says where it would be. It has no namespace if the kind has none, or is not served yet.
	Ref kube.Ref
	// Source is the template that rendered it.
	Source   string
	Rendered *unstructured.Unstructured
}

// Release is a render, with all that a tenant had a say in.
type Release struct {
	Chart           *chart.Configured
	Name, Home      string
	Spec, Overrides map[string]any
	// Found has the objects of her namespace that the chart looked up.
	Found []*unstructured.Unstructured
	// Draws come from the release's records.
	Draws  generated.Draws
	Output *manifest.Output
}

// Question is the render that shows what the chart's author wrote. It uses no remembered value.
type Question struct {
	Name string
	Spec map[string]any
	// Clean gives what that render sees of an object in the tenant's namespace.
	Clean func(object map[string]any) map[string]any
}

// Render makes such a render. It returns nil, and no error, if the chart refuses those values.
type Render func(Question) (*manifest.Output, error)

// Check returns, for each of a release's guarded objects, nil or why it is out of reach.
func (p Policy) Check(r Release, objects []Object, render Render) ([]*Error, error) {
	refusals := make([]*Error, len(objects))
	f := &filter{}
	for _, o := range objects {
		n := p.needsOf(o.Ref, r.Home)
		if n == (needs{}) {
			continue
		}
		f.kinds = append(f.kinds, o.Ref.Kind)
		if n.namespace != "" {
			f.namespaces = append(f.namespaces, n.namespace)
		}
		if !r.Chart.NamesKind(o.Source, o.Ref.Kind) {
			f.unnamed = append(f.unnamed, o.Ref.Kind)
		}
	}
	if len(f.kinds) == 0 {
		return refusals, nil
	}
	for _, words := range []*[]string{&f.kinds, &f.unnamed, &f.namespaces} {
		*words = slices.Compact(slices.Sorted(slices.Values(*words)))
	}
	authors, err := r.authorsOutput(f, render)
	if err != nil {
		return nil, err
	}
	c := newComparison(r, authors)
	for i, o := range objects {
		if n := p.needsOf(o.Ref, r.Home); n != (needs{}) {
			refusals[i] = c.check(o, n)
		}
	}
	return refusals, nil
}

func (p Policy) needsOf(ref kube.Ref, home string) (n needs) {
	if ref.Namespace != "" && ref.Namespace != home && !p.AllowsNamespace(ref.Namespace) {
		n.namespace = ref.Namespace
	}
	if (ref.Namespace == "" || IsRBAC(ref)) && !p.AllowsKind(ref.Kind) {
		n.kind = ref.Kind
	}
	return n
}

// authorsOutput is the render without the tenant's text. It is nil if the chart cannot do without that.
func (r Release) authorsOutput(f *filter, render Render) (*manifest.Output, error) {
	question := Question{Name: r.Name, Spec: f.cleanMap(r.Spec, r.Chart.Defaults())}
	// A chart that misses a key of its own Secret tends to fail, so there the keys stay.
	filling := *f
	filling.fill = true
	question.Clean = func(object map[string]any) map[string]any { return filling.cleanMap(object, nil) }
	for _, object := range r.Found {
		question.Clean(object.Object)
	}
	if slices.ContainsFunc(f.namespaces, func(namespace string) bool { return overlap(r.Name, namespace) }) {
		question.Name, f.changed = "0", true
	}
	if !f.changed && !filling.changed && len(r.Draws.Values)+len(r.Draws.Pins) == 0 {
		return r.Output, nil
	}
	output, err := render(question)
	if output != nil || err != nil {
		return output, err
	}
	question.Spec = filling.cleanMap(r.Spec, r.Chart.Defaults())
	return render(question)
}

// comparison holds the objects of a release against the author's.
type comparison struct {
	Release
	authors *manifest.Output
	// unmatched has the author's objects by their source. Each stands for just one of the release.
	unmatched map[string][]*unstructured.Unstructured
}

func newComparison(r Release, authors *manifest.Output) *comparison {
	c := &comparison{Release: r, authors: authors, unmatched: map[string][]*unstructured.Unstructured{}}
	for i := 0; authors != nil && i < len(authors.Documents); i++ {
		document := authors.Documents[i]
		c.unmatched[document.Source] = append(c.unmatched[document.Source], document.Objects()...)
	}
	return c
}

func (c *comparison) check(o Object, n needs) *Error {
	refuse := func(why string) *Error { return &Error{fmt.Sprintf("%s, from %s, %s", o.Ref, o.Source, why), n} }
	asked := "is asked for by the resource, not by the chart, and " + describe(o.Ref, n)
	if n.namespace != "" && !c.Chart.NamesNamespace(n.namespace, c.Overrides) {
		return refuse("is in a namespace that the chart does not name")
	}
	if c.authors == nil {
		// All that is left to go by is what the file spells out.
		if !c.Chart.NamesKind(o.Source, o.Ref.Kind) || n.namespace != "" && !c.Chart.SetsNamespace(o.Source, n.namespace) {
			return refuse(asked)
		}
		return nil
	}
	candidates := c.unmatched[o.Source]
	isTwin := func(other *unstructured.Unstructured) bool {
		samePlace := o.Ref.Namespace == "" || o.Ref.Namespace == cmp.Or(other.GetNamespace(), c.Home)
		return samePlace && other.GroupVersionKind().GroupKind() == o.Ref.GVK().GroupKind()
	}
	grantsAsMuch := func(other *unstructured.Unstructured) bool {
		return isTwin(other) && (!IsRBAC(o.Ref) || isSubset(c.grants(o.Rendered, c.Output), c.grants(other, c.authors)))
	}
	// The object of the same name comes first, so that a refusal names the one that the resource added.
	isNamesake := func(other *unstructured.Unstructured) bool { return isTwin(other) && other.GetName() == o.Ref.Name }
	i := slices.IndexFunc(candidates, func(other *unstructured.Unstructured) bool { return isNamesake(other) && grantsAsMuch(other) })
	if i < 0 {
		i = slices.IndexFunc(candidates, func(other *unstructured.Unstructured) bool {
			return grantsAsMuch(other) && !has(c.Output, other.GetKind(), other.GetName())
		})
	}
	switch {
	case i < 0 && slices.ContainsFunc(candidates, isNamesake):
		return refuse("gives rights that a template or a piece of YAML in the resource adds")
	case i < 0:
		return refuse(asked)
	case c.isPinned(candidates[i]):
		return refuse("would be changed by the release's record")
	}
	c.unmatched[o.Source] = slices.Delete(candidates, i, i+1)
	return nil
}

func describe(ref kube.Ref, n needs) string {
	switch {
	case n.namespace != "":
		return "is in another namespace"
	case IsRBAC(ref):
		return "gives rights"
	}
	return "is cluster-scoped, or of a kind that is not served"
}

func has(output *manifest.Output, kind, name string) bool {
	isIt := func(o *unstructured.Unstructured) bool { return o.GetKind() == kind && o.GetName() == name }
	return slices.ContainsFunc(output.Documents, func(d *manifest.Document) bool { return slices.ContainsFunc(d.Objects(), isIt) })
}

// grants leaves out the names that a tenant chooses freely: those of accounts in her namespace, and of the release's objects.
func (c *comparison) grants(object *unstructured.Unstructured, of *manifest.Output) []string {
	return grants(object, c.Home, func(kind, name string) string {
		if kind == "" || kind == rbacv1.ServiceAccountKind || has(of, kind, name) {
			return ""
		}
		return name
	})
}

// isPinned reports whether a pin would replace text that the author wrote. A true one replaces only what was drawn.
func (c *comparison) isPinned(authors *unstructured.Unstructured) bool {
	if len(c.Draws.Pins) == 0 {
		return false
	}
	text := fmt.Sprint(authors.Object)
	return slices.ContainsFunc(c.Draws.Pins, func(p generated.Pin) bool {
		return !p.Digest && (p.Kind == "" || p.Kind == authors.GetKind()) && strings.Contains(text, string(p.From))
	})
}

// MayBeAuthors reports whether the chart could render an object of this kind in this place by itself, with some values.
func (r Release) MayBeAuthors(ref kube.Ref) bool {
	if ref.Namespace == "" {
		return r.Chart.NamesKind("", ref.Kind)
	}
	return ref.Namespace == r.Home || r.Chart.NamesNamespace(ref.Namespace, r.Overrides)
}
