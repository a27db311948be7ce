package dryrun

import (
	"net/http"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube"
)

// readSecrets notes the values of Secrets that are only read, since a template may copy those into any object.
func (t transport) readSecrets(in *http.Request) (*http.Response, error) {
	reply, text, err := t.send(in)
	if err != nil {
		return nil, err
	}
	read := decode(text)
	if read == nil {
		return reply, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.addSecretsOf(read)
	items, _ := read.Object["items"].([]any)
	for _, item := range items {
		if content, ok := item.(map[string]any); ok {
			// The items of a built-in kind do not say what they are.
			content["apiVersion"], content["kind"] = "v1", "Secret"
			t.addSecretsOf(&unstructured.Unstructured{Object: content})
		}
	}
	return reply, nil
}

// addSecretsOf also takes the credentials in a spec. Those that an edit replaces are in no input of the pass, but a diff shows them.
func (r *Recorder) addSecretsOf(object *unstructured.Unstructured) {
	// A definition's spec has the names of credentials, and a record is never shown.
	if object == nil || object.GetKind() == "CustomResourceDefinition" || kube.IsHelmRecord(object) {
		return
	}
	r.secrets.AddSecret(object)
	r.secrets.AddValues("", object.Object["spec"])
}
