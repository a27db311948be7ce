// Package preview is what `opwright plan` and a runtime say to each other.
package preview

import (
	"github.com/opwright/opwright/internal/kube"
)

// Request is what `opwright plan` asks of a runtime.
type Request struct {
	Cluster   kube.Choice
	Resources []map[string]any
}

// Plan is what a pass over one resource would do.
type Plan struct {
	Resource kube.Ref `json:"resource"`
	Changes  []Change `json:"changes"`
	Notes    []string `json:"notes,omitempty"`
	// Error is why the pass would fail, after the changes so far.
	Error string `json:"error,omitempty"`
}

// Change is one object's. It holds no secret value.
type Change struct {
	Object kube.Ref       `json:"object"`
	Action string         `json:"action"`
	Before map[string]any `json:"before,omitempty"`
	After  map[string]any `json:"after,omitempty"`
}
