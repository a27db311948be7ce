package localrun

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/objects"
)

const (
	csvKind = v1alpha1.ClusterServiceVersionKind
	// OLM tells an operator what to watch in this annotation of its pod.
	targetNamespaces = "olm.targetNamespaces"
)

// A bundle in one of these is not the project's.
var foreignFolders = []string{"vendor", "collections", "node_modules", "testdata"}

// newestBundle returns the folder of the project's ClusterServiceVersion with the highest version, or nothing.
func newestBundle() (folder string) {
	var newest v1alpha1.ClusterServiceVersion
	_ = filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		name := entry.Name()
		if entry.IsDir() && (name[0] == '.' || slices.Contains(foreignFolders, name)) {
			return fs.SkipDir
		}
		if !strings.HasSuffix(name, "clusterserviceversion.yaml") {
			return nil
		}
		// One that does not parse is a template, with a placeholder for its version.
		var csv v1alpha1.ClusterServiceVersion
		if found, _ := objects.ReadFile(path); len(found) != 1 || found[0].Into(&csv) != nil {
			return nil
		}
		if len(csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs) > 0 && csv.Spec.Version.GE(newest.Spec.Version.Version) {
			newest, folder = csv, filepath.Dir(path)
		}
		return nil
	})
	return folder
}

func csvAmong(manifests []object) object {
	if i := slices.IndexFunc(manifests, func(each object) bool { return each.GetKind() == csvKind }); i >= 0 {
		return manifests[i]
	}
	return nil
}

// installedByOLM adds the objects that OLM would make of a ClusterServiceVersion among the manifests.
func installedByOLM(manifests []object) ([]object, error) {
	found := csvAmong(manifests)
	if found == nil {
		return manifests, nil
	}
	var csv v1alpha1.ClusterServiceVersion
	if err := objects.Convert(found.Object, &csv); err != nil {
		return nil, fmt.Errorf("the %s %s: %w", csvKind, found.GetName(), err)
	}
	strategy := csv.Spec.InstallStrategy.StrategySpec
	in := installation{namespace: cmp.Or(csv.Annotations["operatorframework.io/suggested-namespace"], "operators")}
	in.add("v1", "Namespace", in.namespace, nil)
	for _, deployment := range strategy.DeploymentSpecs {
		in.add("apps/v1", "Deployment", deployment.Name, map[string]any{"spec": deployment.Spec})
		in.addAccount(deployment.Spec.Template.Spec.ServiceAccountName)
	}
	// For an operator that watches all namespaces, OLM gives the permissions in all of them.
	ownKind := "ClusterRole"
	if watchesOnlyItsOwn(found) {
		ownKind = "Role"
	}
	for n, granted := range strategy.Permissions {
		in.grant(ownKind, fmt.Sprint(csv.Name, "-", n), granted)
	}
	for n, granted := range strategy.ClusterPermissions {
		in.grant("ClusterRole", fmt.Sprint(csv.Name, "-cluster-", n), granted)
	}
	all := slices.Concat(manifests, in.objects)
	for _, each := range all {
		each.SetNamespace(cmp.Or(each.GetNamespace(), in.namespace))
	}
	return all, nil
}

type installation struct {
	namespace string
	objects   []object
}

func (in *installation) add(apiVersion, kind, name string, fields map[string]any) {
	added := &unstructured.Unstructured{}
	_ = objects.Convert(fields, &added.Object)
	added.SetAPIVersion(apiVersion)
	added.SetKind(kind)
	added.SetName(name)
	in.objects = append(in.objects, added)
}

func (in *installation) addAccount(name string) {
	isAdded := func(each object) bool { return each.GetKind() == rbacv1.ServiceAccountKind && each.GetName() == name }
	if name != "" && name != "default" && !slices.ContainsFunc(in.objects, isAdded) {
		in.add("v1", rbacv1.ServiceAccountKind, name, nil)
	}
}

func (in *installation) grant(kind, name string, granted v1alpha1.StrategyDeploymentPermissions) {
	in.addAccount(granted.ServiceAccountName)
	version := rbacv1.SchemeGroupVersion.String()
	in.add(version, kind, name, map[string]any{"rules": granted.Rules})
	in.add(version, kind+"Binding", name, map[string]any{
		"roleRef":  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: name},
		"subjects": []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: granted.ServiceAccountName, Namespace: in.namespace}},
	})
}

// bindAsOLM is for an operator that is written to be installed by OLM. A bundle gives an account its roles by the account's name
// alone, so the namespace in such a project's bindings need not be right.
func (o *Operator) bindAsOLM() {
	for _, binding := range o.Manifests {
		subjects, _ := binding.Object["subjects"].([]any)
		for _, each := range subjects {
			subject, _ := each.(map[string]any)
			isNamed := func(account object) bool {
				return account.GetKind() == subject["kind"] && account.GetName() == subject["name"] &&
					cmp.Or(account.GetNamespace(), "default") == subject["namespace"]
			}
			isOperators := subject["kind"] == rbacv1.ServiceAccountKind && subject["name"] == o.Account
			if isOperators && !slices.ContainsFunc(o.Manifests, isNamed) {
				o.Say("%s is for an account in %v, which the manifests do not make. As under OLM, the operator's own gets it",
					kube.RefTo(binding), subject["namespace"])
				subject["namespace"] = o.Deployment.Namespace
			}
		}
	}
}

// csv is the one among the manifests or else the base of the project's bundle, and may be nil.
func (o *Operator) csv() object {
	if found := csvAmong(o.Manifests); found != nil {
		return found
	}
	bases, _ := filepath.Glob("config/manifests/bases/*clusterserviceversion.yaml")
	for _, base := range bases {
		if found, _ := objects.ReadFile(base); len(found) == 1 {
			return found[0].Unstructured
		}
	}
	return nil
}

// watchesOnlyItsOwn reports whether OLM cannot install the operator for all namespaces.
func watchesOnlyItsOwn(csv object) bool {
	if csv == nil {
		return false
	}
	var modes []v1alpha1.InstallMode
	listed, _, _ := unstructured.NestedFieldNoCopy(csv.Object, "spec", "installModes")
	_ = objects.Convert(listed, &modes)
	all := v1alpha1.InstallMode{Type: v1alpha1.InstallModeTypeAllNamespaces, Supported: true}
	return len(modes) > 0 && !slices.Contains(modes, all)
}
