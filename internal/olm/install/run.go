// Package install puts OLM, and operators through OLM, into a cluster, and takes them out again.
package install

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/operator-framework/operator-registry/alpha/declcfg"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kit/connect"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/olm/bundle"
	"github.com/opwright/opwright/internal/olm/catalog"
)

// Operator SDK's names, so that either tool can go on from the other.
const (
	runChannel    = "operator-sdk-run-bundle"
	groupName     = "operator-sdk-og"
	catalogSuffix = "-catalog"
)

const (
	indexSuffix = "-index"
	// runLabel is on all that `run` makes. Its value is the package.
	runLabel = "opwright.io/run-v1"
	// foundAnnotation lists, on the Subscription, the CRDs that were there before.
	foundAnnotation = "opwright.io/found-crds-v1"
	// originAnnotation has the spec of a Subscription that `run bundle-upgrade` took over.
	originAnnotation = "opwright.io/origin-v1"
)

type object = map[string]any

// Run works on one package in one namespace.
type Run struct {
	*connect.Cluster
	Serving
	Package string
}

func (r *Run) olm(kind, name string) kube.Ref {
	return r.Ref(v1alpha1.SchemeGroupVersion.String(), kind, name)
}

func (r *Run) catalogName() string { return r.Package + catalogSuffix }

func (r *Run) marked() metav1.ObjectMeta {
	return metav1.ObjectMeta{Labels: map[string]string{runLabel: r.Package}}
}

func (r *Run) patch(ctx context.Context, ref kube.Ref, fields object) error {
	text, err := json.Marshal(fields)
	if err == nil {
		_, err = r.Patch(ctx, ref, types.MergePatchType, text)
	}
	if err != nil {
		return fmt.Errorf("changing %s: %w", ref, err)
	}
	return nil
}

func crdRef(name string) kube.Ref {
	return kube.Ref{APIVersion: "apiextensions.k8s.io/v1", Kind: kube.CRDKind, Name: name}
}

// subscription finds the package's, or nil.
func (r *Run) subscription(ctx context.Context) (*v1alpha1.Subscription, error) {
	ref := r.olm(v1alpha1.SubscriptionKind, "")
	if _, err := r.Mapping(ref.GVK()); meta.IsNoMatchError(err) {
		return nil, errors.New("this cluster has no OLM: install it with `opwright olm install`")
	}
	all, err := connect.List[v1alpha1.Subscription](ctx, r.Cluster, ref, "")
	if i := slices.IndexFunc(all, func(s *v1alpha1.Subscription) bool { return s.Spec != nil && s.Spec.Package == r.Package }); i >= 0 {
		return all[i], err
	}
	return nil, err
}

// Install makes a catalog of one bundle, subscribes to it and waits until the operator runs.
func (r *Run) Install(ctx context.Context, b *bundle.Bundle, mode string) error {
	targets, err := targetNamespaces(b, mode, r.Namespace)
	if err != nil {
		return err
	}
	if there, err := r.subscription(ctx); err != nil {
		return err
	} else if there != nil {
		return fmt.Errorf("the Subscription %s has %s already: use `run bundle-upgrade`, or `cleanup %[2]s` first", there.Name, r.Package)
	}
	subscription := &v1alpha1.Subscription{ObjectMeta: r.marked(), Spec: &v1alpha1.SubscriptionSpec{
		Package: r.Package, Channel: runChannel, CatalogSource: r.catalogName(), CatalogSourceNamespace: r.Namespace,
		StartingCSV: b.CSV.Name, InstallPlanApproval: v1alpha1.ApprovalManual,
	}}
	found, err := r.existingCRDs(ctx, b, nil)
	subscription.Annotations = map[string]string{foundAnnotation: strings.Join(found, ",")}
	if err == nil {
		err = r.ensureGroup(ctx, b, targets, mode != "")
	}
	if err == nil {
		err = r.offer(ctx, b, runChannel, "")
	}
	if err == nil {
		_, err = r.Make(ctx, r.olm(v1alpha1.SubscriptionKind, strings.NewReplacer(".", "-", "+", "-").Replace(b.CSV.Name)+"-sub"), subscription)
	}
	if err == nil {
		err = r.follow(ctx, b.CSV.Name)
	}
	if err != nil {
		return fmt.Errorf("%w\nWhatever was made stays for you to look at. `opwright cleanup %s` removes it", err, r.Package)
	}
	return nil
}

// existingCRDs lists those of a bundle that the cluster has, other than through the installed version.
func (r *Run) existingCRDs(ctx context.Context, b *bundle.Bundle, installed *v1alpha1.ClusterServiceVersion) (names []string, err error) {
	for _, crd := range b.CRDs {
		if there, err := r.Find(ctx, crdRef(crd.Name)); err != nil {
			return nil, err
		} else if there != nil && (installed == nil || !installed.OwnsCRD(crd.Name)) {
			names = append(names, crd.Name)
		}
	}
	return names, nil
}

// offer serves a bundle. OLM knows the version that it replaces from the cluster, so that one needs no entry.
func (r *Run) offer(ctx context.Context, b *bundle.Bundle, channel, replaces string) error {
	entry, err := catalog.Entry(b)
	if err = cmp.Or(err, r.serveIndex(ctx)); err != nil {
		return err
	}
	return r.serve(ctx, declcfg.DeclarativeConfig{
		Packages: []declcfg.Package{{Schema: declcfg.SchemaPackage, Name: r.Package, DefaultChannel: channel}},
		Channels: []declcfg.Channel{{Schema: declcfg.SchemaChannel, Package: r.Package, Name: channel, Entries: []declcfg.ChannelEntry{{Name: entry.Name, Replaces: replaces}}}},
		Bundles:  []declcfg.Bundle{entry},
	})
}

// Upgrade offers a bundle as the successor of the installed version. A catalog that `run` did not make is never changed.
func (r *Run) Upgrade(ctx context.Context, b *bundle.Bundle) error {
	s, err := r.subscription(ctx)
	switch {
	case err != nil:
		return err
	case s == nil || s.Status.InstalledCSV == "":
		return fmt.Errorf("%s is not installed in the namespace %s: use `run bundle`", r.Package, r.Namespace)
	case s.Status.InstalledCSV == b.CSV.Name:
		return fmt.Errorf("%s is installed already: give the new bundle a new version", b.CSV.Name)
	}
	installed, err := connect.Get[v1alpha1.ClusterServiceVersion](ctx, r.Cluster, r.olm(v1alpha1.ClusterServiceVersionKind, s.Status.InstalledCSV))
	if err != nil {
		return err
	}
	found, err := r.existingCRDs(ctx, b, installed)
	if err != nil {
		return err
	}
	notes := object{foundAnnotation: strings.Trim(strings.Join(append(found, s.Annotations[foundAnnotation]), ","), ",")}
	if !r.made(s) && s.Annotations[originAnnotation] == "" {
		origin, _ := json.Marshal(object{"source": s.Spec.CatalogSource, "sourceNamespace": s.Spec.CatalogSourceNamespace})
		notes[originAnnotation] = string(origin)
	}
	if err := r.offer(ctx, b, cmp.Or(s.Spec.Channel, runChannel), s.Status.InstalledCSV); err != nil {
		return err
	}
	err = r.patch(ctx, r.olm(v1alpha1.SubscriptionKind, s.Name), object{
		"metadata": object{"annotations": notes}, "spec": object{"source": r.catalogName(), "sourceNamespace": r.Namespace},
	})
	if err != nil {
		return err
	}
	return r.follow(ctx, b.CSV.Name)
}
