package install

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kit/connect"
	"github.com/opwright/opwright/internal/kube"
)

// Removal says how far Cleanup goes.
type Removal struct {
	CRDs, Group bool
	// Objects lets it delete CRDs that still have objects.
	Objects bool
}

func isSDKs(source *unstructured.Unstructured) bool {
	publisher, _, _ := unstructured.NestedString(source.Object, "spec", "publisher")
	return publisher == "operator-sdk"
}

// made reports whether a Subscription comes from `run`, ours or Operator SDK's.
func (r *Run) made(s *v1alpha1.Subscription) bool {
	return s.Annotations[originAnnotation] == "" && (s.Labels[runLabel] != "" || s.Spec.Channel == runChannel ||
		strings.HasSuffix(s.Name, "-sub") && s.Spec.CatalogSource == r.catalogName() && s.Spec.CatalogSourceNamespace == r.Namespace)
}

// Cleanup removes what `run` made for the package. If it is interrupted, the next call goes on.
func (r *Run) Cleanup(ctx context.Context, o Removal) error {
	s, err := r.subscription(ctx)
	switch {
	case err != nil:
		return err
	case s == nil:
		r.Say("Warning: the namespace %s has no Subscription for the package %s", r.Namespace, r.Package)
	case r.made(s):
		err = r.removeOperator(ctx, s, o)
	case s.Annotations[originAnnotation] != "":
		r.Say("The Subscription %s was not made by `run`, so it goes back to its own catalog and the operator stays", s.Name)
		err = r.patch(ctx, r.olm(v1alpha1.SubscriptionKind, s.Name), object{
			"metadata": object{"annotations": object{originAnnotation: nil, foundAnnotation: nil}}, "spec": json.RawMessage(s.Annotations[originAnnotation]),
		})
	default:
		r.Say("Warning: the Subscription %s was not made by `run`, so it and its operator stay", s.Name)
	}
	if err != nil {
		return err
	}
	return r.removeUnused(ctx, o.Group, s != nil)
}

// removeOperator takes the CRDs first, while the operator can still finalize their objects.
func (r *Run) removeOperator(ctx context.Context, s *v1alpha1.Subscription, o Removal) error {
	var csvs, doomed []kube.Ref
	for _, name := range slices.Compact([]string{s.Status.InstalledCSV, cmp.Or(s.Status.CurrentCSV, s.Spec.StartingCSV)}) {
		if name != "" {
			csvs = append(csvs, r.olm(v1alpha1.ClusterServiceVersionKind, name))
		}
	}
	if o.CRDs {
		var err error
		if doomed, err = r.deletableCRDs(ctx, s, csvs, o.Objects); err != nil {
			return err
		}
	}
	// The Subscription names the rest, so it outlasts the step that may take long.
	for _, ref := range slices.Concat(doomed, []kube.Ref{r.olm(v1alpha1.SubscriptionKind, s.Name)}, csvs) {
		if err := r.Remove(ctx, ref); err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) deletableCRDs(ctx context.Context, s *v1alpha1.Subscription, ours []kube.Ref, withObjects bool) (doomed []kube.Ref, err error) {
	everywhere := r.olm(v1alpha1.ClusterServiceVersionKind, "")
	everywhere.Namespace = ""
	all, err := connect.List[v1alpha1.ClusterServiceVersion](ctx, r.Cluster, everywhere, "!"+v1alpha1.CopiedLabelKey)
	if err != nil {
		return nil, fmt.Errorf("finding out who else uses the CRDs, which --delete-crds=false skips: %w", err)
	}
	var names []string
	users := map[string]string{}
	for _, csv := range all {
		definitions := csv.Spec.CustomResourceDefinitions
		if csv.Namespace == r.Namespace && slices.Contains(ours, r.olm(v1alpha1.ClusterServiceVersionKind, csv.Name)) {
			for _, owned := range definitions.Owned {
				names = append(names, owned.Name)
			}
			continue
		}
		for _, used := range slices.Concat(definitions.Owned, definitions.Required) {
			users[used.Name] = csv.Namespace + "/" + csv.Name
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		count, err := r.countObjects(ctx, name)
		switch {
		case err != nil:
			return nil, err
		case slices.Contains(strings.Split(s.Annotations[foundAnnotation], ","), name):
			r.Say("The CRD %s stays, because it was there before", name)
		case users[name] != "":
			r.Say("The CRD %s stays, because %s uses it", name, users[name])
		case count > 0 && !withObjects:
			r.Say("The CRD %s stays, because it has %d objects, which only --delete-crds deletes. To remove them now: kubectl delete crd %[1]s", name, count)
		default:
			doomed = append(doomed, crdRef(name))
		}
	}
	return doomed, nil
}

func (r *Run) countObjects(ctx context.Context, name string) (int, error) {
	crd, err := connect.Get[apiextensionsv1.CustomResourceDefinition](ctx, r.Cluster, crdRef(name))
	if crd == nil {
		return 0, err
	}
	for _, version := range crd.Spec.Versions {
		if version.Served {
			found, err := r.Read(ctx, kube.Ref{APIVersion: crd.Spec.Group + "/" + version.Name, Kind: crd.Spec.Names.Kind}, "")
			return len(found), err
		}
	}
	return 0, nil
}

// removeUnused takes the catalogs and the group, unless another Subscription needs them.
func (r *Run) removeUnused(ctx context.Context, group, hadSubscription bool) error {
	left, err := connect.List[v1alpha1.Subscription](ctx, r.Cluster, r.olm(v1alpha1.SubscriptionKind, ""), "")
	if err != nil {
		return err
	}
	for _, name := range []string{r.catalogName(), r.Package + indexSuffix} {
		ref := r.olm(v1alpha1.CatalogSourceKind, name)
		source, err := r.Find(ctx, ref)
		needed := slices.ContainsFunc(left, func(s *v1alpha1.Subscription) bool { return s.Spec != nil && s.Spec.CatalogSource == name })
		if source != nil && !needed && (source.GetLabels()[runLabel] == r.Package || isSDKs(source)) {
			err = r.Remove(ctx, ref)
		}
		if err != nil {
			return err
		}
	}
	found, err := r.Find(ctx, r.group(groupName))
	if found == nil || !group || len(left) > 0 || !hadSubscription && found.GetLabels()[runLabel] != r.Package {
		return err
	}
	return r.Remove(ctx, r.group(groupName))
}
