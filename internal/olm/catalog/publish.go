package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kube/objects"
	"github.com/opwright/opwright/internal/oci"
	"github.com/opwright/opwright/internal/olm/bundle"
)

const configs = "/configs"

type object = map[string]any

// Image has the catalog's files. On a base that has opm, it also serves them.
func (c *Catalog) Image(base string) (d oci.Data, err error) {
	if err := c.Validate(); err != nil {
		return d, err
	}
	d = oci.Data{Base: base, Folder: configs, Labels: map[string]string{"operators.operatorframework.io.index.configs.v1": configs}}
	if base != "" {
		d.Command = []string{"serve", configs}
	}
	d.Files, err = fsutil.Read(c.folder, ".")
	return d, err
}

// Source is how OLM v0 takes in a catalog's image. It serves the files itself, so the image needs no program.
func Source(name, namespace, catalogImage string) ([]byte, error) {
	return objects.Stream([]object{{
		"apiVersion": v1alpha1.SchemeGroupVersion.String(), "kind": v1alpha1.CatalogSourceKind, "metadata": object{"name": name, "namespace": namespace},
		"spec": object{"sourceType": "grpc", "image": catalogImage, "grpcPodConfig": object{"extractContent": object{"catalogDir": configs}}},
	}})
}

// Extension is what makes OLM v1 install a bundle from a catalog's image, with an account that may do so.
func Extension(b *bundle.Bundle, namespace, catalogImage string) ([]byte, error) {
	name, installer := b.Package(), b.Package()+"-installer"
	extension := object{"namespace": namespace, "serviceAccount": object{"name": installer}, "source": object{"sourceType": "Catalog", "catalog": object{
		"packageName": name, "channels": b.Channels(), "selector": object{"matchLabels": object{"olm.operatorframework.io/metadata.name": name}},
	}}}
	if !b.Supports(v1alpha1.InstallModeTypeAllNamespaces) {
		if !b.Supports(v1alpha1.InstallModeTypeOwnNamespace) {
			return nil, fmt.Errorf("%s supports neither AllNamespaces nor OwnNamespace: write its ClusterExtension by hand", b.CSV.Name)
		}
		extension["config"] = object{"configType": "Inline", "inline": object{"watchNamespace": namespace}}
	}
	rules, err := installerRules(b)
	if err != nil {
		return nil, err
	}
	const olm, rbac = "olm.operatorframework.io/v1", rbacv1.GroupName + "/v1"
	return objects.Stream([]object{
		{"apiVersion": olm, "kind": "ClusterCatalog", "metadata": object{"name": name}, "spec": object{"source": object{"type": "Image", "image": object{"ref": catalogImage}}}},
		{"apiVersion": "v1", "kind": "Namespace", "metadata": object{"name": namespace}},
		{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": object{"name": installer, "namespace": namespace}},
		{"apiVersion": rbac, "kind": "ClusterRole", "metadata": object{"name": installer}, "rules": rules},
		{
			"apiVersion": rbac, "kind": "ClusterRoleBinding", "metadata": object{"name": installer},
			"roleRef":  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: installer},
			"subjects": []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: installer, Namespace: namespace}},
		},
		{"apiVersion": olm, "kind": "ClusterExtension", "metadata": object{"name": name}, "spec": extension},
	})
}

// installerRules are to manage the bundle's kinds, and all that its roles grant, since nobody can grant more than they hold.
func installerRules(b *bundle.Bundle) ([]rbacv1.PolicyRule, error) {
	managed := map[string][]string{
		"": {"serviceaccounts"}, "apps": {"deployments"}, rbacv1.GroupName: {"clusterrolebindings", "clusterroles", "rolebindings", "roles"},
	}
	if len(b.CSV.Spec.WebhookDefinitions) > 0 {
		managed[""], managed["cert-manager.io"] = append(managed[""], "services"), []string{"certificates", "issuers"}
		managed["admissionregistration.k8s.io"] = []string{"mutatingwebhookconfigurations", "validatingwebhookconfigurations"}
	}
	rules := []rbacv1.PolicyRule{
		{APIGroups: []string{"olm.operatorframework.io"}, Resources: []string{"clusterextensions/finalizers"}, ResourceNames: []string{b.Package()}, Verbs: []string{"update"}},
		// OLM adds this to an operator that serves all namespaces.
		{APIGroups: []string{""}, Resources: []string{"namespaces"}, Verbs: []string{"get", "list", "watch"}},
	}
	for _, each := range b.Objects {
		if resource, _ := meta.UnsafeGuessKindToResource(each.GroupVersionKind()); resource.Group != v1alpha1.GroupName {
			managed[resource.Group] = append(managed[resource.Group], resource.Resource)
		}
		if strings.HasSuffix(each.GetKind(), "Role") {
			var role rbacv1.ClusterRole
			if err := each.Into(&role); err != nil {
				return nil, err
			}
			rules = append(rules, role.Rules...)
		}
	}
	for _, group := range slices.Sorted(maps.Keys(managed)) {
		rules = append(rules, rbacv1.PolicyRule{
			APIGroups: []string{group}, Resources: slices.Compact(slices.Sorted(slices.Values(managed[group]))),
			Verbs: []string{"create", "delete", "get", "list", "patch", "update", "watch"},
		})
	}
	install := b.CSV.Spec.InstallStrategy.StrategySpec
	for _, permission := range slices.Concat(install.ClusterPermissions, install.Permissions) {
		rules = append(rules, permission.Rules...)
	}
	return rules, nil
}
