package testbed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/opwright/opwright/internal/cluster"
)

// CreateAll creates the objects of a YAML stream, in namespace where they name none. It waits for a kind that is not served yet.
func (s *Sandbox) CreateAll(ctx context.Context, namespace, documents string) (created []*unstructured.Unstructured, err error) {
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(documents)); ; {
		var object *unstructured.Unstructured
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return created, nil
		} else if err != nil {
			return created, err
		} else if object == nil {
			continue
		}
		ref := cluster.RefTo(object)
		err := Until(ctx, 10*time.Second, func() (bool, error) {
			if ref, err = s.Locate(ref, namespace); meta.IsNoMatchError(err) {
				return false, nil
			}
			return true, err
		})
		if object.SetNamespace(ref.Namespace); err == nil {
			object, err = s.Create(ctx, object)
		}
		if err != nil {
			return created, fmt.Errorf("creating %s: %w", ref, err)
		}
		created = append(created, object)
	}
}
