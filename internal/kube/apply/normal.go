package apply

import (
	"encoding/base64"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/trigger"
)

// Normal returns a copy of an object spelled as the API server would spell it, with only the fields that it sets,
// and the fields that the stored object is expected to have.
func Normal(object *unstructured.Unstructured) (*unstructured.Unstructured, trigger.Fields) {
	source := foldStringData(object)
	stored := source
	if typed, err := scheme.Scheme.New(object.GroupVersionKind()); err == nil {
		// An object that does not fit its type goes as it is, for the server to say why.
		if runtime.DefaultUnstructuredConverter.FromUnstructured(source, typed) == nil {
			stored, _ = runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
		}
	}
	normal := respell(source, stored).(map[string]any)
	delete(normal, "status")
	mask := trigger.Content(normal)
	// The server drops a false or a zero that the chart spells out, so there the field is expected to be absent.
	return &unstructured.Unstructured{Object: normal}, trigger.Content(intersect(normal, stored).(map[string]any)).At(mask)
}

func foldStringData(object *unstructured.Unstructured) map[string]any {
	plain, ok := object.Object["stringData"].(map[string]any)
	if !ok || !kube.IsSecret(object) {
		return object.Object
	}
	folded := object.DeepCopy().Object
	data, ok := folded["data"].(map[string]any)
	if !ok {
		data = map[string]any{}
	}
	for key, value := range plain {
		text, ok := value.(string)
		if !ok && value != nil {
			return object.Object
		}
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	folded["data"] = data
	delete(folded, "stringData")
	return folded
}

// respell copies source, taking each scalar from stored where that has it.
func respell(source, stored any) any {
	switch source := source.(type) {
	case map[string]any:
		stored, _ := stored.(map[string]any)
		out := make(map[string]any, len(source))
		for key, value := range source {
			// A null label or data key is stored as an empty string.
			if kept := stored[key]; value == nil && kept != "" || kept == nil && isEmpty(value) {
				continue
			}
			out[key] = respell(value, stored[key])
		}
		return out
	case []any:
		stored, _ := stored.([]any)
		out := make([]any, len(source))
		for i := range source {
			out[i] = respell(source[i], at(stored, i))
		}
		return out
	}
	if stored == nil || source == nil && stored != "" {
		return source
	}
	return stored
}

// intersect returns the part of normal that stored has too.
func intersect(normal, stored any) any {
	switch normal := normal.(type) {
	case map[string]any:
		stored, _ := stored.(map[string]any)
		out := make(map[string]any, len(normal))
		for key, value := range normal {
			if stored[key] != nil {
				out[key] = intersect(value, stored[key])
			}
		}
		return out
	case []any:
		stored, _ := stored.([]any)
		out := make([]any, len(normal))
		for i := range normal {
			out[i] = intersect(normal[i], at(stored, i))
		}
		return out
	}
	return normal
}

func at(list []any, i int) any {
	if i < len(list) {
		return list[i]
	}
	return nil
}

func isEmpty(value any) bool {
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.String, reflect.Map, reflect.Slice:
		return v.Len() == 0
	}
	return false
}
