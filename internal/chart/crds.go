package chart

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/chart/manifest"
)

// CRD is an object under crds/.
type CRD struct {
	Source string
	Object *unstructured.Unstructured
	// APIs are those that it serves, as group/version/Kind.
	APIs []string
}

// CRDs returns the objects under crds/ whose APIs the cluster does not have.
func (c *Configured) CRDs(served func(apis []string) bool) (missing []CRD, err error) {
	for _, file := range c.chart.CRDObjects() {
		if known, ok := c.shared.crdAPIs.Load(file.File); ok &&
			!slices.ContainsFunc(known.([][]string), func(apis []string) bool { return !served(apis) }) {
			continue
		}
		var all [][]string
		for _, text := range manifest.Split(string(file.File.Data)) {
			document := &manifest.Document{Source: file.Filename, Text: text}
			if err := document.Parse(); err != nil {
				return nil, err
			}
			for _, object := range document.Objects() {
				crd := CRD{file.Filename, object, servedAPIs(object)}
				if all = append(all, crd.APIs); !served(crd.APIs) {
					missing = append(missing, crd)
				}
			}
		}
		c.shared.crdAPIs.Store(file.File, all)
	}
	return missing, nil
}

func servedAPIs(crd *unstructured.Unstructured) (apis []string) {
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
	found, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	versions, _ := found.([]any)
	for _, version := range versions {
		fields, _ := version.(map[string]any)
		if name, _ := fields["name"].(string); fields["served"] == true {
			apis = append(apis, group+"/"+name+"/"+kind)
		}
	}
	return apis
}
