package cluster

import (
	"io"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/opwright/opwright/internal/kube"
)

// newDynamic returns a dynamic client that leaves the oversized fields of an object unparsed, and writes them back as they were.
func newDynamic(config *rest.Config, httpClient *http.Client) (dynamic.Interface, error) {
	config = dynamic.ConfigFor(config)
	formats := slices.Clone(config.NegotiatedSerializer.SupportedMediaTypes())
	for i, format := range formats {
		if format.MediaType == runtime.ContentTypeJSON {
			formats[i].Serializer = folding{format.Serializer}
		}
	}
	config.NegotiatedSerializer, config.GroupVersion = withFormats{config.NegotiatedSerializer, formats}, nil
	client, err := rest.UnversionedRESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return dynamic.New(client), nil
}

type withFormats struct {
	runtime.NegotiatedSerializer
	formats []runtime.SerializerInfo
}

func (w withFormats) SupportedMediaTypes() []runtime.SerializerInfo { return w.formats }

type folding struct{ runtime.Serializer }

func (f folding) Decode(
	text []byte, kind *schema.GroupVersionKind, into runtime.Object,
) (runtime.Object, *schema.GroupVersionKind, error) {
	text, restore := kube.Fold(text)
	decoded, kind, err := f.Serializer.Decode(text, kind, into)
	if object, ok := decoded.(runtime.Unstructured); ok && restore != nil && err == nil {
		restore(object.UnstructuredContent())
	}
	return decoded, kind, err
}

func (f folding) Encode(object runtime.Object, w io.Writer) error {
	if content, ok := object.(*unstructured.Unstructured); ok {
		object = kube.Unfold(content)
	}
	return f.Serializer.Encode(object, w)
}
