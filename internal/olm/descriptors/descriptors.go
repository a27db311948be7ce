// Package descriptors says how a console shows one version of a kind, from its Go type or from its CRD's schema.
package descriptors

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	crdmarkers "sigs.k8s.io/controller-tools/pkg/crd/markers"
	"sigs.k8s.io/kubebuilder/v4/pkg/model/resource"
)

const (
	spec   = "spec"
	status = "status"
	// Unordered comes after every order that a marker gives.
	Unordered = math.MaxInt
)

// Owned is an entry of a CSV's list of owned CRDs, and its place there.
type Owned struct {
	v1alpha1.CRDDescription
	Order int
}

// Describe reads the markers of an API's Go type.
func (s *Source) Describe(api resource.Resource) (Owned, error) {
	kind, err := s.find(schema.GroupVersionKind{Group: api.QualifiedGroup(), Version: api.Version, Kind: api.Kind}, api.Path)
	if err != nil {
		return Owned{}, err
	}
	owned := Owned{v1alpha1.CRDDescription{Version: api.Version, Kind: api.Kind, Description: kind.Doc, DisplayName: DisplayName(api.Kind)}, Unordered}
	plural := cmp.Or(api.Plural, resource.RegularPlural(api.Kind))
	for _, value := range kind.Markers["kubebuilder:resource"] {
		plural = cmp.Or(value.(crdmarkers.Resource).Path, plural)
	}
	owned.Name = plural + "." + api.QualifiedGroup()
	for _, value := range kind.Markers[markerName] {
		if err := owned.take(value.(kindMarker)); err != nil {
			return owned, fmt.Errorf("%s: %w", place(kind.pkg, kind.RawSpec.Pos()), err)
		}
	}
	w := &walk{source: s, found: map[string]marked{}}
	err = w.expand(kind, nil, "")
	owned.setDescriptors(describeHalf(w.found, spec), describeHalf(w.found, status))
	return owned, err
}

func (o *Owned) take(marker kindMarker) error {
	if o.DisplayName = cmp.Or(marker.DisplayName, o.DisplayName); marker.Order != nil {
		o.Order = *marker.Order
	}
	for _, parts := range marker.Resources {
		if len(parts) != 2 && len(parts) != 3 {
			return fmt.Errorf("the resource %q in this type's marker must be {Kind,version} or {Kind,version,name}", parts)
		}
		part := func(i int) string { return strings.TrimSpace(append(parts, "")[i]) }
		o.Resources = append(o.Resources, v1alpha1.APIResourceReference{Kind: part(0), Version: part(1), Name: part(2)})
	}
	slices.SortStableFunc(o.Resources, func(a, b v1alpha1.APIResourceReference) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind), version.CompareKubeAwareVersionStrings(b.Version, a.Version))
	})
	return nil
}

func (o *Owned) setDescriptors(ofSpec, ofStatus []v1alpha1.SpecDescriptor) {
	o.SpecDescriptors = ofSpec
	for _, descriptor := range ofStatus {
		o.StatusDescriptors = append(o.StatusDescriptors, v1alpha1.StatusDescriptor(descriptor))
	}
}

func describeHalf(found map[string]marked, half string) (all []v1alpha1.SpecDescriptor) {
	order := map[string]int{}
	for _, whole := range slices.Sorted(maps.Keys(found)) {
		path, within := strings.CutPrefix(whole, half+".")
		field, descriptor := found[whole], v1alpha1.SpecDescriptor{Path: path}
		for _, value := range field.Markers[markerName] {
			if marker := value.(fieldMarker); within && marker.Type == half {
				if _, seen := order[path]; marker.Order != nil || !seen {
					order[path] = *cmp.Or(marker.Order, new(Unordered))
				}
				descriptor.DisplayName = cmp.Or(descriptor.DisplayName, marker.DisplayName)
				descriptor.XDescriptors = append(descriptor.XDescriptors, marker.XDescriptors...)
			}
		}
		if _, counts := order[path]; counts && within {
			descriptor.Description, descriptor.DisplayName = field.Doc, cmp.Or(descriptor.DisplayName, DisplayName(field.Name))
			all = append(all, descriptor)
		}
	}
	slices.SortStableFunc(all, func(a, b v1alpha1.SpecDescriptor) int { return cmp.Compare(order[a.Path], order[b.Path]) })
	return all
}

var wordBreak = regexp.MustCompile(`(\P{Lu})(\p{Lu})`)

// DisplayName splits a name into capitalised words.
func DisplayName(name string) string {
	words := strings.FieldsFunc(wordBreak.ReplaceAllString(name, "$1 $2"), func(r rune) bool { return strings.ContainsRune(".-_ ", r) })
	for i, word := range words {
		first, size := utf8.DecodeRuneInString(word)
		words[i] = string(unicode.ToUpper(first)) + word[size:]
	}
	return strings.Join(words, " ")
}
