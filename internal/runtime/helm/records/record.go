// Package records keeps releases in Helm's own Secrets, with what the operator must remember beside them.
package records

import (
	"encoding/json"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/kube"
)

// Format is the version of State. A record of a later one is refused, not half understood.
const Format = 1

// Record is one revision of a release.
type Record struct {
	// Release is without its chart.
	Release *release.Release
	// Chart stays JSON, since it is large and seldom read.
	Chart json.RawMessage
	// State is nil in a record that Operator SDK or the helm CLI wrote.
	State *State
	// Meta is the Secret's. It is empty until the record is stored.
	Meta metav1.ObjectMeta
}

// State is what the operator remembers with a revision.
type State struct {
	Format int `json:"format"`
	Basis
	// Memory is for the next attempt, so after a failure it may be ahead of the deployed revision.
	Memory generated.Memory `json:"memory,omitzero"`
	Draws  generated.Draws  `json:"draws,omitzero"`
	// Settled has a digest for each object that the server stored otherwise than it was sent.
	Settled map[string]uint64 `json:"settled,omitempty"`
	// Strays are objects that failed attempts may have left, and that this revision does not have.
	Strays    []kube.Ref `json:"strays,omitempty"`
	Operation *Operation `json:"operation,omitempty"`
	Failure   *Failure   `json:"failure,omitempty"`
}

// Basis is what a revision was rendered from.
type Basis struct {
	// Inputs is a digest of the chart and the values.
	Inputs string `json:"inputs"`
	// Rotation is the value of the rotate annotation that was last acted on.
	Rotation string    `json:"rotation,omitempty"`
	RenewAt  time.Time `json:"renewAt,omitzero"`
	Surroundings
	// Revision and Install are what the templates saw. A rollback keeps those of its target.
	Revision int  `json:"revision"`
	Install  bool `json:"install,omitempty"`
}

// Surroundings is what a render read of the cluster, as digests.
type Surroundings struct {
	Capabilities string   `json:"capabilities,omitempty"`
	Lookups      []Lookup `json:"lookups,omitempty"`
}

// Lookup is an object or a list, not of the release, that the chart looked up.
type Lookup struct {
	kube.Ref
	Digest uint64 `json:"digest"`
}

// Operation is how far an install, upgrade or rollback has come.
type Operation struct {
	// Token marks the hook objects of this operation.
	Token string `json:"token"`
	// From is the revision whose objects it changes, or zero.
	From int `json:"from,omitempty"`
	// Done counts the finished steps.
	Done int `json:"done,omitempty"`
	// Renewal says that the attempt replaces generated values. If it fails, its memory is not carried on.
	Renewal bool `json:"renewal,omitempty"`
}

// Failure is the last attempt that failed. It is carried on until one succeeds.
type Failure struct {
	Basis Basis `json:"basis"`
	// Options are the annotations that bear on an attempt.
	Options  string    `json:"options,omitempty"`
	Attempts int       `json:"attempts"`
	At       time.Time `json:"at"`
	Reason   string    `json:"reason"`
	Message  string    `json:"message"`
	// RollBack says that objects were changed and are not yet being restored.
	RollBack bool `json:"rollBack,omitempty"`
	// Early says that nothing was written, so another attempt costs little. Such a failure is never stored.
	Early bool `json:"-"`
	// Permission says that the operator's role is at fault.
	Permission bool `json:"permission,omitempty"`
}

// Status is the release's status.
func (r *Record) Status() common.Status { return r.Release.Info.Status }

// ChartName is the name of the chart that the release was made from.
func (r *Record) ChartName() string {
	var chart struct{ Metadata struct{ Name string } }
	_ = json.Unmarshal(r.Chart, &chart)
	return chart.Metadata.Name
}
