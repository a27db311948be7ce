package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	olmcrds "github.com/operator-framework/api/crds"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/objects"
)

// BuiltIn is the version of OLM that is installed with no download.
const BuiltIn = "0.46.0"

const (
	releases = "https://github.com/operator-framework/operator-lifecycle-manager/releases/"
	olmImage = "quay.io/operator-framework/olm:v" + BuiltIn
	account  = "olm-operator-serviceaccount"
)

// Release returns the objects of a version of OLM, or those of some files, with the CRDs first.
func Release(ctx context.Context, version string, paths []string) (all []objects.Object, err error) {
	if len(paths) == 0 {
		return published(ctx, version)
	}
	all, err = objects.ReadFolders(func(string, ...any) {}, paths...)
	if err == nil && len(all) == 0 {
		err = fmt.Errorf("%s has no objects", strings.Join(paths, ", "))
	}
	isCRD := func(o objects.Object) bool { return o.GetKind() == kube.CRDKind }
	return append(slices.DeleteFunc(slices.Clone(all), func(o objects.Object) bool { return !isCRD(o) }), slices.DeleteFunc(all, isCRD)...), err
}

func published(ctx context.Context, version string) (all []objects.Object, err error) {
	version = strings.TrimPrefix(version, "v")
	folder := "download/v" + version
	if version == BuiltIn {
		return builtInRelease()
	} else if version == "latest" {
		folder = "latest/download"
	} else if _, err := semver.Parse(version); err != nil {
		return nil, fmt.Errorf("--version is %q: give one like %s", version, BuiltIn)
	}
	for _, name := range []string{"crds.yaml", "olm.yaml"} {
		found, err := download(ctx, releases+folder+"/"+name)
		if err != nil {
			return nil, fmt.Errorf("only OLM %s is built in, and %s cannot be downloaded: give its files with --file: %w", BuiltIn, version, err)
		}
		all = append(all, found...)
	}
	return all, nil
}

func download(ctx context.Context, address string) ([]objects.Object, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(io.LimitReader(reply.Body, objects.MaxBytes+1))
	if err != nil || reply.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("%s answers %s", address, reply.Status), err)
	}
	return objects.Parse(address, text)
}

func newObject(apiVersion, kind, namespace, name string, fields object) object {
	made := &unstructured.Unstructured{Object: fields}
	made.SetAPIVersion(apiVersion)
	made.SetKind(kind)
	made.SetNamespace(namespace)
	made.SetName(name)
	return made.Object
}

// builtInRelease has OLM's own CRDs and programs. It adds no public catalog.
func builtInRelease() (all []objects.Object, err error) {
	const rbac, groups, role = rbacv1.GroupName + "/v1", "operators.coreos.com/v1", "system:controller:operator-lifecycle-manager"
	everything := []string{"*"}
	for _, each := range []any{
		olmcrds.CatalogSource(), olmcrds.ClusterServiceVersion(), olmcrds.InstallPlan(), olmcrds.OLMConfig(),
		olmcrds.OperatorCondition(), olmcrds.OperatorGroup(), olmcrds.Operator(), olmcrds.Subscription(),
		newObject("v1", "Namespace", "", "olm", object{}),
		newObject("v1", "Namespace", "", "operators", object{}),
		newObject("v1", "ServiceAccount", "olm", account, object{}),
		// OLM grants operators whatever their bundles ask for, so it must hold everything.
		newObject(rbac, "ClusterRole", "", role, object{"rules": []rbacv1.PolicyRule{
			{APIGroups: everything, Resources: everything, Verbs: everything}, {NonResourceURLs: everything, Verbs: everything},
		}}),
		newObject(rbac, "ClusterRoleBinding", "", "olm-operator-binding-olm", object{
			"roleRef":  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
			"subjects": []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: account, Namespace: "olm"}},
		}),
		newObject(groups, "OLMConfig", "", "cluster", object{}),
		newObject("apps/v1", "Deployment", "olm", "olm-operator", object{"spec": olmProgram("olm-operator", "HTTP", 8080, "/bin/olm", "--namespace=olm", "--writeStatusName=")}),
		newObject("apps/v1", "Deployment", "olm", "catalog-operator", object{"spec": olmProgram("catalog-operator", "HTTP", 8080,
			"/bin/catalog", "--namespace=olm", "--util-image="+olmImage, "--opmImage="+OpmImage, "--set-workload-user-id=true", "--writeStatusName=")}),
		newObject(groups, "OperatorGroup", "operators", "global-operators", object{}),
		newObject(groups, "OperatorGroup", "olm", "olm-operators", object{"spec": object{"targetNamespaces": []string{"olm"}}}),
		newObject(v1alpha1.SchemeGroupVersion.String(), v1alpha1.ClusterServiceVersionKind, "olm", packageServer, object{"spec": packageServerSpec()}),
	} {
		made := objects.Object{Unstructured: &unstructured.Unstructured{}}
		if err := objects.Convert(each, &made.Object); err != nil {
			return nil, err
		}
		all = append(all, made)
	}
	return all, nil
}

func olmProgram(name, scheme string, port int, command ...string) object {
	labels := object{"app": name}
	return object{"selector": object{"matchLabels": labels}, "template": object{"metadata": object{"labels": labels}, "spec": object{
		"serviceAccountName": account, "nodeSelector": object{"kubernetes.io/os": "linux"},
		"securityContext": object{"runAsNonRoot": true, "runAsUser": 1001, "seccompProfile": object{"type": "RuntimeDefault"}},
		"volumes":         []object{{"name": "tmp", "emptyDir": object{}}},
		"containers": []object{{
			"name": name, "image": olmImage, "command": command, "terminationMessagePolicy": "FallbackToLogsOnError",
			"env":             []object{{"name": "OPERATOR_NAMESPACE", "value": "olm"}, {"name": "OPERATOR_NAME", "value": name}},
			"securityContext": object{"allowPrivilegeEscalation": false, "capabilities": object{"drop": []string{"ALL"}}},
			"volumeMounts":    []object{{"name": "tmp", "mountPath": "/tmp"}},
			"resources":       object{"requests": object{"cpu": "10m", "memory": "100Mi"}},
			"readinessProbe":  object{"httpGet": object{"scheme": scheme, "path": "/healthz", "port": port}},
		}},
	}}}
}

func packageServerSpec() object {
	const port = 5443
	program := olmProgram(packageServer, "HTTPS", port, "/bin/package-server", fmt.Sprint("--secure-port=", port), "--global-namespace=olm")
	return object{
		"displayName": "Package Server", "version": BuiltIn, "installModes": []object{{"type": "OwnNamespace", "supported": true}},
		"install": object{"strategy": "deployment", "spec": object{"deployments": []object{{"name": packageServer, "spec": program}}}},
		"apiservicedefinitions": object{"owned": []object{{
			"group": "packages.operators.coreos.com", "version": "v1", "kind": "PackageManifest", "name": "packagemanifests",
			"deploymentName": packageServer, "containerPort": port,
		}}},
	}
}
