package bundle

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kube/objects"
	"github.com/opwright/opwright/internal/olm/base"
	"github.com/opwright/opwright/internal/olm/crds"
)

// Builder names the tool in what it writes. It has no version, or each upgrade would make every bundle stale.
const Builder = "opwright"

// Options say what to assemble.
type Options struct {
	Package, Version, Replaces string
	// Layout is the project's, and Bases the folder whose base serves if the input has none.
	Layout, Bases string
	ExtraAccounts []string
	// Pin, if set, returns an image by its digest.
	Pin  func(image string) (string, error)
	Warn Warn
}

// Check refuses names that OLM would.
func (o Options) Check() error {
	if o.Package == "" {
		return errors.New("there is no PROJECT file here to name the package: give --package")
	} else if problems := validation.IsDNS1123Subdomain(strings.ToLower(o.Package)); len(problems) > 0 {
		return fmt.Errorf("%q cannot name a package: use lower-case letters, digits and hyphens", o.Package)
	}
	for _, version := range []string{o.Version, o.Replaces} {
		if _, err := semver.Parse(version); version != "" && err != nil {
			return fmt.Errorf("%q is not a version like 1.2.3, with no v in front: %w", version, err)
		}
	}
	return nil
}

// Assembled is a bundle's content.
type Assembled struct {
	CSV *unstructured.Unstructured
	// Others get a file each.
	Others []objects.Object
	// Scorecard is nil where there is no configuration.
	Scorecard *unstructured.Unstructured

	options Options
}

type assembly struct {
	Options
	*input
	csv *unstructured.Unstructured
}

// Assemble uses up its input.
func Assemble(all []objects.Object, o Options) (*Assembled, error) {
	in, err := sortInput(all, o.Warn)
	if err != nil {
		return nil, err
	}
	a := &assembly{Options: o, input: in}
	written, err := a.findBase()
	if err != nil {
		return nil, err
	}
	if err := a.fill(written); err != nil {
		return nil, err
	}
	result := &Assembled{CSV: a.csv, Others: a.own, options: o}
	if len(a.scorecard) > 0 {
		result.Scorecard = a.scorecard[0].Unstructured
	}
	for _, object := range a.own {
		if in := object.GetNamespace(); in != "" && len(a.deployments) > 0 && cmp.Or(a.deployments[0].Namespace, in) != in {
			a.Warn("%s is for the namespace %s, but OLM makes it in the operator's", object, in)
		}
		object.SetNamespace("")
	}
	return result, nil
}

func (a *assembly) findBase() (written *v1alpha1.ClusterServiceVersion, err error) {
	if path := base.Path(a.Bases, a.Package); len(a.csvs) == 0 && fsutil.Exists(path) {
		if a.csvs, err = objects.ReadFile(path); err != nil {
			return nil, err
		} else if len(a.csvs) == 0 {
			return nil, fmt.Errorf("%s:1: the base is empty: restore it, or delete it to start anew", path)
		}
	} else if len(a.csvs) == 0 {
		a.Warn("neither the input nor %s has a base, so the CSV describes nothing: run `opwright generate kustomize manifests`", a.Bases)
		a.csvs = []objects.Object{{Unstructured: &unstructured.Unstructured{Object: base.New(a.Package)}}}
	}
	chosen := slices.IndexFunc(a.csvs, func(o objects.Object) bool {
		return strings.HasPrefix(o.GetName()+".", a.Package+".") || strings.HasPrefix(o.GetName(), a.Package+"-v")
	})
	if chosen < 0 {
		return nil, a.csvs[0].Errorf("the base's name must start with %q: rename it, or give its package as --package", a.Package+".")
	}
	for _, other := range slices.Delete(slices.Clone(a.csvs), chosen, chosen+1) {
		a.Warn("%s at %s is left out, because the base is the one at %s", other, other.Where, a.csvs[chosen].Where)
	}
	a.csv, written = a.csvs[chosen].Unstructured, &v1alpha1.ClusterServiceVersion{}
	if _, has := a.csv.Object["spec"].(map[string]any); !has {
		return nil, a.csvs[chosen].Errorf("it has no spec")
	}
	return written, a.csvs[chosen].Into(written)
}

// fill works on the base as it was written, so that fields newer than this program survive.
func (a *assembly) fill(written *v1alpha1.ClusterServiceVersion) (err error) {
	annotations := map[string]string{}
	maps.Copy(annotations, written.Annotations)
	var install v1alpha1.StrategyDetailsDeployment
	if err := errors.Join(a.annotate(annotations), a.absorbPermissions(&install)); err != nil {
		return err
	}
	images, err := relatedImages(a.deployments, written.Spec.RelatedImages)
	if err == nil && a.Pin != nil {
		images, err = a.pinImages(images, annotations)
	}
	webhooks, failure := a.describeWebhooks()
	if err = errors.Join(err, failure); err != nil {
		return err
	}
	install.DeploymentSpecs = a.describeDeployments()
	a.csv.SetAnnotations(annotations)
	spec := a.csv.Object["spec"].(map[string]any)
	a.setVersion(spec, written)
	a.setOwned(spec, written)
	spec["install"] = v1alpha1.NamedInstallStrategy{StrategyName: v1alpha1.InstallStrategyNameDeployment, StrategySpec: install}
	setList(spec, "relatedImages", images)
	setList(spec, "webhookdefinitions", webhooks)
	delete(a.csv.Object, "status")
	var plain map[string]any
	err = objects.Convert(a.csv.Object, &plain)
	a.csv.Object = plain
	return err
}

