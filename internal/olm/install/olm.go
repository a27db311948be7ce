package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kit/connect"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/objects"
	"github.com/opwright/opwright/internal/kube/status"
	"github.com/opwright/opwright/trigger"
)

const packageServer = "packageserver"

// OLM is its installation in the cluster's namespace.
type OLM struct{ *connect.Cluster }

// Version is empty where OLM is not installed.
func (o OLM) Version(ctx context.Context) (string, error) {
	csv, err := connect.Get[v1alpha1.ClusterServiceVersion](ctx, o.Cluster, o.Ref(v1alpha1.SchemeGroupVersion.String(), v1alpha1.ClusterServiceVersionKind, packageServer))
	if csv == nil {
		return "", err
	}
	return csv.Spec.Version.String(), nil
}

// refOf moves what a release has in the namespace olm into ours.
func (o OLM) refOf(object objects.Object) kube.Ref {
	ref := kube.RefTo(object.Unstructured)
	if ref.Namespace == "olm" {
		ref.Namespace = o.Namespace
	} else if ref.Kind == "Namespace" && ref.Name == "olm" {
		ref.Name = o.Namespace
	}
	return ref
}

// Install creates what is missing, so it also finishes an attempt that was interrupted.
func (o OLM) Install(ctx context.Context, release []objects.Object) error {
	// On OpenShift, for one, it has another namespace, and a second one would fight it.
	others, err := o.Read(ctx, kube.Ref{APIVersion: "apps/v1", Kind: "Deployment"}, "app=olm-operator")
	if err != nil || slices.ContainsFunc(others, func(d *unstructured.Unstructured) bool { return d.GetNamespace() != o.Namespace }) {
		return cmp.Or(err, errors.New("OLM is installed already, in another namespace"))
	}
	for _, object := range release {
		ref := o.refOf(object)
		err := o.Await(ctx, ref.String(), func() (string, error) {
			_, err := o.Make(ctx, ref, object.Unstructured)
			if meta.IsNoMatchError(err) {
				return "its CRD is not served yet", nil
			} else if apierrors.IsAlreadyExists(err) {
				return "", nil
			}
			return "", err
		})
		if err != nil {
			return err
		}
	}
	return o.awaitPrograms(ctx, release)
}

func (o OLM) awaitPrograms(ctx context.Context, release []objects.Object) (err error) {
	for _, object := range release {
		if ref := o.refOf(object); err == nil && ref.Kind == v1alpha1.ClusterServiceVersionKind {
			err = awaitCSV(ctx, o.Cluster, ref)
		} else if err == nil && ref.Kind == "Deployment" {
			err = o.Await(ctx, ref.String(), func() (string, error) { return o.obstacle(ctx, ref) })
		}
	}
	return err
}

// obstacle says what is wrong with one of OLM's objects, if anything.
func (o OLM) obstacle(ctx context.Context, ref kube.Ref) (string, error) {
	live, err := o.Find(ctx, ref)
	if live == nil {
		return "missing", err
	}
	if phase, _, _ := unstructured.NestedString(live.Object, "status", "phase"); ref.Kind == v1alpha1.ClusterServiceVersionKind && phase != string(v1alpha1.CSVPhaseSucceeded) {
		message, _, _ := unstructured.NestedString(live.Object, "status", "message")
		return join([]string{cmp.Or(phase, "not taken up"), message}), nil
	}
	obstacle := status.NotReady(live)
	if deployment := (&appsv1.Deployment{}); obstacle != "" && ref.Kind == "Deployment" && objects.Convert(live.Object, deployment) == nil {
		obstacle = join([]string{obstacle, podsObstacle(ctx, o.Cluster, ref.Namespace, deployment.Spec.Selector)})
	}
	return obstacle, nil
}

// Status prints a line for each object, and fails if any is amiss.
func (o OLM) Status(ctx context.Context, release []objects.Object, out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "NAME\tNAMESPACE\tKIND\tSTATUS")
	var amiss []string
	for _, object := range release {
		ref := o.refOf(object)
		obstacle, err := o.obstacle(ctx, ref)
		if err != nil {
			return err
		} else if obstacle != "" {
			amiss = append(amiss, ref.String())
		}
		fmt.Fprintln(table, strings.Join([]string{ref.Name, ref.Namespace, ref.Kind, cmp.Or(obstacle, "Installed")}, "\t"))
	}
	if err := table.Flush(); err != nil || len(amiss) == 0 {
		return err
	}
	return fmt.Errorf("OLM is not whole: see %s", trigger.List(amiss))
}

// Uninstall refuses while OLM runs other operators, which would go with its CRDs.
func (o OLM) Uninstall(ctx context.Context, release []objects.Object) error {
	csvs, err := o.Read(ctx, kube.Ref{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: v1alpha1.ClusterServiceVersionKind}, "!"+v1alpha1.CopiedLabelKey)
	if err != nil {
		return err
	}
	for _, csv := range csvs {
		if csv.GetName() != packageServer {
			return fmt.Errorf("%s would go with OLM: remove that operator first", kube.RefTo(csv))
		}
	}
	// In reverse, so that OLM finalizes its own objects. Its API would keep namespaces from going.
	refs := []kube.Ref{{APIVersion: "apiregistration.k8s.io/v1", Kind: "APIService", Name: "v1.packages.operators.coreos.com"}}
	for _, object := range slices.Backward(release) {
		if ref := o.refOf(object); ref.Kind == v1alpha1.ClusterServiceVersionKind {
			refs = slices.Insert(refs, 0, ref)
		} else {
			refs = append(refs, ref)
		}
	}
	for _, ref := range refs {
		if err := o.Remove(ctx, ref); err != nil {
			return err
		}
	}
	return nil
}
