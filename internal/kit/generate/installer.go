package generate

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/objects"
)

// Installer is the operator as objects.
type Installer struct {
	objects    []*unstructured.Unstructured
	deployment *unstructured.Unstructured
	container  map[string]any
}

// NewInstaller builds the project's overlay. An image, if given, replaces the operator's.
func NewInstaller(image string) (i *Installer, err error) {
	i = &Installer{}
	if i.objects, err = Kustomize(Overlay); err != nil {
		return nil, err
	}
	if i.deployment, i.container, err = Manager(i.objects); err != nil {
		return nil, err
	}
	if image != "" {
		i.container["image"] = image
	}
	return i, nil
}

// YAML is the operator, or only its CRDs, as one stream.
func (i *Installer) YAML(onlyCRDs bool) ([]byte, error) {
	return objects.Stream(slices.DeleteFunc(slices.Clone(i.objects), func(o *unstructured.Unstructured) bool {
		return onlyCRDs && o.GetKind() != kube.CRDKind
	}))
}

// What stands in the objects until they are text, and the template that then takes its place.
var placeholders = strings.NewReplacer(
	"{{", `{{ "{{" }}`,
	"opwright-image-placeholder", "{{ .Values.image | quote }}",
	"opwright-replicas-placeholder", "{{ .Values.replicas }}",
	"opwright-resources-placeholder", "{{ .Values.resources | toJson }}",
	// Alone, a namespace such as 123 or no needs its quotes.
	": opwright-namespace-placeholder\n", ": {{ .Release.Namespace | quote }}\n",
	"opwright-namespace-placeholder", "{{ .Release.Namespace }}",
)

// Chart returns the files of a chart that installs the operator in the release's namespace. It uses up the installer.
func (i *Installer) Chart(name, version string) (files map[string][]byte, err error) {
	replicas, found, _ := unstructured.NestedInt64(i.deployment.Object, "spec", "replicas")
	if !found {
		replicas = 1
	}
	files = map[string][]byte{}
	if files["values.yaml"], err = yaml.Marshal(object{"image": i.container["image"], "replicas": replicas, "resources": i.container["resources"]}); err != nil {
		return nil, err
	}
	files["Chart.yaml"] = fmt.Appendf(nil, "apiVersion: v2\nname: %q\nversion: %q\n", name, version)
	i.container["image"], i.container["resources"] = "opwright-image-placeholder", "opwright-resources-placeholder"
	_ = unstructured.SetNestedField(i.deployment.Object, "opwright-replicas-placeholder", "spec", "replicas")

	namespace := i.deployment.GetNamespace()
	// As a field of its own, in a service's DNS name, or in cert-manager's namespace/name.
	mention := regexp.MustCompile(`(?m)(namespace: |\.|inject-ca-from: )` + regexp.QuoteMeta(namespace) + `($|\.svc|/)`)
	for _, each := range i.objects {
		if each.GetKind() == "Namespace" && each.GetName() == namespace {
			continue
		}
		// Under crds/ they would never be upgraded. Deleting one deletes its objects, so they outlive the release.
		if each.GetKind() == kube.CRDKind {
			each.SetAnnotations(labels.Merge(each.GetAnnotations(), labels.Set{"helm.sh/resource-policy": "keep"}))
		}
		text, err := yaml.Marshal(each)
		if err != nil {
			return nil, err
		}
		if namespace != "" {
			text = mention.ReplaceAll(text, []byte("${1}opwright-namespace-placeholder${2}"))
		}
		file := filepath.Join("templates", strings.ToLower(each.GetKind())+".yaml")
		files[file] = append(files[file], "---\n"+placeholders.Replace(string(text))...)
	}
	return files, nil
}
