// Package apply works out the write that makes a live object follow the wanted one.
//
// The whole object is merged here and the difference is sent as a JSON merge patch, which replaces each list whole.
// Neither of the API server's own merges is used. A strategic merge confuses items that share a key, such as one port
// over two protocols. Server-side apply refuses a repeated variable, and keeps defaults that no longer fit.
package apply

import (
	"encoding/base64"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/trigger"
)

// Wanted is the fields that an object's author sets, spelled as the API server would spell them. It never changes.
type Wanted struct {
	content map[string]any
	// builtIn says that the kind is Kubernetes' own, so its defaults are known.
	builtIn bool
}

// omitted stands for a false, a zero or something empty that the API server stores by leaving the field out.
// The field still counts as set, so any other value in it is drift.
type omitted struct{ value any }

// filledByOthers are the fields in which an empty value asks the cluster to choose one.
var filledByOthers = sets.New("caBundle", "clusterIP", "clusterIPs", "healthCheckNodePort", "ipFamilies", "nodeName", "nodePort",
	"volumeName")

// Want reads what an object sets. A null sets nothing, and neither does the status.
func Want(object *unstructured.Unstructured) *Wanted {
	source := foldStringData(object)
	w, stored, fits := &Wanted{}, source, false
	if typed, err := scheme.Scheme.New(object.GroupVersionKind()); err == nil {
		w.builtIn = true
		err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(source, typed, true)
		// A field may be newer than our types, or the object may not fit them at all. It then goes as it is, for the server to judge.
		if fits = err == nil; fits || runtime.IsStrictDecodingError(err) {
			stored, _ = runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
		}
	}
	w.content = respell(source, stored, fits).(map[string]any)
	for _, key := range []string{"apiVersion", "kind", "status"} {
		delete(w.content, key)
	}
	metadata, _ := w.content["metadata"].(map[string]any)
	for key, value := range metadata {
		if isZero(value) || key != "labels" && key != "annotations" && !isShared(key) {
			delete(metadata, key)
		}
	}
	// The aggregation controller writes these rules, whatever the author put there.
	if object.GetKind() == "ClusterRole" && w.content["aggregationRule"] != nil {
		delete(w.content, "rules")
	}
	return w
}

// Fields gives the digests that the stored object is expected to have. They also say that it lacks the unset annotations.
func (w *Wanted) Fields(unsetAnnotations ...string) trigger.Fields {
	mask := &unstructured.Unstructured{Object: plain(w.content, true).(map[string]any)}
	for _, key := range unsetAnnotations {
		_ = unstructured.SetNestedField(mask.Object, "", "metadata", "annotations", key)
	}
	return trigger.Content(plain(w.content, false).(map[string]any)).At(trigger.Content(mask.Object))
}

func foldStringData(object *unstructured.Unstructured) map[string]any {
	texts, ok := object.Object["stringData"].(map[string]any)
	if !ok || !kube.IsSecret(object) {
		return object.Object
	}
	folded := object.DeepCopy().Object
	data, ok := folded["data"].(map[string]any)
	if !ok {
		data = map[string]any{}
	}
	for key, value := range texts {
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
// With typed, what stored lacks is what the server omits.
func respell(source, stored any, typed bool) any {
	switch source := source.(type) {
	case map[string]any:
		stored, _ := stored.(map[string]any)
		out := make(map[string]any, len(source))
		for key, value := range source {
			_, isMap := value.(map[string]any)
			_, isList := value.([]any)
			switch dropped := typed && isZero(value) && (stored[key] == nil || isList); {
			case value == nil && stored[key] != "":
			case isZero(value) && filledByOthers.Has(key), dropped && isMap:
			case dropped:
				out[key] = omitted{value}
			default:
				// A null label or data key gets here too, since it is stored as an empty string.
				out[key] = respell(value, stored[key], typed)
			}
		}
		return out
	case []any:
		stored, _ := stored.([]any)
		out := make([]any, len(source))
		for i := range source {
			out[i] = respell(source[i], at(stored, i), typed)
		}
		return out
	}
	if stored == nil || source == nil && stored != "" {
		return source
	}
	return stored
}

// plain copies wanted content as ordinary JSON, with or without its omitted fields.
func plain(want any, withOmitted bool) any {
	switch want := want.(type) {
	case omitted:
		return want.value
	case map[string]any:
		out := make(map[string]any, len(want))
		for key, value := range want {
			if _, isOmitted := value.(omitted); withOmitted || !isOmitted {
				out[key] = plain(value, withOmitted)
			}
		}
		return out
	case []any:
		out := make([]any, len(want))
		for i := range want {
			out[i] = plain(want[i], withOmitted)
		}
		return out
	}
	return want
}

func at(list []any, i int) any {
	if i >= 0 && i < len(list) {
		return list[i]
	}
	return nil
}

func isZero(value any) bool {
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.Invalid:
		return true
	case reflect.Map, reflect.Slice:
		return v.Len() == 0
	case reflect.Struct:
		// Only an omitted field is a struct.
		return true
	default:
		return v.IsZero()
	}
}
