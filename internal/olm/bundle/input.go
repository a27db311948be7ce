// Package bundle turns an operator's manifests into what OLM installs, and reads such bundles back.
package bundle

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/operator-framework/api/pkg/apis/scorecard/v1alpha3"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/objects"
	"github.com/opwright/opwright/internal/olm/base"
	"github.com/opwright/opwright/internal/olm/crds"
)

// Warn tells of something that was left out or changed.
type Warn = func(format string, args ...any)

// Kinds are those that OLM installs from a bundle's files.
var Kinds = []string{
	base.Kind, kube.CRDKind, "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "ServiceAccount", "Service", "ConfigMap", "Secret",
	"PodDisruptionBudget", "PriorityClass", "NetworkPolicy", "VerticalPodAutoscaler", "PrometheusRule", "ServiceMonitor", "PodMonitor",
	"ConsoleYAMLSample", "ConsoleQuickStart", "ConsoleCLIDownload", "ConsoleLink", "ConsolePlugin",
}

// input is an operator's objects, sorted by what becomes of them.
type input struct {
	crds                                    crds.List
	deployments                             []*appsv1.Deployment
	csvs, samples, webhooks, scorecard, own []objects.Object
	dropped                                 []objects.Object
}

func sortInput(all []objects.Object, warn Warn) (in *input, err error) {
	if len(all) == 0 {
		return nil, errors.New("the input has no objects, so nothing was written: if kustomize made it, look for its error above")
	}
	if all, err = withoutRepeats(all); err != nil {
		return nil, err
	}
	in = &input{}
	if in.crds, err = crds.Collect(all); err != nil {
		return nil, err
	}
	for _, object := range all {
		switch gvk := object.GroupVersionKind(); {
		case in.crds.Of(gvk.GroupKind()) != nil:
			if version := in.crds.Version(gvk); version != nil && version.Served {
				in.samples = append(in.samples, object)
			} else {
				warn("%v", object.Errorf("this sample is left out, because its CRD does not serve the version %s", gvk.Version))
			}
		case gvk.Group == v1alpha3.GroupVersion.Group:
			in.scorecard = append(in.scorecard, object)
		case gvk.Kind == base.Kind:
			in.csvs = append(in.csvs, object)
		case gvk.Kind == "Deployment" && slices.Contains([]string{"apps", "extensions"}, gvk.Group):
			deployment := &appsv1.Deployment{}
			in.deployments, err = append(in.deployments, deployment), errors.Join(err, intoKnown(object, deployment, warn))
		case gvk.Kind == validatingKind || gvk.Kind == mutatingKind:
			in.webhooks = append(in.webhooks, object)
		case slices.Contains(Kinds, gvk.Kind):
			in.own = append(in.own, object)
		default:
			in.dropped = append(in.dropped, object)
			warn("%s is left out, because a bundle cannot hold a %s of %s", object, gvk.Kind, gvk.GroupVersion())
		}
	}
	if len(in.scorecard) > 1 {
		err = errors.Join(err, in.scorecard[1].Errorf("a bundle has one scorecard configuration, and the first is at %s", in.scorecard[0].Where))
	}
	return in, err
}

// withoutRepeats merges identical objects. Two different Deployments or CRDs of one name are ambiguous.
func withoutRepeats(all []objects.Object) (distinct []objects.Object, err error) {
	seen := map[kube.Ref][]objects.Object{}
	for _, object := range all {
		ref := kube.RefTo(object.Unstructured)
		ref.Namespace = ""
		if slices.ContainsFunc(seen[ref], func(other objects.Object) bool { return reflect.DeepEqual(other.Object, object.Object) }) {
			continue
		}
		if len(seen[ref]) > 0 && (ref.Kind == kube.CRDKind || ref.Kind == "Deployment") {
			return nil, object.Errorf("it differs from the one at %s: keep one of them", seen[ref][0].Where)
		}
		if ref.Name == "" && (ref.Kind == "Deployment" || slices.Contains(Kinds, ref.Kind)) {
			return nil, fmt.Errorf("%s: this %s has no metadata.name", object.Where, ref.Kind)
		}
		seen[ref], distinct = append(seen[ref], object), append(distinct, object)
	}
	return distinct, nil
}

// intoKnown reads an object that OLM itself reads into a Go type, and so would lose other fields of.
func intoKnown(object objects.Object, typed any, warn Warn) error {
	if err := object.Into(typed); err != nil {
		return err
	}
	if err := object.IntoStrictly(reflect.New(reflect.TypeOf(typed).Elem()).Interface()); err != nil {
		warn("%v", object.Errorf("left out: %w", err))
	}
	return nil
}

// take removes the objects of some kinds from those that get their own files.
func (in *input) take(kinds ...string) (taken []objects.Object) {
	in.own = slices.DeleteFunc(in.own, func(object objects.Object) bool {
		if slices.Contains(kinds, object.GetKind()) {
			taken = append(taken, object)
			return true
		}
		return false
	})
	return taken
}
