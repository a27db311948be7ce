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

// Place gives an object its namespace, this one where it names none. It waits for a kind whose CRD is new.
func (c *Cluster) Place(ctx context.Context, namespace string, object *unstructured.Unstructured) (ref cluster.Ref, err error) {
	_ = Until(ctx, 10*time.Second, func() (bool, error) {
		ref, err = c.Locate(cluster.RefTo(object), namespace)
		return !meta.IsNoMatchError(err), nil
	})
	object.SetNamespace(ref.Namespace)
	return ref, err
}

// CreateAll places and creates the objects of a YAML stream.
func (c *Cluster) CreateAll(ctx context.Context, namespace, documents string) error {
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(documents)); ; {
		var object *unstructured.Unstructured
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if object == nil {
			continue
		}
		ref, err := c.Place(ctx, namespace, object)
		if err == nil {
			_, err = c.Create(ctx, object)
		}
		if err != nil {
			return fmt.Errorf("creating %s: %w", ref, err)
		}
	}
}
