package localrun

import (
	"fmt"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kit/generate"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/objects"
)

type object = *unstructured.Unstructured

// Paths name kustomizations, files, and folders of files. Where there are none, the project's usual places count.
type Paths struct{ Manifests, Samples []string }

// Load reads the operator's manifests, and takes the account, the variables and the arguments from its Deployment.
// It keeps the manifests even if they have no Deployment, which is generate.ErrNoManager.
func (o *Operator) Load(paths []string) error {
	if len(paths) == 0 {
		paths = o.usualManifests()
	}
	all, err := read(paths, o.Say)
	if err != nil {
		return err
	}
	if o.Manifests, err = installedByOLM(all); err != nil {
		return err
	}
	if len(paths) == 0 {
		return fmt.Errorf("%w: there is no %s, deploy/ or bundle, so give --manifests", generate.ErrNoManager, generate.Overlay)
	}
	return o.readDeployment()
}

// usualManifests knows Operator SDK's layout, the one that it had before 1.0, and a project that is installed only by OLM.
func (o *Operator) usualManifests() []string {
	if fsutil.Exists(generate.Overlay) {
		return []string{generate.Overlay}
	}
	if fsutil.Exists("deploy/operator.yaml") {
		files, _ := filepath.Glob("deploy/*.yaml")
		crds, _ := filepath.Glob("deploy/crds/*.yaml")
		return append(crds, files...)
	}
	if bundle := newestBundle(); bundle != "" {
		o.Say("There is no %s, so the manifests are those of the newest bundle, %s", generate.Overlay, bundle)
		return []string{bundle}
	}
	return nil
}

func read(paths []string, say func(string, ...any)) (all []object, err error) {
	for _, path := range paths {
		has := func(name string) bool { return fsutil.Exists(filepath.Join(path, name)) }
		if slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), has) {
			built, err := generate.Kustomize(path)
			if err != nil {
				return nil, err
			}
			all = append(all, built...)
			continue
		}
		found, err := objects.ReadFolders(say, path)
		if err != nil {
			return nil, err
		}
		for _, each := range found {
			all = append(all, each.Unstructured)
		}
	}
	return all, nil
}

var neededKinds = []string{
	"Namespace", kube.CRDKind, "ServiceAccount", "Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding", "ConfigMap", "Secret",
}

// Needed returns what the operator needs of its manifests when it runs outside a pod, in an order in which to apply it.
func (o *Operator) Needed() (needed []*unstructured.Unstructured) {
	for _, kind := range neededKinds {
		for _, each := range o.Manifests {
			if each.GetKind() != kind {
				continue
			}
			if kind == kube.CRDKind {
				// The API server cannot reach a webhook that is not in a pod.
				unstructured.RemoveNestedField(each.Object, "spec", "conversion")
			}
			needed = append(needed, each)
		}
	}
	return needed
}
