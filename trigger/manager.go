package trigger

import (
	"slices"
	"strings"
)

// ManagedFields is an object's record of who wrote to it.
type ManagedFields []any

// Managers returns the managed fields of an object, without copying them.
func Managers(object map[string]any) ManagedFields {
	metadata, _ := object["metadata"].(map[string]any)
	entries, _ := metadata["managedFields"].([]any)
	return entries
}

func text(entry any, key string) string {
	fields, _ := entry.(map[string]any)
	value, _ := fields[key].(string)
	return value
}

// LastWriter names the field manager that most recently wrote outside status.
//
// Kubernetes dates writes to the second, so self wins only when no one else
// wrote as late. A write that only removes fields leaves no trace.
func (m ManagedFields) LastWriter(self string) string {
	var writer, latest string
	for _, entry := range m {
		// The times are in UTC and of one length, so they sort as text.
		manager, at := text(entry, "manager"), text(entry, "time")
		if text(entry, "subresource") != "status" && (at > latest || at == latest && manager != self) {
			writer, latest = manager, at
		}
	}
	return writer
}

// Autoscaled reports whether a controller set the replicas through the scale
// subresource. `kubectl scale` uses it too, but is a person's edit.
func (m ManagedFields) Autoscaled() bool {
	for _, entry := range m {
		if text(entry, "subresource") == "scale" && !strings.HasPrefix(text(entry, "manager"), "kubectl") {
			return true
		}
	}
	return false
}

// Metadata returns fields at the paths of the labels and annotations that some managers set.
func (m ManagedFields) Metadata(counts func(manager string) bool) Fields {
	metadata := map[string]any{}
	for _, section := range []string{"labels", "annotations"} {
		keys := map[string]any{}
		for _, entry := range m {
			if !counts(text(entry, "manager")) {
				continue
			}
			for name := range child(child(child(entry, "fieldsV1"), "f:metadata"), "f:"+section) {
				if key, isField := strings.CutPrefix(name, "f:"); isField {
					keys[key], metadata[section] = "", keys
				}
			}
		}
	}
	return Content(map[string]any{"metadata": metadata})
}

func child(parent any, key string) map[string]any {
	fields, _ := parent.(map[string]any)
	found, _ := fields[key].(map[string]any)
	return found
}

func (m ManagedFields) setOwners(manager string) bool {
	return slices.ContainsFunc(m, func(entry any) bool {
		return text(entry, "manager") == manager && child(child(child(entry, "fieldsV1"), "f:metadata"), "f:ownerReferences") != nil
	})
}

// isControlPlane reports whether a manager is one of those that fill in fields as part of running a cluster.
func isControlPlane(manager string) bool {
	return manager == "kube-controller-manager" || manager == "kube-scheduler" || manager == "kubelet" ||
		manager == "openshift-controller-manager" || strings.HasPrefix(manager, "openshift.io/")
}