func setList[T any](fields map[string]any, key string, list []T) {
	if fields[key] = list; len(list) == 0 {
		delete(fields, key)
	}
}

func (a *assembly) setVersion(spec map[string]any, written *v1alpha1.ClusterServiceVersion) {
	if a.Version != "" {
		name := a.Package + ".v" + a.Version
		// OLM asks for this form of a bundle that has a release.
		if release := written.Spec.Release.Release; len(release) > 0 {
			name = a.Package + "-v" + a.Version + "-" + written.Spec.Release.String()
		}
		a.csv.SetName(name)
		spec["version"] = a.Version
	}
	if a.Replaces != "" {
		spec["replaces"] = a.Package + ".v" + a.Replaces
	}
}

func (a *assembly) annotate(annotations map[string]string) error {
	samples := []any{}
	for _, sample := range a.samples {
		samples = append(samples, sample.Object)
	}
	text, err := json.MarshalIndent(samples, "", "  ")
	if old := strings.TrimSpace(annotations["alm-examples"]); len(samples) == 0 && old != "" && old != "[]" {
		a.Warn("the base's alm-examples are left out: samples come from the input, which has none")
	}
	annotations["alm-examples"] = string(text)
	annotations["operators.operatorframework.io/builder"], annotations["operators.operatorframework.io/project_layout"] = Builder, a.Layout
	if epoch := os.Getenv("SOURCE_DATE_EPOCH"); epoch != "" {
		seconds, err := strconv.ParseInt(epoch, 10, 64)
		if err != nil {
			return fmt.Errorf("SOURCE_DATE_EPOCH is %q: set it to seconds since 1970", epoch)
		}
		annotations[createdAt] = time.Unix(seconds, 0).UTC().Format(time.RFC3339)
	}
	return err
}

func (a *assembly) describeDeployments() []v1alpha1.StrategyDeploymentSpec {
	all := []v1alpha1.StrategyDeploymentSpec{}
	targets := &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['olm.targetNamespaces']"}}
	for _, deployment := range a.deployments {
		pod := &deployment.Spec.Template.Spec
		a.dropCertificateVolumes(pod)
		for _, container := range Containers(pod) {
			for i, variable := range container.Env {
				if variable.Name == "WATCH_NAMESPACE" {
					container.Env[i] = corev1.EnvVar{Name: variable.Name, ValueFrom: targets}
				}
			}
		}
		if len(deployment.Annotations) > 0 {
			a.Warn("OLM makes the Deployment %s without its annotations", deployment.Name)
		}
		all = append(all, v1alpha1.StrategyDeploymentSpec{Name: deployment.Name, Spec: deployment.Spec, Label: deployment.Labels})
	}
	if len(all) == 0 {
		a.Warn("the input has no Deployment, so this bundle runs nothing")
	}
	return all
}

// setOwned keeps the base's entries in its order, and adds the served versions that it lacks.
func (a *assembly) setOwned(spec map[string]any, written *v1alpha1.ClusterServiceVersion) {
	definitions, _ := spec["customresourcedefinitions"].(map[string]any)
	listed, _ := definitions["owned"].([]any)
	var owned []any
	described := map[string]bool{}
	for i, entry := range written.Spec.CustomResourceDefinitions.Owned {
		gvk := crds.GVK(entry.Name, entry.Version, entry.Kind)
		if version := a.crds.Version(gvk); version == nil || !version.Served || a.crds.Of(gvk.GroupKind()).Name != entry.Name {
			a.Warn("the base's entry for %s %s is left out, because no CRD of the input serves it", entry.Name, entry.Version)
		} else if !described[entry.Name+"/"+entry.Version] {
			owned, described[entry.Name+"/"+entry.Version] = append(owned, listed[i]), true
		}
	}
	for _, crd := range a.crds {
		for _, version := range crd.Spec.Versions {
			if version.Served && !described[crd.Name+"/"+version.Name] {
				owned = append(owned, v1alpha1.CRDDescription{Name: crd.Name, Version: version.Name, Kind: crd.Spec.Names.Kind})
			}
		}
	}
	if definitions == nil {
		definitions = map[string]any{}
	}
	setList(definitions, "owned", owned)
	spec["customresourcedefinitions"] = definitions
}
