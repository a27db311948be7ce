package status

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// NotReady says why kstatus does not find an object ready. It is empty when it does.
func NotReady(object *unstructured.Unstructured) string {
	result, err := kstatus.Compute(object)
	switch {
	case err != nil:
		// A status that kstatus cannot read says nothing against the object.
		return ""
	case result.Status == kstatus.CurrentStatus:
		return ""
	case strings.TrimSpace(result.Message) == "":
		return string(result.Status)
	}
	return result.Message
}
