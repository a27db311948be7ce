package generate

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube/objects"
)

func TestManagerIsToldFromItsNeighbours(t *testing.T) {
	const annotated = "metadata: {annotations: {kubectl.kubernetes.io/default-container: %s}}, "
	// The operator is the container whose image is "it".
	for name, pods := range map[string][]string{
		"after a proxy":   {`spec: {containers: [{name: kube-rbac-proxy}, {name: awx, image: it}]}`},
		"a proxy's image": {`spec: {containers: [{name: a, image: example.com/kube-rbac-proxy:1}, {name: b, image: it}]}`},
		"by its name":     {`spec: {containers: [{name: logs}, {name: shop-operator, image: it}]}`},
		"by its flags":    {`spec: {containers: [{name: log-manager}, {name: shop, image: it, args: [--leader-elect]}]}`},
		"by a variable":   {`spec: {containers: [{name: logs}, {name: shop, image: it, env: [{name: WATCH_NAMESPACE}]}]}`},
		"annotated": {
			fmt.Sprintf(annotated, "b") + `spec: {containers: [{name: a, args: [--leader-elect]}, {name: b, image: it}]}`,
		},
		"with no clue": {`spec: {containers: [{name: a, image: it}, {name: b}]}`},
		"after a database": {
			fmt.Sprintf(annotated, "db") + `spec: {containers: [{name: db}, {name: backup}]}`,
			`spec: {containers: [{name: kube-rbac-proxy}, {name: awx-manager, image: it}]}`,
		},
	} {
		var all []*unstructured.Unstructured
		for _, pod := range pods {
			parsed, err := objects.Parse(name, []byte("{apiVersion: apps/v1, kind: Deployment, spec: {template: {"+pod+"}}}"))
			if err != nil {
				t.Fatal(err)
			}
			all = append(all, parsed[0].Unstructured)
		}
		if _, container, err := Manager(all); container["image"] != "it" {
			t.Errorf("%s: the operator is taken to be %v: %v", name, container, err)
		}
	}
}
