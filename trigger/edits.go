package trigger

import "slices"

// Version is what Edits needs to know of a dependent at one time.
type Version struct {
	Fields Fields
	// Writer is the field manager that wrote last.
	Writer     string
	Autoscaled bool
}

// Edits lists the changes to a dependent that its owner should answer. It leaves out metadata other than
// the paths of own, replicas that an autoscaler set, and fields that the control plane filled in.
func Edits(before Fields, after Version, own Fields) []string {
	return slices.DeleteFunc(Changed(before, after.Fields), func(path string) bool {
		if Within(path, "metadata") {
			return !own.Sets(path)
		}
		filledIn := !before.Sets(path) && (isControlPlane(after.Writer) || path == "spec.nodeName")
		return filledIn || after.Autoscaled && path == "spec.replicas"
	})
}
